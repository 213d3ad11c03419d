// The weights here are fitted to the kernels of the programs in tests/bench. docs/performance.md has the method.
#include "engine/kernel/schedule/stage_work.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <absl/algorithm/container.h>

#include "engine/kernel/schedule/cpu_tiles.h"

namespace fusescope::ir {
namespace {

constexpr double kVectorLanes = 16;
constexpr double kEndless = std::numeric_limits<double>::infinity();
// A load, a store or a term of a sum, in operations.
constexpr double kAccessEffort = 1.8;
// An array smaller than this is mostly computed outside the innermost loop.
constexpr std::int64_t kFewestLoopElements = 64;

// The elements in a row, from the most minor dimension on, whose dimensions are all of one kind.
double runOfAlike(const Shape& shape, absl::FunctionRef<bool(std::int64_t)> kindOf) {
  const Dims order = memoryOrder(shape);
  double run = 1;
  for (const std::int64_t d : order) {
    if (kindOf(d) != kindOf(order.front())) return run;
    run *= static_cast<double>(shape.dims[d]);
  }
  return kEndless;
}

// How many neighbouring elements one loop can take before the node makes it start afresh.
double unbrokenRun(const FusedGraph& graph, const Node& node) {
  if (node.instruction == nullptr || hasTrait(node.opcode(), kElementwise)) return kEndless;
  const Shape& shape = *node.shape;
  const Shape& source = node.operands.empty() ? shape : *graph[node.operands[0]].shape;
  const auto isListed = [&](std::int64_t d) {
    return absl::c_linear_search(node.instruction->attributes.dimensions(), d);
  };
  if (node.opcode() == Opcode::Reduce) return runOfAlike(source, isListed);
  if (node.opcode() == Opcode::Broadcast) return runOfAlike(shape, isListed);
  const Dims order = memoryOrder(shape);
  double run = 1;
  for (const std::int64_t d : order) {
    run *= static_cast<double>(shape.dims[d]);
    switch (node.opcode()) {
      case Opcode::Slice:
      case Opcode::DynamicSlice:
      case Opcode::Pad:
      case Opcode::ReduceWindow:
        if (source.dims[d] != shape.dims[d]) return run;
        break;
      case Opcode::Concatenate:
        if (isListed(d)) return std::max(1.0, std::floor(run / static_cast<double>(node.operands.size())));
        break;
      case Opcode::Dot:
      case Opcode::Convolution:
        if (isMatrixProduct(graph, node)) return kEndless;
        return node.opcode() == Opcode::Dot ? std::max(run, static_cast<double>(termsOf(graph, node))) : run;
      case Opcode::Iota:
      case Opcode::Transpose:
      case Opcode::Gather:
        return run;
      default:
        return kEndless;
    }
  }
  return kEndless;
}

// Against one long loop: idle lanes and the start of each row. The vectors run across the very shortest rows.
double slowdownOfRuns(double run, double lanes) {
  constexpr double kLongestCrossed = 4;
  if (run == kEndless) return 1;
  if (run <= kLongestCrossed) return 1.25;
  return 2 * std::ceil(run / lanes) * lanes / run - 1 + 1.8 * lanes / std::max(run, lanes);
}

double widthOf(const Node& node) { return byteWidth(node.shape->type) > 4 ? 2 : 1; }

// A function's polynomial is fused multiply-adds, and the shifts of a hash merge into rotations.
double shareOfCost(const Node& node) {
  return hasTrait(node.opcode(), kTranscendental) ? 0.8 : isFloat(node.shape->type) ? 1 : 0.65;
}

// The loops of one step, and the nodes that are computed in them.
struct LoopNest {
  double effort = 0;                                  // If its loops were long.
  std::vector<std::pair<const Node*, double>> nodes;  // With the elements that each goes through.
};

// The nodes that do most of the work decide the shape of the loops.
double effortOf(const FusedGraph& graph, const LoopNest& nest) {
  double most = 0;
  for (const auto& [node, work] : nest.nodes) most = std::max(most, work);
  double run = kEndless;
  int widestBytes = nest.nodes.empty() ? 4 : 1;
  for (const auto& [node, work] : nest.nodes) {
    if (4 * work < most) continue;
    run = std::min(run, unbrokenRun(graph, *node));
    if (node->opcode() != Opcode::Convert) widestBytes = std::max(widestBytes, byteWidth(node->shape->type));
  }
  return nest.effort * slowdownOfRuns(run, widestBytes > 4 ? kVectorLanes / 2 : kVectorLanes) /
         (widestBytes == 1 ? 4 : 1);
}

class WorkCounter {
 public:
  WorkCounter(const FusedGraph& graph, const CpuSchedule& schedule, const CpuStage& stage)
      : graph_(graph), schedule_(schedule), stage_(stage) {}

