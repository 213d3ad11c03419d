#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

// Appends `start` to `order`, after each control predecessor and operand that it depends on. `claim(id)` is true
// the first time that it is asked about an instruction.
template <class Claim>
void appendPostOrder(const Module& module, InstrId start, const Claim& claim, std::vector<InstrId>& order) {
  if (!claim(start)) return;
  absl::InlinedVector<std::pair<const Instruction*, std::size_t>, 16> stack = {{&module[start], 0}};
  while (!stack.empty()) {
    auto& [instruction, next] = stack.back();
    const std::size_t controls = instruction->controlPredecessors.size();
    if (next == controls + instruction->operands.size()) {
      order.push_back(instruction->id);
      stack.pop_back();
      continue;
    }
    const InstrId input =
        next < controls ? instruction->controlPredecessors[next] : instruction->operands[next - controls];
    ++next;
    if (claim(input)) stack.emplace_back(&module[input], 0);
  }
}

}  // namespace fusescope
