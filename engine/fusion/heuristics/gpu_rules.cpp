#include "engine/fusion/heuristics/gpu_rules.h"

#include <algorithm>

#include "engine/fusion/legality.h"

namespace fusescope {
namespace {

bool loopsPerElement(const Module& module, const Instruction& instruction, RuleRevision revision) {
  if (instruction.opcode == Opcode::Reduce) return !unnestedReduction(module, instruction, revision);
  return instruction.opcode == Opcode::ReduceWindow &&
         std::ranges::any_of(instruction.attributes.window(),
                             [](const WindowDim& dim) { return dim.size > dim.stride; });
}

bool isInputFusible(const GroupGraph& graph, GroupId id, RuleRevision revision) {
  const Group& group = graph[id];
  return std::ranges::any_of(group.outputs, [&](const KernelBody::Output& output) {
    const Instruction& root = graph[group.members[output.member].id];
    return root.opcode == Opcode::Scatter ||
           (root.shape.isArray() && unnestedReduction(graph.module(), root, revision));
  });
}

Dims layoutWithoutOnes(const Shape& shape) {
  Dims order;
  for (const std::int64_t dim : shape.minorToMajor) {
    if (shape.dims[dim] == 1) continue;
    order.push_back(dim - std::count(shape.dims.begin(), shape.dims.begin() + dim, 1));
  }
  return order;
}

}  // namespace

bool isExpensiveOnGpu(const Module& module, const Instruction& instruction) {
  const bool narrow = instruction.shape.type == ElementType::F32 || instruction.shape.type == ElementType::F16;
  if (narrow && (instruction.opcode == Opcode::Divide || instruction.opcode == Opcode::Rsqrt)) return false;
  return isExpensive(module, instruction, RuleRevision::Year2021);
}

Verdict checkLoopFusible(const GroupGraph& graph, GroupId id, RuleRevision revision) {
  const Group& group = graph[id];
  const Instruction& root = graph.rootOf(id);
  bool loops = group.kind == FusionKind::Loop;
  if (!group.isFusion()) {
    loops =
        isLoopOp(graph.module(), root) || root.opcode == Opcode::Constant || root.opcode == Opcode::ReduceWindow ||
        (root.opcode == Opcode::Reduce && root.shape.isArray() && !unnestedReduction(graph.module(), root, revision));
  }
  if (loops) return {};
  const InstrId reduce = findMember(graph, id, [&](const Instruction& member) {
    return unnestedReduction(graph.module(), member, revision).has_value();
  });
  return reduce == InstrId::None ? refuseOutsideLoop(graph, id) : Verdict{Reason::ReductionEnds, reduce};
}

Verdict checkNestedLoop(const GroupGraph& graph, GroupId producer, GroupId consumer, RuleRevision revision) {
  const auto loops = [&](const Instruction& member) { return loopsPerElement(graph.module(), member, revision); };
  const InstrId inner = findMember(graph, producer, loops);
  if (inner == InstrId::None) return {};
  const std::vector<KernelBody::Member>& members = graph[consumer].members;
  std::vector<bool> reached(members.size());
  for (std::size_t i = members.size(); i-- > 0;) {
    reached[i] = std::ranges::any_of(members[i].operands, [&](const KernelBody::Source& source) {
      return source.inside() ? reached[source.member] : graph.producerOf(source.id) == producer;
    });
    if (reached[i] && loops(graph[members[i].id])) return {Reason::NestedLoop, inner};
  }
  return {};
}

Verdict checkLayouts(const GroupGraph& graph, GroupId producer, GroupId consumer) {
  Dims highest;
  bool alike = true;
  for (const GroupId id : {producer, consumer}) {
    for (const auto& operand : graph[id].operands) {
      Dims order = layoutWithoutOnes(graph[operand.value].shape);
      if (order.size() == highest.size()) alike = alike && order == highest;
      if (order.size() <= highest.size()) continue;
      highest = std::move(order);
      alike = true;
    }
  }
  return alike ? Verdict{} : Verdict{Reason::LayoutMismatch};
}

Verdict checkCompatible(const GroupGraph& graph, GroupId producer, GroupId consumer, RuleRevision revision) {
  const Group& from = graph[producer];
  if (from.tupled) return checkLegal(graph, Move::Absorb, producer, consumer);
  if (Verdict verdict = checkLoopFusible(graph, producer, revision); !verdict.allowed()) return verdict;
  const bool input = isInputFusible(graph, consumer, revision);
  if (!input && !checkLoopFusible(graph, consumer, revision).allowed()) return refuseOutsideLoop(graph, consumer);
  if (Verdict verdict = checkNestedLoop(graph, producer, consumer, revision); !verdict.allowed()) return verdict;
  if (input && graph.rootOf(consumer).opcode != Opcode::Scatter) {
    if (Verdict verdict = checkLayouts(graph, producer, consumer); !verdict.allowed()) return verdict;
  }
  const Instruction& instruction = graph[from.name];
  if (instruction.opcode != Opcode::Constant) return {};
  if (!instruction.shape.isEffectiveScalar())
    return {Reason::LargeConstant, from.name, instruction.shape.elementCount(), 1};
  return graph[consumer].isFusion() ? Verdict{} : Verdict{Reason::ConstantAlone};
}

Verdict judgeForGpu(const ClassicEdge& edge, BudgetChecker& budgets) {
  const GroupGraph& graph = edge.graph;
  Verdict verdict = checkCompatible(graph, edge.producer, edge.consumer, RuleRevision::Year2021);
  if (!verdict.allowed()) return verdict;
  if (graph[edge.producer].isFusion()) return {Reason::ProducerIsFusion};
  const bool expensive = isExpensiveOnGpu(graph.module(), graph[edge.value()]);
  if (expensive && edge.counts.reuses(edge.value())) return {Reason::ExpensiveReused, edge.value()};
  verdict = edge.mayFuse(expensive);
  if (verdict.allowed()) verdict = budgets.check(Move::Absorb, edge.producer, edge.consumer);
  return verdict.allowed() ? edge.checkDuplication() : verdict;
}

}  // namespace fusescope