  CpuWork count(absl::FunctionRef<bool(NodeId)> isFromEarlierStage) && {
    // A node that other stages compute too has only a part of its evaluations in this one.
    std::vector<double> wanted(graph_.size());
    for (const CpuStep& step : stage_.steps)
      wanted[indexOf(graph_.sibling(step.node, 0))] += static_cast<double>(graph_[step.node].shape->elementCount());
    // The first is that of the outputs. A node that several compute counts in one of them.
    std::vector<LoopNest> nests(1);
    std::vector<std::size_t> nestOf(graph_.size());
    for (std::size_t i = graph_.size(); i-- > 0;) {
      const Node& node = graph_[static_cast<NodeId>(i)];
      const NodeCost& cost = schedule_.costs[i];
      const double evaluations = std::min(cost.evaluations, wanted[i]);
      if (evaluations == 0) continue;
      const bool earlier = isFromEarlierStage(static_cast<NodeId>(i));
      if (earlier || node.instruction == nullptr) {
        transfer(*node.shape, evaluations, false);
        nests[nestOf[i]].effort += kAccessEffort * widthOf(node) * inInnermostLoop(node, evaluations);
        work_.operations += earlier ? 0 : evaluations;
        continue;
      }
      const auto terms = static_cast<double>(termsOf(graph_, node));
      if (cost.held) {
        nestOf[i] = nests.size();
        nests.emplace_back();
      }
      if (!isMatrixProduct(graph_, node)) compute(node, cost, evaluations, terms, nests[nestOf[i]]);
      for (const NodeId operand : node.operands) {
        nestOf[indexOf(graph_.sibling(operand, 0))] = nestOf[i];
        wanted[indexOf(graph_.sibling(operand, 0))] +=
            std::max(evaluations * terms, cost.held ? static_cast<double>(graph_[operand].shape->elementCount()) : 0);
      }
    }
    for (const CpuStep& step : stage_.steps) {
      const Shape& shape = *graph_[step.node].shape;
      const bool inPlace = step.kind == CpuStep::Kind::Scatter && schedule_.outputOf(step.node) >= 0 &&
                           schedule_.homes[schedule_.outputOf(step.node)].inPlace;
      if (step.kind == CpuStep::Kind::Write || step.whole)
        transfer(shape, static_cast<double>((inPlace ? spaceOf(graph_, step) : shape).elementCount()), true);
      if (step.kind == CpuStep::Kind::Hold && isMatrixProduct(graph_, graph_[step.node])) multiply(step);
    }
    for (const LoopNest& nest : nests) work_.effort += effortOf(graph_, nest);
    return std::move(work_);
  }

 private:
  void transfer(const Shape& shape, double elements, bool written) {
    const auto bytes = static_cast<double>(shape.byteSize());
    work_.transfers.push_back({std::min(bytes, elements * byteWidth(shape.type)), bytes, written});
  }

  // An instruction takes as long for a few elements as for a vector, but more scalar ones start at once.
  static double inInnermostLoop(const Node& node, double evaluations) {
    const bool hoisted = node.shape->elementCount() < kFewestLoopElements;
    return std::max(evaluations <= 1 ? kVectorLanes / 2 : kVectorLanes,
                    hoisted ? evaluations / kVectorLanes : evaluations);
  }

