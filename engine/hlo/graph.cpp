#include "engine/hlo/graph.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "engine/hlo/id_table.h"
#include "engine/hlo/read_ahead.h"

namespace fusescope {
namespace {

enum class Calls : std::uint8_t { All, ControlFlow };

std::vector<CompId> calleesOf(const Module& module, CompId computation, Calls calls) {
  std::vector<CompId> all;
  for (const InstrId id : inTurn(module, computation, Reading::Calls)) {
    if (module.isSurelyInert(id)) continue;
    const Instruction& instruction = module[id];
    if (calls == Calls::ControlFlow && !hasTrait(instruction.opcode, kControlFlow)) continue;
    for (const CompId callee : instruction.callees()) all.push_back(callee);
  }
  return all;
}

std::vector<CompId> walkCalls(const Module& module, const std::vector<CompId>& starts, Calls calls) {
  struct Frame {
    CompId computation;
    std::vector<CompId> callees;
    std::size_t next = 0;
  };
  std::vector<CompId> order;
  IdTable<CompId, std::uint8_t> seen;
  std::vector<Frame> stack = {{CompId::None, starts}};
  while (true) {
    Frame& frame = stack.back();
    if (frame.next < frame.callees.size()) {
      if (frame.next % kReadAheadBatch == 0 && frame.callees.size() > kReadAheadBatch && isWorthReadingAhead(module)) {
        readAhead(module, absl::MakeConstSpan(frame.callees).subspan(frame.next, kReadAheadBatch), Reading::Calls);
      }
      const CompId callee = frame.callees[frame.next++];
      if (std::exchange(seen[callee], 1) == 0) stack.push_back({callee, calleesOf(module, callee, calls)});
      continue;
    }
    if (stack.size() == 1) return order;
    order.push_back(frame.computation);
    stack.pop_back();
  }
}

}  // namespace

Users::Users(const Module& module) : starts_(module.instructionIdLimit() + 1) {
  const auto forEachUse = [&](const auto& visit) {
    for (const CompId computation : inTurn(module, module.computationIds(), Reading::Links)) {
      for (const InstrId user : inTurn(module, computation, Reading::Links)) {
        for (const InstrId operand : distinctOperands(module[user])) visit(indexOf(operand), user);
      }
    }
  };
  forEachUse([&](std::size_t operand, InstrId) { ++starts_[operand + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  users_.resize(starts_.back());
  std::vector<std::size_t> next = starts_;
  forEachUse([&](std::size_t operand, InstrId user) { users_[next[operand]++] = user; });
}

std::vector<InstrId> usersOf(const Module& module, InstrId id) {
  std::vector<InstrId> users;
  for (const InstrId user : inTurn(module, module[id].parent, Reading::Links)) {
    if (std::ranges::count(module[user].operands, id) > 0) users.push_back(user);
  }
  return users;
}

Operands distinctOperands(const Instruction& instruction) {
  if (instruction.operands.size() < 2) return instruction.operands;
  constexpr std::size_t kFewOperands = 16;
  const bool few = instruction.operands.size() <= kFewOperands;
  Operands distinct;
  absl::flat_hash_set<InstrId> seen;
  for (const InstrId id : instruction.operands) {
    if (few ? std::ranges::find(distinct, id) == distinct.end() : seen.insert(id).second) distinct.push_back(id);
  }
  return distinct;
}

std::vector<InstrId> postOrder(const Module& module, CompId computation) {
  // The search jumps about, so it runs on a compact copy of the edges, by place in the list.
  const std::vector<InstrId>& list = module[computation].instructions;
  IdTable<InstrId, std::int32_t> places;
  for (std::int32_t place = 0; place < list.size(); ++place) places[list[place]] = place;
  std::vector<std::int32_t> inputs;
  std::vector<std::size_t> starts{0};
  std::vector<bool> used(list.size());
  for (const InstrId id : inTurn(module, list, Reading::Links)) {
    for (const InstrId first : module[id].controlPredecessors) inputs.push_back(places.get(first));
    for (const InstrId operand : module[id].operands) used[inputs.emplace_back(places.get(operand))] = true;
    starts.push_back(inputs.size());
  }

  std::vector<InstrId> order;
  order.reserve(list.size());
  std::vector<bool> seen(list.size());
  std::vector<std::pair<std::int32_t, std::size_t>> stack;  // With the next of its inputs.
  const auto enter = [&](std::int32_t place) {
    if (!seen[place]) stack.emplace_back(place, starts[place]);
    seen[place] = true;
  };
  for (std::int32_t start = 0; start < list.size(); ++start) {
    if (!used[start]) enter(start);
    while (!stack.empty()) {
      auto& [place, next] = stack.back();
      if (next < starts[place + 1]) {
        enter(inputs[next++]);
      } else {
        order.push_back(list[place]);
        stack.pop_back();
      }
    }
  }
  return order;
}

std::vector<CompId> calleesFirst(const Module& module) {
  return walkCalls(module, module.computationIds(), Calls::All);
}

std::vector<CompId> calleesFirst(const Module& module, CompId start) { return walkCalls(module, {start}, Calls::All); }

std::vector<CompId> sequentialComputations(const Module& module) {
  return walkCalls(module, {module.entry}, Calls::ControlFlow);
}

std::vector<std::vector<InstrId>> callSites(const Module& module) {
  std::vector<std::vector<InstrId>> sites(module.computationIdLimit());
  for (const CompId computation : inTurn(module, module.computationIds(), Reading::Calls)) {
    for (const InstrId id : inTurn(module, computation, Reading::Calls)) {
      if (module.isSurelyInert(id)) continue;
      for (const CompId callee : module[id].callees()) sites[indexOf(callee)].push_back(id);
    }
  }
  return sites;
}

}  // namespace fusescope
