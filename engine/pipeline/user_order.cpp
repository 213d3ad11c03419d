#include "engine/pipeline/user_order.h"

#include <algorithm>

#include "engine/fusion/heuristics/priority.h"
#include "engine/hlo/graph.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

// As XLA has them when fusion begins, whatever the order of the text.
void listUsersInPostOrder(GroupGraph& graph) {
  for (const GroupId id : graph.groups()) {
    if (graph.readers(graph[id].name).size() < 2) continue;
    std::vector<GroupId> users = graph.users(id);
    std::ranges::sort(users);
    std::vector<InstrId> names;
    std::ranges::transform(users, std::back_inserter(names), [&](GroupId user) { return graph[user].name; });
    graph.orderReaders(graph[id].name, names);
  }
}

// Plans the unfused module, and reads off the order in terms of the fused one. `fusedForm` may give None.
UserOrder orderAfter(const Module& unfused, absl::FunctionRef<void(GroupGraph&)> plan,
                     absl::FunctionRef<InstrId(InstrId)> fusedForm) {
  const SideEffects sideEffects(unfused);
  UserOrder order;
  for (const CompId computation : sequentialComputations(unfused)) {
    GroupGraph graph(unfused, computation, sideEffects);
    listUsersInPostOrder(graph);
    plan(graph);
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
  const std::vector<Decision>& decisions = trace[step].fusion->decisions;
  auto next = decisions.begin();
  const auto replay = [&](GroupGraph& graph) {
    for (; next != decisions.end() && unfused[next->consumer].parent == graph.computation(); ++next) {
      if (next->fused())
        graph.apply(next->move, graph.groupOf(next->producer), graph.groupOf(next->consumer), FusionKind::Loop);
    }
  };
  const auto fusedForm = [&](InstrId id) {
    for (const InstrId later : trace.follow(id, step - 1, trace.size() - 1)) {
      if (trace.last().module[later].parent == unfused[id].parent) return later;
    }
    return InstrId::None;
  };
  return orderAfter(unfused, replay, fusedForm);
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
    const InstrId place = passed ? fusion.operands[copy.parameterNumber] : edit.add(fusion.parent, std::move(copy), {});
    copies[original] = place;
  }
  edit.replaceUses(id, copies.at(edit[body].root));
  edit.remove(id);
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
  const TimeModel model(opened.module, device);
  const auto fuse = [&](GroupGraph& graph) {
    FusionLog log;
    Planner planner(graph, log, stop);
    priorityFusion(planner, model, {});
  };
  const auto fusedForm = [&](InstrId id) {
    const auto found = fusionOf.find(id);
    return found != fusionOf.end() ? found->second : fused.contains(id) ? id : InstrId::None;
  };
  return orderAfter(opened.module, fuse, fusedForm);
}

}  // namespace

UserOrder recallUserOrder(const Trace& trace, const Device& device, const std::stop_token& stop) {
  const auto first = std::ranges::find_if(trace.steps, [](const auto& step) { return step->fusion != nullptr; });
  if (first == trace.steps.end()) return fuseAgain(trace.last().module, device, stop);
  if ((*first)->pass != "priority-fusion" || (*first)->dump) return {};
  return replayLog(trace, static_cast<int>(first - trace.steps.begin()));
}

}  // namespace fusescope
