#include <algorithm>
#include <deque>

#include "engine/analysis/cost.h"
#include "engine/hlo/properties.h"
#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

// Folding must stay quick, and must not trade a little arithmetic for a large constant.
constexpr double kMostWork = 1e6;
constexpr std::int64_t kSmallElements = 256;

bool isKnownConstant(const Editor& edit, InstrId id) { return edit[id].literal && isPlain(edit, edit[id]); }

// Not worth a constant of its own, but known.
bool isSmallGenerator(const Editor& edit, const Instruction& instruction) {
  return (instruction.opcode == Opcode::Iota ||
          (instruction.opcode == Opcode::Broadcast && isKnownConstant(edit, instruction.operands[0]))) &&
         instruction.shape.elementCount() <= kSmallElements && isPlain(edit, instruction);
}

bool isWorthFolding(const Editor& edit, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (instruction.operands.empty() || !instruction.shape.isArray() || !isPlain(edit, instruction) ||
      opcode == Opcode::Broadcast || opcode == Opcode::OptBarrier || opcode == Opcode::Fusion ||
      hasTrait(opcode, kControlFlow) || hasTrait(opcode, kCollective)) {
    return false;
  }
  // It would put together again what split-complex took apart.
  if (opcode == Opcode::Bitcast && isComplex(instruction.shape.type)) return false;
  std::int64_t constantElements = 0;
  for (const InstrId operand : instruction.operands) {
    const bool isConstant = isKnownConstant(edit, operand);
    if (!isConstant && !isSmallGenerator(edit, edit[operand])) return false;
    if (isConstant) constantElements += edit[operand].shape.elementCount();
  }
  const Cost cost = costOf(edit.module(), instruction);
  return cost.known && cost.flops + cost.transcendentals <= kMostWork && constantElements <= kMostWork &&
         instruction.shape.elementCount() <= std::max(kSmallElements, constantElements);
}

std::optional<Literal> valueOf(const Editor& edit, const Instruction& instruction, Evaluator evaluate) {
  std::deque<Literal> generated;
  std::vector<const Literal*> operands;
  for (const InstrId id : instruction.operands) {
    if (edit[id].literal) {
      operands.push_back(edit[id].literal.get());
      continue;
    }
    std::optional<Literal> value = valueOf(edit, edit[id], evaluate);
    if (!value) return std::nullopt;
    operands.push_back(&generated.emplace_back(*std::move(value)));
  }
  return evaluate(instruction, operands);
}

}  // namespace

absl::Status foldConstants(Editor& edit, Evaluator evaluate) {
  const SideEffects hasSideEffect(edit.module());
  return forEachSequential(edit, [&](const Instruction& instruction) {
    if (!isWorthFolding(edit, instruction) || hasSideEffect(instruction)) return;
    const std::optional<Literal> value = valueOf(edit, instruction, evaluate);
    if (!value) return;
    const Operands operands = instruction.operands;
    const InstrId constant = edit.replaceWith(instruction.id, makeConstant(value->reshaped(instruction.shape)));
    for (const InstrId operand : operands) {
      prune(edit, operand);
      if (!edit.contains(operand)) edit.link(operand, constant);
    }
  });
}

}  // namespace fusescope
