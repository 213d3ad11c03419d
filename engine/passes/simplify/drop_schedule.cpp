#include <algorithm>

#include "engine/hlo/properties.h"
#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {

absl::Status dropSchedule(Editor& edit) {
  if (!edit.module().header.isScheduled) return absl::OkStatus();
  edit.changeHeader().isScheduled = false;
  const SideEffects hasSideEffect(edit.module());
  return forEachSequential(edit, [&](const Instruction& instruction) {
    const auto ordersMemoryOnly = [&](InstrId first) {
      return !hasSideEffect(instruction) && !hasSideEffect(edit[first]);
    };
    if (std::ranges::none_of(instruction.controlPredecessors, ordersMemoryOnly)) return;
    edit.update(instruction.id,
                [&](Instruction& changed) { std::erase_if(changed.controlPredecessors, ordersMemoryOnly); });
  });
}

}  // namespace fusescope
