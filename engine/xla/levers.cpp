#include "engine/xla/levers.h"

#include <algorithm>

#include "engine/analysis/reachability.h"
#include "engine/pipeline/overrides.h"

namespace fusescope::xla {
namespace {

// The edges to cut, so that the two cannot meet in one kernel.
std::vector<Use> usesBetween(const Editor& edit, InstrId first, InstrId second) {
  const bool areNeighbours = edit[first].parent == edit[second].parent;
  const Reachability order(edit.module(), edit[first].parent);
  if (areNeighbours && order.reaches(second, first)) std::swap(first, second);
  std::vector<Use> uses;
  for (const InstrId user : edit.users(first)) {
    if (!areNeighbours || user == second || order.reaches(user, second)) uses.push_back({first, user});
  }
  if (!uses.empty()) return uses;
  // Siblings are joined through what both read.
  for (const InstrId operand : edit[second].operands) uses.push_back({operand, second});
  return uses;
}

Instruction callThatStays(Editor& edit, const Instruction& value) {
  const CompId identity = edit.addComputation("apart");
  edit.setRoot(identity, edit.add(identity, makeParameter(0, value.shape), {}));
  Instruction call = makeInstruction(Opcode::Call, value.shape, {value.id});
  call.attributes.setComputation(Attr::ToApply, identity);
  call.attributes.setText(Attr::FrontendAttributes, R"({inlineable="false"})");
  return call;
}

}  // namespace

void putLevers(Editor& edit, const std::set<Use>& uses, bool isGpu) {
  std::map<InstrId, InstrId> levers;
  for (const auto& [id, user] : uses) {
    const Instruction value = edit[id];
    if (!levers.contains(id)) {
      Instruction lever = isGpu ? makeInstruction(Opcode::OptBarrier, value.shape, {id}) : callThatStays(edit, value);
      lever.name = edit.freshName("apart");
      lever.metadata = value.metadata;
      levers[id] = edit.add(value.parent, std::move(lever), {});
    }
    if (user == InstrId::None) {
      edit.setRoot(value.parent, levers[id]);
      continue;
    }
    for (std::size_t slot = 0; slot < edit[user].operands.size(); ++slot) {
      if (edit[user].operands[slot] == id) edit.setOperand(user, slot, levers[id]);
    }
  }
}

absl::StatusOr<Step> withLevers(const Module& input, const Options& options) {
  Editor edit(input);
  std::set<Use> uses;
  ASSIGN_OR_RETURN(const auto pairs, findPairs(input, options.overrides));
  for (const auto& [producer, consumer] : pairs) {
    for (const Use use : usesBetween(edit, producer, consumer)) uses.insert(use);
  }
  putLevers(edit, uses, options.targetsGpu());
  Edit made = std::move(edit).finish();
  return Step{.pass = "forbid", .module = std::move(made.module), .provenance = std::move(made.provenance)};
}

}  // namespace fusescope::xla
