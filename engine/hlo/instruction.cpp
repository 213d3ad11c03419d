#include "engine/hlo/instruction.h"

#include <algorithm>

namespace fusescope {

absl::string_view Instruction::opcodeName() const {
  return opcode == Opcode::Unknown ? absl::string_view(unknownOpcode) : opcodeInfo(opcode).name;
}

Callees Instruction::callees() const {
  if (!attributes.mayCall()) return {};
  if (attributes.soleCallee() != CompId::None) return {attributes.soleCallee()};
  Callees all;
  for (const auto& [key, value] : attributes.entries()) {
    if (const auto* list = std::get_if<std::vector<CompId>>(&value)) all.insert(all.end(), list->begin(), list->end());
  }
  return all;
}

void Instruction::mapCallees(absl::FunctionRef<CompId(CompId)> mapping) {
  for (const auto& [key, value] : attributes.entries()) {
    const auto* list = std::get_if<std::vector<CompId>>(&value);
    if (list == nullptr) continue;
    std::vector<CompId> mapped(list->size());
    std::ranges::transform(*list, mapped.begin(), mapping);
    attributes.set(key, std::move(mapped));
  }
}

Instruction makeInstruction(Opcode opcode, Shape shape, absl::Span<const InstrId> operands) {
  return {.opcode = opcode, .operands = Operands(operands.begin(), operands.end()), .shape = std::move(shape)};
}

Instruction makeParameter(std::int64_t number, Shape shape) {
  Instruction parameter = makeInstruction(Opcode::Parameter, std::move(shape));
  parameter.parameterNumber = number;
  return parameter;
}

Instruction makeConstant(Literal literal) {
  Instruction constant = makeInstruction(Opcode::Constant, literal.shape());
  constant.literal = std::make_shared<const Literal>(std::move(literal));
  return constant;
}

Instruction makeGetTupleElement(const Instruction& tuple, std::int64_t index) {
  Instruction element = makeInstruction(Opcode::GetTupleElement, tuple.shape.elements[index], {tuple.id});
  element.attributes.setInteger(Attr::Index, index);
  return element;
}

Instruction makeBroadcast(InstrId operand, Shape shape, DimSpan dimensions) {
  Instruction broadcast = makeInstruction(Opcode::Broadcast, std::move(shape), {operand});
  broadcast.attributes.setInts(Attr::Dimensions, dimensions);
  return broadcast;
}

}  // namespace fusescope
