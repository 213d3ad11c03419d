#include "engine/hlo/graph.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "engine/hlo/depth_first.h"

namespace fusescope {
namespace {

enum class Calls : std::uint8_t { All, ControlFlow };

std::vector<CompId> calleesOf(const Module& module, CompId computation, Calls calls) {
  std::vector<CompId> all;
  for (const InstrId id : module[computation].instructions) {
    if (!module.contains(id)) continue;
    const Instruction& instruction = module.inTurn(id);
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
  absl::flat_hash_set<CompId> seen;
  std::vector<Frame> stack = {{CompId::None, starts}};
  while (true) {
    Frame& frame = stack.back();
    if (frame.next < frame.callees.size()) {
      const CompId callee = frame.callees[frame.next++];
      if (seen.insert(callee).second) stack.push_back({callee, calleesOf(module, callee, calls)});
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
    for (const CompId computation : module.computationIds()) {
      for (const InstrId user : module[computation].instructions) {
        for (const InstrId operand : distinctOperands(module.inTurn(user))) visit(indexOf(operand), user);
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
  std::ranges::copy_if(module[module[id].parent].instructions, std::back_inserter(users),
                       [&](InstrId user) { return std::ranges::count(module.inTurn(user).operands, id) > 0; });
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
  const std::vector<InstrId>& list = module[computation].instructions;
  absl::flat_hash_set<InstrId> used(list.size());
  for (const InstrId id : list) used.insert(module[id].operands.begin(), module[id].operands.end());

  std::vector<InstrId> order;
  absl::flat_hash_set<InstrId> seen(list.size());
  for (const InstrId id : list) {
    if (!used.contains(id)) appendPostOrder(module, id, [&](InstrId each) { return seen.insert(each).second; }, order);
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
  for (const CompId computation : module.computationIds()) {
    for (const InstrId id : module[computation].instructions) {
      for (const CompId callee : module[id].callees()) sites[indexOf(callee)].push_back(id);
    }
  }
  return sites;
}

}  // namespace fusescope
