#include "engine/fusion/legality.h"

#include <algorithm>

#include "engine/base/cancellation.h"
#include "engine/fusion/in_place.h"

namespace fusescope {
namespace {

Verdict cycleThrough(const GroupGraph& graph, absl::Span<const GroupId> path) {
  constexpr std::size_t kAtEachEnd = Evidence::kLongestPath / 2;
  auto evidence = std::make_shared<Evidence>();
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (i < kAtEachEnd || i + kAtEachEnd >= path.size()) evidence->path.push_back(graph[path[i]].name);
  }
  return {.reason = Reason::Cycle, .actual = static_cast<std::int64_t>(path.size()) - 2, .evidence = evidence};
}

Verdict checkAcyclic(const GroupGraph& graph, Move move, GroupId producer, GroupId consumer) {
  for (const auto& [from, to] : {std::pair(producer, consumer), std::pair(consumer, producer)}) {
    if (move == Move::MergeSiblings && graph.feeds(from, to)) return cycleThrough(graph, {from, to});
    if (const std::vector<GroupId> path = graph.detour(from, to); !path.empty()) return cycleThrough(graph, path);
  }
  return {};
}

Verdict checkInPlace(const GroupGraph& graph, Move move, GroupId producer, GroupId consumer) {
  const Module& module = graph.module();
  const Group& from = graph[producer];
  const Group& into = graph[consumer];
  // An absorbed update is written in place only if nothing but views follows it.
  const bool keepsUpdate = move != Move::Absorb || std::ranges::any_of(into.outputs, [&](const auto& output) {
                             const Opcode last = module[into.members[output.member].id].opcode;
                             return last == Opcode::Bitcast || last == Opcode::Reshape;
                           });
  const auto touches = [&](InstrId array) {
    return graph.producerOf(array) == producer || graph.reads(producer, array);
  };
  if ((!keepsUpdate || inPlaceUpdate(module, from) == InstrId::None) &&
      std::ranges::none_of(updatedOperands(module, into), touches)) {
    return {};
  }
  KernelBody joined = static_cast<const KernelBody&>(into);
  const std::int32_t first = joined.absorb(from);
  if (move != Move::Absorb) {
    for (const auto& output : from.outputs) joined.outputs.push_back({first + output.member, output.value});
  }
  const InstrId array = overlappedOperand(module, joined);
  if (array == InstrId::None || array == overlappedOperand(module, into)) return {};
  return {Reason::InPlaceOverlap, array};
}

bool hasTupleOutput(const GroupGraph& graph, GroupId id) {
  const Instruction& root = graph.rootOf(id);
  return graph[id].usedWhole || (!graph[id].tupled && !root.shape.isArray() && root.opcode != Opcode::Reduce);
}

bool isScalarConstant(const Instruction& instruction) {
  return instruction.opcode == Opcode::Constant && instruction.shape.isEffectiveScalar();
}

bool needsCooperation(const GroupGraph& graph, GroupId id, RuleRevision revision) {
  const Group& group = graph[id];
  for (std::size_t i = 0; i < group.outputs.size(); ++i) {
    const Instruction& hero = graph[group.members[heroOf(graph.module(), group, i, revision)].id];
    if (hero.opcode == Opcode::Scatter || unnestedReduction(graph.module(), hero, revision)) return true;
    if (revision == RuleRevision::Today && tiledTranspose(graph.module(), hero)) return true;
  }
  return false;
}

}  // namespace

Verdict checkFusible(const GroupGraph& graph, GroupId id, RuleRevision revision) {
  stopIfCancelled();
  const Group& group = graph[id];
  if (group.isFusion() && group.kind != FusionKind::Custom) return {};
  const Instruction& instruction = graph[group.name];
  if (instruction.isOpaque()) return {Reason::Opaque, group.name};
  if (group.isFusion()) return {Reason::Library, group.name};
  const bool old = revision == RuleRevision::Year2018;
  if (graph.hasSideEffect(id) && (old || instruction.opcode != Opcode::Rng || graph.userCount(id) > 1)) {
    return {Reason::SideEffect, group.name};
  }
  const bool unfusible = instruction.opcode == Opcode::Parameter || instruction.opcode == Opcode::Domain ||
                         hasTrait(instruction.opcode, kControlFlow) || instruction.shape.isToken();
  return unfusible ? Verdict{Reason::Unfusible, group.name} : Verdict{};
}