  void compute(const Node& node, const NodeCost& cost, double evaluations, double terms, LoopNest& nest) {
    const double operations = evaluations * cost.own;
    work_.operations += operations + (cost.held ? 2 * evaluations : 0);
    if (cost.held) nest.effort += 2 * kAccessEffort * widthOf(node) * evaluations;
    if (static_cast<double>(node.shape->elementCount()) * terms >= kFewestLoopElements)
      nest.nodes.emplace_back(&node, evaluations * terms);
    switch (node.opcode()) {
      case Opcode::Fft:
        work_.effort += 2.2 * widthOf(node) * operations;
        break;
      case Opcode::Transpose:
        work_.effort += 3.5 * widthOf(node) * operations;
        break;
      case Opcode::Gather:
      case Opcode::Topk:
        work_.effort += 3 * operations;
        break;
      case Opcode::Sort:
      case Opcode::Scatter:
      case Opcode::SelectAndScatter:
        work_.effort += 1.2 * operations;
        break;
      case Opcode::Reduce:
      case Opcode::ReduceWindow:
      case Opcode::Dot:
      case Opcode::Convolution:
        nest.effort += kAccessEffort * widthOf(node) * operations;
        break;
      case Opcode::Divide:
      case Opcode::Sqrt:
        // The divider takes half as many doubles, and longer over each.
        nest.effort += widthOf(node) * widthOf(node) * cost.own * inInnermostLoop(node, evaluations);
        break;
      case Opcode::Pad:
      case Opcode::Concatenate:
      case Opcode::Reverse:
      case Opcode::DynamicUpdateSlice:
        nest.effort += kAccessEffort * widthOf(node) * inInnermostLoop(node, evaluations);
        break;
      default:
        nest.effort += shareOfCost(node) * cost.own * inInnermostLoop(node, evaluations);
    }
  }

  void multiply(const CpuStep& step) {
    const Node& node = graph_[step.node];
    const MatrixSizes sizes = matrixSizes(graph_, node);
    const auto results = static_cast<double>(node.shape->elementCount());
    const double products = results * static_cast<double>(sizes.depth);
    const auto columns = static_cast<double>(step.columns == Side::Left ? sizes.left : sizes.right);
    const double lanes = kVectorLanes / widthOf(node);
    work_.products += products;
    work_.productLanes +=
        products * std::ceil(columns / lanes) * kVectorLanes / columns / (isFloat(node.shape->type) ? 1 : 2);
    work_.effort += kAccessEffort * widthOf(node) * results;
    if (node.opcode() == Opcode::Convolution) {
      // The gradient of weights, with its long sums and few results, gathers its patches in shorter pieces.
      const double perElement = sizes.depth > sizes.left ? 100 : 25;
      work_.effort += perElement * products / static_cast<double>(sizes.right);
    }
    for (const Side side : {Side::Left, Side::Right}) pack(step, side, sizes.batches);
  }

  // An operand is packed, and so computed, again for each tile along the other side.
  void pack(const CpuStep& step, Side side, std::int64_t batches) {
    const Node& node = graph_[step.node];
    const NodeId operand = node.operands[side == Side::Left ? 0 : 1];
    double repeats = 1;
    for (std::size_t a = 0; a < stage_.axes.size(); ++a) {
      const Side along = sideOf(graph_, node, dimensionsOf(node.shape->dims, step.digits[a]).back());
      if (along != side && along != Side::Both)
        repeats *= std::ceil(static_cast<double>(stage_.axes[a].extent) / static_cast<double>(stage_.axes[a].tile));
    }
    const auto elements = static_cast<double>(graph_[operand].shape->elementCount());
    if (side == step.columns && 4 * elements <= static_cast<double>(kResidentBytes * batches))
      repeats = std::min(repeats, static_cast<double>(stage_.split.taskCount()));
    const auto costOf = [&](NodeId id) { return schedule_.costs[indexOf(graph_.sibling(id, 0))]; };
    const NodeId source = underViews(graph_, operand);
    const double cost = graph_[source].instruction == nullptr || costOf(source).held ? 0 : costOf(operand).upstream;
    const double operations =
        elements * ((repeats - 1) * cost + (side == step.columns || cost > 0 ? repeats * kMoveCost : 0));
    work_.operations += operations;
    work_.effort += 1.5 * operations;
    constexpr double kTransposingEffort = 30;
    if (side == step.columns && contractsAlongMemory(graph_, node, side))
      work_.effort += kTransposingEffort * repeats * elements;
  }

  const FusedGraph& graph_;
  const CpuSchedule& schedule_;
  const CpuStage& stage_;
  CpuWork work_;
};

}  // namespace

CpuWork countWork(const FusedGraph& graph, const CpuSchedule& schedule, const CpuStage& stage,
                  absl::FunctionRef<bool(NodeId)> isFromEarlierStage) {
  return WorkCounter(graph, schedule, stage).count(isFromEarlierStage);
}

}  // namespace fusescope::ir
