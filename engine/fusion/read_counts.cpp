#include "engine/fusion/read_counts.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

namespace fusescope {
namespace {

constexpr std::int32_t kResult = -1;  // As an index source: the kernel's own loop.
constexpr std::int64_t kMostCopies = std::int64_t{1} << 50;

// All that the users of one value ask of it.
struct Demand {
  absl::InlinedVector<std::int32_t, 2> sources;  // Sorted: the members that compute an index for it.
  std::int64_t copies = 0;
  std::optional<std::int32_t> order;  // The nearest user that reorders elements.
  bool reused = false;
};

bool reusesOperand(const Module& module, const Instruction& user, std::size_t slot, RuleRevision revision) {
  switch (user.opcode) {
    case Opcode::Bitcast:
    case Opcode::Reshape:
    case Opcode::Transpose:
    case Opcode::Reverse:
    case Opcode::Slice:
    case Opcode::Concatenate:
      return false;
    case Opcode::Gather:
      return revision == RuleRevision::Year2018;
    case Opcode::Pad:
      return slot > 0;
    case Opcode::Reduce:
      return slot >= user.operands.size() / 2;
    case Opcode::DynamicUpdateSlice:
      return slot > 1;
    case Opcode::Dot:
      return user.shape.rank() > 1 || module.operand(user, 1 - slot).shape.rank() > 1;
    default:
      return !isElementwise(module, user);
  }
}

// Its code has a loop or a branch, so a value computed inside cannot be used again outside.
bool branchesOrLoops(Opcode opcode) {
  return opcode == Opcode::Concatenate || opcode == Opcode::Dot || opcode == Opcode::DynamicUpdateSlice ||
         opcode == Opcode::Pad || opcode == Opcode::Reduce || opcode == Opcode::ReduceWindow;
}

// Distinct users, with those inside fusions counted singly.
std::int64_t realUsers(const GroupGraph& graph, InstrId value) {
  std::int64_t count = 0;
  for (const GroupId reader : graph.readers(value)) {
    std::int32_t previous = -1;
    for (const KernelBody::Use use : graph[reader].findOperand(value)->uses) {
      count += std::exchange(previous, use.member) != use.member;
    }
  }
  return count;
}

std::vector<std::int64_t> usersOfMembers(const KernelBody& body) {
  std::vector<std::int64_t> users(body.members.size());
  std::vector<std::int32_t> lastUser(body.members.size(), -1);
  for (std::int32_t i = 0; i < body.members.size(); ++i) {
    for (const KernelBody::Source& source : body.members[i].operands) {
      if (source.inside()) users[source.member] += std::exchange(lastUser[source.member], i) != i;
    }
  }
  return users;
}

Verdict checkCopies(const Instruction& instruction, std::int64_t copies, std::int64_t users, std::int64_t limit) {
  if (copies > limit) return {Reason::CodeDuplication, instruction.id, copies, limit};
  if (!branchesOrLoops(instruction.opcode) || std::max(copies, users) <= 1) return {};
  return {Reason::CostlyToRepeat, instruction.id, std::max(copies, users), 1};
}

}  // namespace

struct ReadCounts::State {
  void addSource(Demand& demand, std::int32_t source) const {
    const auto* const place = std::ranges::lower_bound(demand.sources, source);
    if (place != demand.sources.end() && *place == source) return;
    demand.sources.insert(place, source);
    demand.copies = std::min(kMostCopies, demand.copies + (source == kResult ? rootCopies : members[source].copies));
  }

  // Users come first, so each member's demand is complete when it is passed on.
  void passOn(std::size_t first) {
    for (auto index = static_cast<std::int32_t>(first); index < members.size(); ++index) {
      const Instruction& user = module[body.members[index].id];
      reductions += user.opcode == Opcode::Reduce;
      for (std::size_t slot = 0; slot < user.operands.size(); ++slot) passOn(index, user, slot);
    }
  }

  void passOn(std::int32_t index, const Instruction& user, std::size_t slot) {
    const KernelBody::Source source = body.members[index].operands[slot];
    const Demand& own = members[index];
    Demand& demand = source.inside() ? members[source.member] : operands[source.id];
    const Shape& shape = module[source.id].shape;
    const bool sameShape = shape.isArray() && user.shape.isArray() && shape.dims == user.shape.dims &&
                           shape.minorToMajor == user.shape.minorToMajor;
    if (sameShape || user.opcode == Opcode::Transpose) {
      for (const std::int32_t each : own.sources) addSource(demand, each);
    } else {
      addSource(demand, index);
    }
    demand.reused = demand.reused || own.reused || reusesOperand(module, user, slot, revision);
    if (revision == RuleRevision::Today) return;
    const std::int32_t order = isElementwise(module, user) ? own.order.value_or(kResult) : index;
    demand.reused = demand.reused || demand.order.value_or(order) != order;
    demand.order = order;
  }

  const Module& module;
  const KernelBody& body;
  RuleRevision revision;
  std::int64_t rootCopies;
  std::vector<Demand> members;
  absl::flat_hash_map<InstrId, Demand> operands;
  std::int64_t reductions = 0;
};

ReadCounts::ReadCounts(const Module& module, const KernelBody& body, RuleRevision revision, std::int64_t rootCopies)
    : state_(new State{module, body, revision, rootCopies}) {
  state_->members.resize(body.members.size());
  for (const auto& output : body.outputs) state_->addSource(state_->members[output.member], kResult);
  state_->passOn(0);
}

ReadCounts::~ReadCounts() = default;

void ReadCounts::absorbed(InstrId value, std::int32_t outputMember) {
  const std::size_t first = state_->members.size();
  state_->members.resize(state_->body.members.size());
  if (auto node = state_->operands.extract(value)) state_->members[first + outputMember] = std::move(node.mapped());
  state_->passOn(first);
}

std::int64_t ReadCounts::copies(InstrId value) const {
  const auto found = state_->operands.find(value);
  return found == state_->operands.end() ? 0 : found->second.copies;
}

std::int64_t ReadCounts::copiesOfMember(std::int32_t member) const { return state_->members[member].copies; }

bool ReadCounts::reuses(InstrId value) const {
  const auto found = state_->operands.find(value);
  return found != state_->operands.end() && found->second.reused;
}

std::int64_t ReadCounts::reductions() const { return state_->reductions; }

Verdict checkDuplication(const GroupGraph& graph, GroupId producer, const ReadCounts& counts, RuleRevision revision,
                         std::int64_t limit) {
  const Group& group = graph[producer];
  const InstrId value = group.outputs.front().value;
  const std::int64_t copies = counts.copies(value);
  if (!group.isFusion()) {
    const Instruction& instruction = graph.rootOf(producer);
    // Storing a broadcast is worse than any amount of code.
    if (revision == RuleRevision::Today && instruction.opcode == Opcode::Broadcast) return {};
    return checkCopies(instruction, copies, branchesOrLoops(instruction.opcode) ? realUsers(graph, value) : 1, limit);
  }
  const ReadCounts inner(graph.module(), group, revision, copies);
  const std::vector<std::int64_t> users = usersOfMembers(group);
  for (std::int32_t i = 0; i < group.members.size(); ++i) {
    Verdict verdict = checkCopies(graph[group.members[i].id], inner.copiesOfMember(i), users[i], limit);
    if (!verdict.allowed()) return verdict;
  }
  return {};
}

}  // namespace fusescope
