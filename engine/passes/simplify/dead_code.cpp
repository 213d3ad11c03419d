#include <algorithm>
#include <ranges>

#include "engine/hlo/graph.h"
#include "engine/hlo/properties.h"
#include "engine/hlo/read_ahead.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {

absl::Status removeDeadCode(Editor& edit) {
  const SideEffects hasSideEffect(edit.module());
  for (const CompId computation : inTurn(edit.module(), edit.module().computationIds(), Reading::Links)) {
    const std::vector<InstrId> order = edit.instructions(computation);
    for (const InstrId id : std::views::reverse(order)) {
      if (id == edit[computation].root || !edit.users(id).empty()) continue;
      const Instruction& instruction = edit[id];
      if (instruction.opcode != Opcode::Parameter && !instruction.isOpaque() && !hasSideEffect(instruction)) {
        edit.remove(id);
      }
    }
  }
  std::vector<CompId> reached = calleesFirst(edit.settled(), edit.module().entry);
  std::ranges::sort(reached);
  for (const CompId computation : edit.module().computationIds()) {
    if (!std::ranges::binary_search(reached, computation)) edit.removeComputation(computation);
  }
  return absl::OkStatus();
}

}  // namespace fusescope
