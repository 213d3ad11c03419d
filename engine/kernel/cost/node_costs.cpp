#include "engine/kernel/cost/node_costs.h"

#include <algorithm>

#include <absl/algorithm/container.h>

#include "engine/kernel/schedule/digits.h"

namespace fusescope::ir {
namespace {

// Up to here a reduction is computed where it is read, like any other op.
constexpr std::int64_t kMostInlineTerms = 16;
constexpr std::int64_t kFewestHeldUpdates = 64;
constexpr std::size_t kMostContexts = 32;
// Storing an element and loading it again, against one operation.
constexpr double kHoldCost = 2;
// Register tiles do this many products in the time of one operation of a loop.
constexpr double kProductsPerOperation = 4;

// One way in which a node is reached from a loop nest. Reads in the same context have the same index, and share a
// value.
struct Context {
  std::uint64_t key;
  double evaluations;
};
using Contexts = absl::InlinedVector<Context, 2>;

std::uint64_t mix(std::uint64_t key, std::uint64_t more) { return (key ^ more) * 0x9e3779b97f4a7c15 + 1; }

void enter(Contexts& contexts, Context context) {
  auto* known = std::ranges::find(contexts, context.key, &Context::key);
  if (known != contexts.end()) {
    known->evaluations = std::max(known->evaluations, context.evaluations);
  } else if (contexts.size() < kMostContexts) {
    contexts.push_back(context);
  } else {
    contexts.back().evaluations += context.evaluations;
  }
}

bool mustBeHeld(const FusedGraph& graph, const Node& node) {
  if (!hasOwnLoops(node.opcode()) || node.opcode() == Opcode::ReduceWindow || node.shape->elementCount() == 0)
    return false;
  const bool folds =
      node.opcode() == Opcode::Reduce || node.opcode() == Opcode::Dot || node.opcode() == Opcode::Convolution;
  return !folds || termsOf(graph, node) > kMostInlineTerms || isMatrixProduct(graph, node);
}

// Elements of an operand that are evaluated for each element of the result.
double readsOf(const FusedGraph& graph, const Node& node, std::size_t slot) {
  if (slot < node.leaves && scattersInPlace(graph, node)) slot = node.operands.size() - 1;
  const auto share = static_cast<double>(graph[node.operands[slot]].shape->elementCount()) /
                     static_cast<double>(std::max<std::int64_t>(1, node.shape->elementCount()));
  if (graph[node.operands[slot]].shape->elementCount() == 1) return std::min(share, 1.0);
  if (isMatrixProduct(graph, node)) {
    const bool patches = node.opcode() == Opcode::Convolution && slot == 0;
    return patches ? static_cast<double>(termsOf(graph, node)) / static_cast<double>(matrixSizes(graph, node).right)
                   : share;
  }
  switch (node.opcode()) {
    case Opcode::Concatenate:
    case Opcode::Pad:
    case Opcode::Topk:
    case Opcode::Scatter:
      return share;
    default:
      return static_cast<double>(termsOf(graph, node));
  }
}

// Such a scatter takes one element at a time, and so would whatever is computed for it on the spot.
bool scattersOneByOne(const FusedGraph& graph, const Node& node) {
  if (node.opcode() != Opcode::Scatter) return false;
  std::int64_t window = 1;
  for (const std::int64_t d : node.instruction->attributes.ints(Attr::UpdateWindowDims))
    window *= graph[node.operands.back()].shape->dims[d];
  return window < 8;
}

double ownCost(const FusedGraph& graph, const Node& node) {
  if (node.instruction == nullptr) return 1;
  const auto terms = static_cast<double>(termsOf(graph, node));
  const auto leaves = static_cast<double>(node.leaves);
  switch (node.opcode()) {
    case Opcode::Reduce:
    case Opcode::ReduceWindow:
      return terms * leaves * leaves;
    case Opcode::Dot:
    case Opcode::Convolution:
      return isMatrixProduct(graph, node) ? terms / kProductsPerOperation : terms;
    case Opcode::Transpose: {
      // Worth holding under a convolution, which reads each element for every tap.
      const Dims from = memoryOrder(*graph[node.operands[0]].shape);
      const Dims to = memoryOrder(*node.shape);
      return to.empty() || node.instruction->attributes.dimensions()[to.front()] == from.front() ? 0 : 8;
    }
    case Opcode::Fft:
      return 24 + 8 * std::log2(static_cast<double>(node.shape->dims.back()));
    case Opcode::Sort: {
      const auto length = static_cast<double>(node.shape->dims[node.instruction->attributes.dimensions()[0]]);
      return 400 + 4 * (leaves + 2) * std::pow(std::log2(2 + length), 2);
    }
    // These run one element at a time, so each step costs what a whole vector would.
    case Opcode::Topk:
      return 1000 + 60 * readsOf(graph, node, 0);
    case Opcode::Scatter:
      return (scattersInPlace(graph, node) ? 0 : 2) +
             (scattersOneByOne(graph, node) ? 80 : 8) * readsOf(graph, node, node.operands.size() - 1);
    case Opcode::SelectAndScatter:
      return 32;
    default:
      return elementCost(*node.instruction);
  }
}

// Reductions over the same elements share their loops, and so do results of one size.
std::uint64_t keyOfLoops(const FusedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.opcode() != Opcode::Reduce) return mix(1, static_cast<std::uint64_t>(id));
  return mix(mix(mix(2, node.height), node.shape->elementCount()), termsOf(graph, node));
}

void passOn(const FusedGraph& graph, NodeId id, const Contexts& from, std::vector<Contexts>& contexts) {
  const Node& node = graph[id];
  const bool sameIndex = hasTrait(node.opcode(), kElementwise) || node.opcode() == Opcode::Reshape ||
                         node.opcode() == Opcode::Bitcast || node.opcode() == Opcode::Reduce;
  for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
    const double reads = readsOf(graph, node, slot);
    for (const Context& context : from) {
      const std::uint64_t key = sameIndex ? context.key
                                          : mix(mix(context.key, static_cast<std::uint64_t>(id)),
                                                node.opcode() == Opcode::Concatenate ? 0 : slot);
      enter(contexts[indexOf(graph.sibling(node.operands[slot], 0))], {key, context.evaluations * reads});
    }
  }
}

}  // namespace