Verdict checkLegal(const GroupGraph& graph, Move move, GroupId producer, GroupId consumer) {
  for (const GroupId id : {producer, consumer}) {
    if (Verdict verdict = checkFusible(graph, id); !verdict.allowed()) return verdict;
  }
  const Group& from = graph[producer];
  if (from.hasControlEdges) return {Reason::ControlEdge, from.name};
  if (move == Move::Absorb) {
    if (from.tupled) return {Reason::MultiOutputProducer, from.name, static_cast<std::int64_t>(from.outputs.size())};
    if (graph.hasSideEffect(producer) && (graph.userCount(producer) > 1 || graph.isRoot(producer))) {
      return {Reason::SideEffect, from.name};
    }
  } else {
    for (const GroupId id : {producer, consumer}) {
      if (hasTupleOutput(graph, id)) return {Reason::TupleResult, graph[id].name};
    }
    if (Verdict verdict = checkAcyclic(graph, move, producer, consumer); !verdict.allowed()) return verdict;
  }
  if (graph.mustStayApart(producer, consumer)) return {Reason::Forbidden};
  return checkInPlace(graph, move, producer, consumer);
}

bool isLoopOp(const Module& module, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Bitcast:
    case Opcode::Broadcast:
    case Opcode::Concatenate:
    case Opcode::DynamicSlice:
    case Opcode::DynamicUpdateSlice:
    case Opcode::Gather:
    case Opcode::Iota:
    case Opcode::Pad:
    case Opcode::Reshape:
    case Opcode::Reverse:
    case Opcode::Slice:
    case Opcode::Transpose:
      return true;
    default:
      return !instruction.operands.empty() && instruction.shape.isArray() && isElementwise(module, instruction);
  }
}

Verdict refuseOutsideLoop(const GroupGraph& graph, GroupId id) {
  const Instruction& root = graph.rootOf(id);
  if (root.opcode == Opcode::Scatter) return {Reason::Scatter, root.id};
  return {hasTrait(root.opcode, kNoWork) ? Reason::Unfusible : Reason::Library, root.id};
}

bool isExpensive(const Module& module, const Instruction& instruction, RuleRevision revision) {
  const Opcode opcode = instruction.opcode;
  if (hasTrait(opcode, kCheap)) return false;
  if (hasTrait(opcode, kCheapIfReal)) return isComplex(instruction.shape.type);
  if (revision == RuleRevision::Year2018) return opcode != Opcode::AfterAll;
  if ((opcode != Opcode::Divide && opcode != Opcode::Remainder) || !isInteger(instruction.shape.type)) return true;
  const Instruction& divisor = module.operand(instruction, 1);
  return !isScalarConstant(divisor.opcode == Opcode::Broadcast ? module.operand(divisor, 0) : divisor);
}

InstrId findMember(const GroupGraph& graph, GroupId id, absl::FunctionRef<bool(const Instruction&)> test) {
  for (const auto& member : graph[id].members) {
    if (test(graph[member.id])) return member.id;
  }
  return InstrId::None;
}

bool isReductionKernel(const GroupGraph& graph, GroupId id, RuleRevision revision) {
  const Group& group = graph[id];
  for (std::size_t i = 0; i < group.outputs.size(); ++i) {
    const Instruction& hero = graph[group.members[heroOf(graph.module(), group, i, revision)].id];
    if (unnestedReduction(graph.module(), hero, revision)) return true;
  }
  return false;
}

FusionKind gpuFusionKind(const GroupGraph& graph, GroupId producer, GroupId consumer, RuleRevision revision) {
  const bool input = needsCooperation(graph, consumer, revision) || needsCooperation(graph, producer, revision);
  return input ? FusionKind::Input : FusionKind::Loop;
}

}  // namespace fusescope
