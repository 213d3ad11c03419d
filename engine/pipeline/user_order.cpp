#include "engine/pipeline/user_order.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "engine/fusion/heuristics/priority.h"
#include "engine/hlo/graph.h"
#include "engine/passes/simplify/simplify.h"
#include "engine/pipeline/copy_numbers.h"

namespace fusescope {
namespace {

// JAX numbers the instructions of one stem as it emits them. `mul.3` cannot have begun as a user of `mul.8`: it was
// handed over, as by CSE, and so joined the list after the first users.
bool wasHandedOver(absl::string_view user, absl::string_view operand) {
  using StemAndNumber = std::pair<absl::string_view, absl::string_view>;
  const StemAndNumber ofUser = absl::StrSplit(user, '.');
  const StemAndNumber ofOperand = absl::StrSplit(operand, '.');
  std::int64_t userNumber = 0;
  std::int64_t operandNumber = 0;
  return ofUser.first == ofOperand.first && absl::SimpleAtoi(ofUser.second, &userNumber) &&
         absl::SimpleAtoi(ofOperand.second, &operandNumber) && userNumber < operandNumber;
}

// As XLA has them when fusion begins, whatever the order of the text.
void listUsersAsXla(GroupGraph& graph) {
  for (const GroupId id : inTurn(graph, graph.groups(), Reading::Names)) {
    const InstrId value = graph[id].name;
    if (graph.readers(value).size() < 2) continue;
    std::vector<GroupId> users = graph.users(id);
    std::ranges::sort(users);
    std::vector<InstrId> names;
    std::ranges::transform(users, std::back_inserter(names), [&](GroupId user) { return graph[user].name; });
    std::ranges::stable_partition(names,
                                  [&](InstrId user) { return !wasHandedOver(graph[user].name, graph[value].name); });
    graph.orderReaders(value, names);
  }
}

GroupGraph graphBeforeFusion(const Module& unfused, CompId computation, const SideEffects& sideEffects) {
  GroupGraph graph(unfused, computation, sideEffects);
  listUsersAsXla(graph);
  return graph;
}

// Makes the moves of a log on the unfused module, and reads off the order in terms of the fused one. `fusedForm` may
// give None.
UserOrder orderAfter(const Module& unfused, const FusionLog& log, absl::FunctionRef<InstrId(InstrId)> fusedForm) {
  const SideEffects sideEffects(unfused);
  UserOrder order;
  auto next = log.decisions.begin();
  for (const CompId computation : sequentialComputations(unfused)) {
    GroupGraph graph = graphBeforeFusion(unfused, computation, sideEffects);
    for (; next != log.decisions.end() && unfused[next->consumer].parent == computation; ++next) {
      if (next->fused())
        graph.apply(next->move, graph.groupOf(next->producer), graph.groupOf(next->consumer), FusionKind::Loop);
    }
    for (const GroupId id : graph.groups()) {
      const InstrId value = graph[id].name;
      if (graph.readers(value).size() < 2) continue;
      std::vector<InstrId>& users = order[fusedForm(value)];
      for (const GroupId reader : graph.readers(value)) users.push_back(fusedForm(graph[reader].name));
    }
  }
  return order;
}

UserOrder replayLog(const Trace& trace, int step) {
  const Module& unfused = trace[step - 1].module;
  const auto fusedForm = [&](InstrId id) {
    for (const InstrId later : trace.follow(id, step - 1, trace.size() - 1)) {
      if (trace.last().module[later].parent == unfused[id].parent) return later;
    }
    return InstrId::None;
  };
  return orderAfter(unfused, *trace[step].fusion, fusedForm);
}

bool canOpen(const Editor& edit, const Instruction& fusion) {
  if (fusion.opcode != Opcode::Fusion || fusion.attributes.text(Attr::Kind) == "kCustom") return false;
  const KernelBody body = bodyOf(edit.module(), fusion.id);
  return !body.tupled && body.root() != fusion.id && !edit.hasControlEdges(fusion.id);
}

void open(Editor& edit, InstrId id) {
  const Instruction fusion = edit[id];
  const CompId body = fusion.attributes.computation(Attr::Calls);
  absl::flat_hash_map<InstrId, InstrId> copies;
  for (const InstrId original : edit.instructions(body)) {
    Instruction copy = edit[original];
    for (InstrId& operand : copy.operands) operand = copies.at(operand);
    const bool passed = copy.opcode == Opcode::Parameter;
    const InstrId place =
        passed ? fusion.operands[copy.parameterNumber] : edit.add(fusion.parent, std::move(copy), {original});
    copies[original] = place;
  }
  edit.replaceUses(id, copies.at(edit[body].root));
  edit.remove(id);
}

// Runs priority fusion, and once more with other orders of users where the copies' numbers speak against it.
FusionLog likeliestLog(const Module& unfused, const CopyNumbers& numbers, const Device& device,
                       const std::stop_token& stop) {
  const SideEffects sideEffects(unfused);
  const TimeModel model(unfused, device);
  const auto fuse = [&](CompId computation, const UserOrder& turns) {
    GroupGraph graph = graphBeforeFusion(unfused, computation, sideEffects);
    FusionLog log;
    Planner planner(graph, log, stop);
    priorityFusion(planner, model, {}, turns);
    return log;
  };
  FusionLog whole;
  for (const CompId computation : sequentialComputations(unfused)) {
    FusionLog log = fuse(computation, {});
    if (const UserOrder corrections = numbers.corrections(log); !corrections.empty()) {
      FusionLog second = fuse(computation, corrections);
      if (numbers.corrections(second).size() < corrections.size()) log = std::move(second);
    }
    std::ranges::move(log.decisions, std::back_inserter(whole.decisions));
  }
  return whole;
}

UserOrder fuseAgain(const Module& fused, const Device& device, const std::stop_token& stop) {
  Editor edit(fused, stop);
  for (const CompId computation : sequentialComputations(fused)) {
    for (const InstrId id : fused[computation].instructions) {
      if (canOpen(edit, edit[id])) open(edit, id);
    }
  }
  edit.settled();
  if (!eliminateCommonSubexpressions(edit).ok()) return {};
  const Edit opened = std::move(edit).finish();

  absl::flat_hash_map<InstrId, InstrId> fusionOf;
  for (const auto [from, to] : opened.provenance.links) {
    if (fused[from].opcode == Opcode::Fusion) fusionOf.emplace(to, from);
  }
  const auto fusedForm = [&](InstrId id) {
    const auto found = fusionOf.find(id);
    return found != fusionOf.end() ? found->second : fused.contains(id) ? id : InstrId::None;
  };
  return orderAfter(opened.module, likeliestLog(opened.module, CopyNumbers(fused, opened), device, stop), fusedForm);
}

}  // namespace

UserOrder recallUserOrder(const Trace& trace, const Device& device, const std::stop_token& stop) {
  const auto first = std::ranges::find_if(trace.steps, [](const auto& step) { return step->fusion != nullptr; });
  if (first == trace.steps.end()) return fuseAgain(trace.last().module, device, stop);
  if ((*first)->pass != "priority-fusion" || (*first)->dump) return {};
  return replayLog(trace, static_cast<int>(first - trace.steps.begin()));
}

}  // namespace fusescope
