#include <algorithm>
#include <optional>

#include "engine/analysis/trip_count.h"
#include "engine/hlo/properties.h"
#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

constexpr std::int64_t kMostCopies = 5;
constexpr std::size_t kLargestBody = 120;
// A smaller array stays in a near cache from trip to trip anyway.
constexpr std::int64_t kFewestBytes = std::int64_t{512} << 10;

// A short body with no loops of its own, which goes over a large array element by element or with a few neighbours.
bool streams(const Module& module, const Computation& body) {
  if (body.instructions.size() > kLargestBody) return false;
  bool found = false;
  for (const InstrId id : body.instructions) {
    const Instruction& instruction = module[id];
    const bool computes = hasTrait(instruction.opcode, kElementwise);
    if (!computes && !hasTrait(instruction.opcode, kCheap) && !hasTrait(instruction.opcode, kNoWork)) return false;
    // A scan's trips each take their own slice, and gain nothing from sharing a kernel.
    if (instruction.opcode == Opcode::DynamicUpdateSlice) return false;
    found = found || (computes && instruction.shape.byteSize() >= kFewestBytes);
  }
  return found;
}

}  // namespace

absl::Status unrollLoops(Editor& edit) {
  const Module before = edit.settled();
  const SideEffects sideEffects(before);
  return forEachSequential(edit, [&](const Instruction& found) {
    if (found.opcode != Opcode::While || !isPlain(edit, found) || sideEffects(found)) return;
    const Instruction& loop = before[found.id];
    const CompId body = loop.attributes.computation(Attr::Body);
    const std::optional<std::int64_t> trips = tripCount(before, loop);
    if (trips.value_or(0) == 0 || !streams(before, before[body])) return;
    std::int64_t copies = kMostCopies;
    while (*trips % copies != 0) --copies;
    if (copies == 1) return;

    const auto callsOn = [&](CompId parent, InstrId state) {
      for (std::int64_t copy = 0; copy < copies; ++copy) {
        Instruction call = makeInstruction(Opcode::Call, loop.shape, {state});
        call.attributes.setComputation(Attr::ToApply, body);
        state = edit.add(parent, std::move(call), {loop.id});
      }
      return state;
    };
    if (copies == *trips) return replaceAndPrune(edit, loop.id, callsOn(loop.parent, found.operands[0]));
    const CompId unrolled = edit.addComputation(absl::StrCat(before[body].name, ".unrolled"));
    edit.setRoot(unrolled,
                 callsOn(unrolled, edit.add(unrolled, makeParameter(0, loop.shape), {before[body].parameters[0]})));
    edit.update(loop.id, [&](Instruction& changed) { changed.attributes.setComputation(Attr::Body, unrolled); });
  });
}

}  // namespace fusescope
