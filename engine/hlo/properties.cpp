#include "engine/hlo/properties.h"

#include <algorithm>

#include "engine/hlo/graph.h"
#include "engine/hlo/read_ahead.h"

namespace fusescope {

bool isElementwise(const Module& module, const Instruction& instruction) {
  if (instruction.opcode == Opcode::BitcastConvert) {
    return bitWidth(instruction.shape.type) == bitWidth(module.operand(instruction, 0).shape.type);
  }
  return hasTrait(instruction.opcode, kElementwise);
}

SideEffects::SideEffects(const Module& module) : computations_(module.computationIdLimit()) {
  isPartitioned_ = std::ranges::any_of(module.header.others, [](const RawAttribute& attribute) {
    return attribute.key == "num_partitions" && attribute.value != "1";
  });
  for (const CompId computation : inTurn(module, calleesFirst(module), Reading::Calls)) {
    for (const InstrId id : inTurn(module, computation, Reading::Calls)) {
      if (module.isSurelyInert(id) || !(*this)(module[id])) continue;
      computations_[indexOf(computation)] = true;
      break;
    }
  }
}

bool SideEffects::operator()(const Instruction& instruction) const {
  const Attributes& attributes = instruction.attributes;
  if (hasTrait(instruction.opcode, kSideEffect) || attributes.flag(Attr::CustomCallHasSideEffect)) return true;
  if (hasTrait(instruction.opcode, kCollective) &&
      (attributes.flag(Attr::ConstrainLayout) || (attributes.has(Attr::ChannelId) && !isPartitioned_))) {
    return true;
  }
  return std::ranges::any_of(instruction.callees(), [this](CompId callee) {
    return indexOf(callee) < computations_.size() && computations_[indexOf(callee)];
  });
}

}  // namespace fusescope
