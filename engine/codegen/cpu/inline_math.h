#pragma once

#include "engine/codegen/cpu/control.h"
#include "engine/hlo/opcode.h"

namespace fusescope::cpu {

// The CPU's Operations::MathHook. The common functions of floats are polynomials, inline and in all lanes at once;
// docs/execution.md has their errors. The rest call the C library lane by lane.
llvm::Value* writeMath(Builder& b, Opcode opcode, llvm::ArrayRef<llvm::Value*> operands);

}  // namespace fusescope::cpu
