#pragma once

#include "engine/codegen/ir/kernel_ir.h"

namespace fusescope::ir {

// Adds to each stage the Compute and Reduce statements for the values that it uses, each as far out as it can go:
// a reduction under a broadcast is thus computed once for its row. Independent reductions over the same loops
// share them.
void place(Kernel& kernel);

// Joins a loop and the only loop inside it when all addresses run on from one to the other. After place().
void mergeLoops(Kernel& kernel);

}  // namespace fusescope::ir