double elementCost(const Instruction& instruction) {
  constexpr double kLibraryCall = 300;
  const ElementType type = instruction.shape.type;
  const double rounding = !isFloat(type) || bitWidth(type) > 16 ? 0 : bitWidth(type) == 16 ? 4 : 24;
  const bool isDouble = type == ElementType::F64;
  // A vector holds half as many doubles, and their polynomials are longer.
  const auto function = [&](double ofFloats) { return isDouble ? 3 * ofFloats : ofFloats + rounding; };
  switch (instruction.opcode) {
    case Opcode::Constant:
      return 0;
    case Opcode::Iota:
      return 1;
    case Opcode::Gather:
      // Unless it takes whole vectors, each element is a load of its own.
      return product(instruction.attributes.ints(Attr::SliceSizes)) < 8 ? 20 : 4;
    case Opcode::Divide:
    case Opcode::Sqrt:
      return isFloat(type) ? 8 + rounding : 30;
    case Opcode::Remainder:
      return isFloat(type) ? function(24) : 30;
    case Opcode::Exponential:
    case Opcode::ExponentialMinusOne:
    case Opcode::Rsqrt:
    case Opcode::Tanh:
      return function(18);
    case Opcode::Log:
    case Opcode::LogPlusOne:
    case Opcode::Logistic:
      return function(28);
    case Opcode::Sine:
    case Opcode::Cosine:
    case Opcode::Tan:
    case Opcode::Atan2:
    case Opcode::Power:
    case Opcode::Cbrt:
      return function(40);
    case Opcode::Erf:
      return function(isDouble ? 36 : 18);
    default:
      if (hasTrait(instruction.opcode, kTranscendental)) return kLibraryCall;
      return hasTrait(instruction.opcode, kElementwise) && instruction.opcode != Opcode::Copy
                 ? (isDouble ? 2 : 1 + rounding)
                 : 0;
  }
}

