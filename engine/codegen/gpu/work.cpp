#include "engine/codegen/gpu/work.h"

#include <algorithm>
#include <bit>

#include <absl/algorithm/container.h>

#include "engine/codegen/ir/element_emitter.h"
#include "engine/kernel/cost/node_costs.h"
#include "engine/kernel/plain_folds.h"
#include "engine/kernel/schedule/gpu_patterns.h"

namespace fusescope::gpu {
namespace {

constexpr std::int64_t kScratchAlignment = 256;
// XLA transposes a reduce whose dimensions lie apart. Here threads share it as it is, from this many terms on.
constexpr std::int64_t kFewestScatteredTerms = 128;
// A longer loop is worth a pass over memory, to run it only once for each element.
constexpr std::int64_t kMostRepeatedTerms = 32;
// With fewer rows, columns or terms, most of a tile would be empty.
constexpr std::int64_t kLeastTiledSide = 8;

Fold describeFold(const ir::FusedGraph& graph, NodeId node) {
  const Shape& input = *graph[graph[node].operands[0]].shape;
  Fold fold{.node = node};
  for (const std::int64_t d : majorToMinor(input)) {
    const bool reduced = absl::c_linear_search(graph[node].instruction->attributes.dimensions(), d);
    (reduced ? fold.reduced : fold.kept).push_back(d);
    (reduced ? fold.terms : fold.results) *= input.dims[d];
    if (input.dims[d] != 1) fold.alongRows = reduced;
  }
  return fold;
}

bool isWorthTiles(const ir::FusedGraph& graph, const ir::Node& node) {
  const auto shape = productShape(graph, node);
  return shape && std::min({product(node.shape->dims, shape->rows), product(node.shape->dims, shape->columns),
                            product(shape->depth)}) >= kLeastTiledSide;
}

Role roleFor(const ir::FusedGraph& graph, const ir::Node& node, bool repeated) {
  if (!ir::hasOwnLoops(node.opcode()) || node.shape->elementCount() == 0) return Role::Inline;
  switch (node.opcode()) {
    case Opcode::Scatter:
      return Role::Scatter;
    case Opcode::SelectAndScatter:
      return Role::SelectAndScatter;
    case Opcode::Sort:
    case Opcode::Topk:
      return Role::Sort;
    default:
      break;
  }
  const std::int64_t terms = ir::termsOf(graph, node);
  if (node.opcode() == Opcode::Reduce) {
    const bool unnested = unnestedReduction(graph.module(), *node.instruction, RuleRevision::Today).has_value();
    if (terms >= (unnested ? 2 : kFewestScatteredTerms)) return Role::Fold;
  } else if (node.opcode() != Opcode::ReduceWindow && isWorthTiles(graph, node)) {
    return Role::Product;
  }
  return repeated && terms > kMostRepeatedTerms ? Role::Stored : Role::Inline;
}

bool rereadsOperand(const ir::Node& user, const ir::Node& operand) {
  const Opcode opcode = user.opcode();
  if (opcode == Opcode::Broadcast || opcode == Opcode::Gather) {
    return user.shape->elementCount() > operand.shape->elementCount();
  }
  return ir::hasOwnLoops(opcode) && opcode != Opcode::Reduce;
}

}  // namespace

std::vector<Role> assignRoles(const ir::FusedGraph& graph) {
  std::vector<Role> roles(graph.size());
  std::vector<bool> repeated(graph.size());
  for (std::size_t slot = graph.size(); slot-- > 0;) {
    const ir::Node& node = graph[static_cast<NodeId>(slot)];
    if (node.leaf > 0) {
      repeated[slot - 1] = repeated[slot - 1] || repeated[slot];
      continue;
    }
    std::fill_n(roles.begin() + static_cast<std::ptrdiff_t>(slot), node.leaves, roleFor(graph, node, repeated[slot]));
    const bool passesOn = repeated[slot] && roles[slot] == Role::Inline;
    for (const NodeId operand : node.operands) {
      if (passesOn || rereadsOperand(node, graph[operand])) repeated[indexOf(operand)] = true;
    }
  }
  return roles;
}

std::optional<ProductShape> productShape(const ir::FusedGraph& graph, const ir::Node& node) {
  const Attributes& attributes = node.instruction->attributes;
  const Shape& lhs = *graph[node.operands[0]].shape;
  ProductShape shape;
  if (node.opcode() == Opcode::Dot) {
    shape.depth = extentsOf(lhs, attributes.ints(Attr::LhsContractingDims));
    const std::int64_t batch = std::ssize(attributes.ints(Attr::LhsBatchDims));
    const std::int64_t firstColumn = lhs.rank() - std::ssize(shape.depth);
    for (const std::int64_t d : majorToMinor(*node.shape)) {
      (d < batch ? shape.batch : d < firstColumn ? shape.rows : shape.columns).push_back(d);
    }
    return shape;
  }
  if (attributes.hasGroups()) return std::nullopt;
  const DimLabels& labels = attributes.dimLabels();
  for (const std::int64_t d : majorToMinor(*node.shape)) {
    (d == labels.outputFeature ? shape.columns : shape.rows).push_back(d);
  }
  for (const WindowDim& along : attributes.window()) shape.depth.push_back(along.size);
  shape.depth.push_back(lhs.dims[labels.inputFeature]);
  return shape;
}

NodeId beneathBitcasts(const ir::FusedGraph& graph, NodeId node) {
  while (graph[node].opcode() == Opcode::Bitcast) node = graph[node].operands[0];
  return node;
}

Dims extentsOf(const Shape& shape, DimSpan dimensions) {
  Dims extents;
  for (const std::int64_t d : dimensions) extents.push_back(shape.dims[d]);
  return extents;
}

std::int64_t powerOfTwoAbove(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

std::int64_t powerOfTwoBelow(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

Work::Work(const ir::FusedGraph& graph, const std::vector<Role>& roles, const GpuSpec& gpu, std::int64_t sharedLimit)
    : graph_(&graph), roles_(&roles), gpu_(&gpu), sharedLimit_(sharedLimit) {}

Fold Work::foldOf(NodeId node) const {
  Fold fold = describeFold(*graph_, node);
  if (const auto found = partials_.find(node); found != partials_.end()) {
    fold.partials = found->second;
    fold.terms = fold.partials.front().elements / fold.results;
    fold.alongRows = fold.results == 1;
  }
  return fold;
}

std::vector<ElementType> Work::runningTypes(NodeId fold) const {
  const ir::Node& node = (*graph_)[fold];
  std::vector<ElementType> types(node.leaves);
  for (int leaf = 0; leaf < node.leaves; ++leaf)
    types[leaf] = runningType(graph_->module(), node.instruction->attributes.computation(Attr::ToApply), leaf);
  return types;
}

absl::Span<const NodeId> Work::inputsOf(NodeId node) const {
  const absl::Span<const NodeId> operands = (*graph_)[node].operands;
  if ((*graph_)[node].shape->elementCount() == 0) return {};
  return partials_.contains(graph_->sibling(node, 0)) ? operands.last(operands.size() / 2) : operands;
}

std::vector<bool> Work::needed(absl::Span<const NodeId> known) const {
  std::vector<bool> result(graph_->size());
  for (const Target& target : targets) result[indexOf(target.node)] = true;
  for (std::size_t slot = result.size(); slot-- > 0;) {
    const auto node = static_cast<NodeId>(slot);
    if (!result[slot] || stored.contains(node) || absl::c_linear_search(known, graph_->sibling(node, 0))) continue;
    for (const NodeId input : inputsOf(node)) result[indexOf(input)] = true;
  }
  return result;
}

std::vector<int> Work::rounds(absl::FunctionRef<int(NodeId, int)> admit) const {
  const std::vector<bool> wanted = needed({});
  std::vector<int> result(graph_->size());
  NodeId asked = NodeId::None;
  int answer = 0;
  for (std::size_t slot = 0; slot < result.size(); ++slot) {
    const auto node = static_cast<NodeId>(slot);
    if (!wanted[slot] || stored.contains(node)) continue;
    for (const NodeId input : inputsOf(node)) result[slot] = std::max(result[slot], result[indexOf(input)]);
    if (roleOf(node) == Role::Inline || result[slot] == kOutOfReach) continue;
    if (const NodeId hero = graph_->sibling(node, 0); std::exchange(asked, hero) != hero) {
      answer = admit(hero, result[slot]);
    }
    result[slot] = answer;
  }
  return result;
}

std::vector<Target> Work::settle(absl::Span<const Target> taken, absl::Span<const NodeId> heroes) {
  for (const Target& done : taken) {
    std::erase_if(targets, [&](const Target& target) { return target.place.buffer.leaf == done.place.buffer.leaf; });
    if ((*graph_)[done.node].height > 0) stored.try_emplace(done.node, done.place);
  }
  const std::vector<bool> wanted = needed(heroes);
  std::vector<Target> writes;
  for (const NodeId hero : heroes) {
    for (int leaf = 0; leaf < (*graph_)[hero].leaves; ++leaf) {
      const NodeId node = graph_->sibling(hero, leaf);
      if (!wanted[indexOf(node)] || stored.contains(node)) continue;
      if (const auto target = std::ranges::find(targets, node, &Target::node); target != targets.end()) {
        writes.push_back(*target);
        targets.erase(target);
      } else {
        writes.push_back({node, addScratch(*(*graph_)[node].shape)});
      }
      stored[node] = writes.back().place;
    }
  }
  return writes;
}

std::vector<ir::Buffer> Work::defer(NodeId fold, std::int64_t parts) {
  const ir::Node& node = (*graph_)[fold];
  std::vector<ir::Buffer> buffers;
  buffers.reserve(node.leaves);
  for (const ElementType type : runningTypes(fold))
    buffers.push_back(addScratch(type, parts * node.shape->elementCount()));
  return partials_[fold] = buffers;
}

ir::Buffer Work::addScratch(ElementType type, std::int64_t elements) {
  ir::Buffer buffer{
      .kind = ir::Buffer::Kind::SharedScratch, .type = type, .elements = elements, .offset = scratchBytes_};
  scratchBytes_ += ceilDiv(buffer.bytes(), kScratchAlignment) * kScratchAlignment;
  return buffer;
}

}  // namespace fusescope::gpu
