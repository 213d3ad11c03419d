#pragma once

#include "engine/runtime/interpreter/arrays.h"
#include "engine/runtime/interpreter/scalar_function.h"

// The instructions that compute arrays from arrays. None can fail once its instruction has been found runnable.
namespace fusescope::interpreter {

struct Call {
  const Module& module;
  const Instruction& instruction;
  absl::Span<const Literal* const> operands;
  const RunComputation& runComputation;

  const Literal& operand(std::size_t slot) const { return *operands[slot]; }
  const Dims& operandDims(std::size_t slot) const { return operands[slot]->shape().dims; }
  const Attributes& attributes() const { return instruction.attributes; }
  ScalarFunction function(Attr key) const { return {module, attributes().computation(key), runComputation}; }
};

// `result` has the instruction's shape and at least one element. It starts as zeros or, for an instruction that
// updates its first operands, as their values; those operands are then not to be read.
using Operation = void (*)(const Call& call, Literal& result);

// Each gives the operation for the opcodes of its family, and null for others.
Operation elementOperation(const Module& module, const Instruction& instruction);
Operation movementOperation(Opcode opcode);
Operation reductionOperation(Opcode opcode);
Operation algebraOperation(Opcode opcode);
Operation matrixOperation(Opcode opcode);
Operation randomOperation(Opcode opcode);

// Restarts the calling thread's stream of numbers for `rng`.
void reseedRandomNumbers();

}  // namespace fusescope::interpreter