std::vector<NodeCost> costNodes(const FusedGraph& graph, absl::Span<const NodeId> results) {
  std::vector<NodeCost> costs(graph.size());
  // Summing over operands counts a shared one twice, so the total so far is a bound on plain nodes.
  double total = 0;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Node& node = graph[static_cast<NodeId>(i)];
    if (node.leaf > 0) continue;
    NodeCost& cost = costs[i];
    cost.held = mustBeHeld(graph, node);
    cost.upstream = cost.own = ownCost(graph, node);
    double mostReads = 1;
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      const NodeCost& operand = costs[indexOf(graph.sibling(node.operands[slot], 0))];
      const double reads = readsOf(graph, node, slot);
      cost.upstream += reads * (operand.held ? 1 : operand.upstream);
      mostReads = std::max(mostReads, reads);
    }
    cost.upstream = std::min(cost.upstream, cost.own + mostReads * total);
    total = cost.held ? total + 1 : std::max(total + cost.own, cost.upstream);
  }

  std::vector<Contexts> contexts(graph.size());
  for (const NodeId result : results) {
    const std::int64_t elements = graph[result].shape->elementCount();
    enter(contexts[indexOf(graph.sibling(result, 0))], {mix(0, elements), static_cast<double>(elements)});
  }
  for (std::size_t i = graph.size(); i-- > 0;) {
    const auto id = static_cast<NodeId>(i);
    const auto elements = static_cast<double>(graph[id].shape->elementCount());
    NodeCost& cost = costs[i];
    for (const Context& context : contexts[i]) cost.evaluations += context.evaluations;
    if (cost.evaluations == 0 || elements == 0) {
      cost = {};
      continue;
    }
    const bool computes = graph[id].instruction != nullptr && cost.own > 0 && elements > 1;
    const double saved = (cost.evaluations - elements) * cost.upstream;
    cost.held =
        cost.held || (computes && saved > kHoldCost * (cost.evaluations + elements) && cost.upstream > 3 * kHoldCost);
    if (cost.held) {
      cost.evaluations = elements;
      contexts[i] = {{keyOfLoops(graph, id), elements}};
    }
    for (std::size_t slot = graph[id].leaves; scattersOneByOne(graph, graph[id]) && slot < graph[id].operands.size();
         ++slot) {
      const NodeId operand = graph.sibling(graph[id].operands[slot], 0);
      NodeCost& fed = costs[indexOf(operand)];
      fed.held =
          fed.held || (fed.upstream > 3 * kHoldCost && graph[operand].shape->elementCount() >= kFewestHeldUpdates);
    }
    passOn(graph, id, contexts[i], contexts);
    contexts[i].clear();
  }
  return costs;
}

bool scattersInPlace(const FusedGraph& graph, const Node& node) {
  return node.opcode() == Opcode::Scatter && graph[node.operands[0]].instruction == nullptr;
}

std::int64_t termsOf(const FusedGraph& graph, const Node& node) {
  std::int64_t terms = 1;
  switch (node.opcode()) {
    case Opcode::Reduce:
    case Opcode::Dot:
      for (const std::int64_t d : node.instruction->attributes.ints(
               node.opcode() == Opcode::Dot ? Attr::LhsContractingDims : Attr::Dimensions)) {
        terms *= graph[node.operands[0]].shape->dims[d];
      }
      break;
    case Opcode::Convolution:
      terms = graph[node.operands[1]].shape->dims[node.instruction->attributes.dimLabels().kernelInputFeature];
      [[fallthrough]];
    case Opcode::ReduceWindow:
      for (const WindowDim& along : node.instruction->attributes.window()) terms *= along.size;
      break;
    default:
      break;
  }
  return terms;
}

MatrixSizes matrixSizes(const FusedGraph& graph, const Node& product) {
  MatrixSizes sizes{.depth = termsOf(graph, product)};
  for (std::int64_t d = 0; d < product.shape->rank(); ++d) {
    const Side side = sideOf(graph, product, d);
    (side == Side::Both ? sizes.batches : side == Side::Left ? sizes.left : sizes.right) *= product.shape->dims[d];
  }
  return sizes;
}

bool isMatrixProduct(const FusedGraph& graph, const Node& node) {
  if (node.opcode() != Opcode::Dot && node.opcode() != Opcode::Convolution) return false;
  const auto hasIntegers = [&](NodeId operand) { return isInteger(graph[operand].shape->type); };
  if (!isFloat(node.shape->type) &&
      (bitWidth(node.shape->type) != 32 || !std::ranges::all_of(node.operands, hasIntegers)))
    return false;
  if (node.instruction->attributes.hasGroups()) return false;
  const MatrixSizes sizes = matrixSizes(graph, node);
  // As a reduction, a dot would go through its large operand once for each of the few rows of the other.
  const bool isLong = node.opcode() == Opcode::Dot && std::min(std::max(sizes.left, sizes.right), sizes.depth) >= 32;
  return sizes.batches > 0 && std::min({sizes.left, sizes.right, sizes.depth}) >= (isLong ? 2 : 4) &&
         static_cast<double>(sizes.left * sizes.right) * static_cast<double>(sizes.depth) >
             (sizes.depth >= 16 ? 1024 : 4096);
}

bool reducesInAnyOrder(const FusedGraph& graph, const Node& node) {
  if (node.opcode() != Opcode::Reduce) return false;
  const Module& module = graph.module();
  const Computation& reducer = module[node.instruction->attributes.computation(Attr::ToApply)];
  const Instruction& root = module[reducer.root];
  return node.leaves > 1 || (hasTrait(root.opcode, kCommutative) && root.opcode != Opcode::Mulhi &&
                             std::ranges::is_permutation(root.operands, reducer.parameters));
}

}  // namespace fusescope::ir
