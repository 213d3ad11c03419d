#include <algorithm>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "engine/analysis/trip_count.h"
#include "engine/hlo/properties.h"
#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

constexpr std::int64_t kMostCopies = 5;
constexpr std::size_t kLargestBody = 80;
// A smaller array stays in a near cache from trip to trip anyway.
constexpr std::int64_t kFewestBytes = std::int64_t{512} << 10;

// A short body with no loops of its own, which reads a large array at several offsets.
bool isStencil(const Module& module, const Computation& body) {
  if (body.instructions.size() > kLargestBody) return false;
  absl::flat_hash_map<InstrId, int> shifts;
  bool found = false;
  for (const InstrId id : body.instructions) {
    const Instruction& instruction = module[id];
    const bool moves = instruction.opcode == Opcode::Slice || instruction.opcode == Opcode::Pad;
    if (!hasTrait(instruction.opcode, kCheap) && !hasTrait(instruction.opcode, kElementwise) &&
        !hasTrait(instruction.opcode, kNoWork))
      return false;
    if (moves && instruction.shape.byteSize() >= kFewestBytes) found = ++shifts[instruction.operands[0]] > 1 || found;
  }
  return found;
}

}  // namespace

absl::Status unrollStencilLoops(Editor& edit) {
  const Module before = edit.settled();
  const SideEffects sideEffects(before);
  return forEachSequential(edit, [&](const Instruction& found) {
    if (found.opcode != Opcode::While || !isPlain(edit, found) || sideEffects(found)) return;
    const Instruction& loop = before[found.id];
    const CompId body = loop.attributes.computation(Attr::Body);
    const std::optional<std::int64_t> trips = tripCount(before, loop);
    if (trips.value_or(0) == 0 || !isStencil(before, before[body])) return;
    std::int64_t copies = kMostCopies;
    while (*trips % copies != 0) --copies;
    if (copies == 1) return;

    const CompId unrolled = edit.addComputation(absl::StrCat(before[body].name, ".unrolled"));
    InstrId state = edit.add(unrolled, makeParameter(0, loop.shape), {before[body].parameters[0]});
    for (std::int64_t copy = 0; copy < copies; ++copy) {
      Instruction call = makeInstruction(Opcode::Call, loop.shape, {state});
      call.attributes.setComputation(Attr::ToApply, body);
      state = edit.add(unrolled, std::move(call), {loop.id});
    }
    edit.setRoot(unrolled, state);
    edit.update(loop.id, [&](Instruction& changed) { changed.attributes.setComputation(Attr::Body, unrolled); });
  });
}

}  // namespace fusescope
