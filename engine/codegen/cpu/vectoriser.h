#pragma once

#include "engine/codegen/cpu/vector_unit.h"
#include "engine/codegen/ir/kernel_ir.h"

namespace fusescope::cpu {

// Sets the lanes of the loops that are cheapest as vectors, at most one in each nest. After place(). With `unrolls`,
// a loop may take several vectors at a time, which costs compile time and hides latency.
void vectorise(ir::Kernel& kernel, const VectorUnit& unit, bool unrolls);

// Up to this stride, a vector is loaded whole and then shuffled.
inline constexpr std::int64_t kWidestShuffledStride = 4;

}  // namespace fusescope::cpu
