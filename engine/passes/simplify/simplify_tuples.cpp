#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

// get-tuple-element(tuple(a, b), 1) is b.
InstrId elementAtSource(const Editor& edit, const Instruction& element) {
  const Instruction& tuple = edit[element.operands[0]];
  if (tuple.opcode != Opcode::Tuple || !isPlain(edit, tuple)) return InstrId::None;
  return tuple.operands[element.attributes.integer(Attr::Index)];
}

// A tuple of all the elements of t, in order, is t.
InstrId repackedTuple(const Editor& edit, const Instruction& tuple) {
  InstrId whole = InstrId::None;
  for (std::size_t i = 0; i < tuple.operands.size(); ++i) {
    const Instruction& element = edit[tuple.operands[i]];
    if (element.opcode != Opcode::GetTupleElement || !isPlain(edit, element) ||
        element.attributes.integer(Attr::Index) != i || (i > 0 && element.operands[0] != whole)) {
      return InstrId::None;
    }
    whole = element.operands[0];
  }
  return whole;
}

}  // namespace

absl::Status simplifyTuples(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& instruction) {
    InstrId same = InstrId::None;
    if (instruction.opcode == Opcode::GetTupleElement) same = elementAtSource(edit, instruction);
    // Outputs are told apart by their place in the root's tuple, so that one stays.
    if (instruction.opcode == Opcode::Tuple && !edit.isRoot(instruction.id)) same = repackedTuple(edit, instruction);
    if (same != InstrId::None && isPlain(edit, instruction) && edit[same].shape == instruction.shape) {
      replaceAndPrune(edit, instruction.id, same);
    }
  });
}

}  // namespace fusescope
