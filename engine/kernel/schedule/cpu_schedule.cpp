#include "engine/kernel/schedule/cpu_schedule.h"

#include <algorithm>
#include <ranges>

#include <absl/algorithm/container.h>

#include "engine/analysis/sharing.h"
#include "engine/kernel/schedule/cpu_tiles.h"
#include "engine/kernel/schedule/stage_work.h"

namespace fusescope::ir {
namespace {

using Kind = CpuStep::Kind;

constexpr std::int64_t kWidestHalo = 32;
constexpr std::int64_t kNarrowestScatter = 64;
constexpr std::int64_t kFewestElementsToBlock = 16384;

bool scatters(const Node& node) {
  return node.opcode() == Opcode::Scatter || node.opcode() == Opcode::SelectAndScatter;
}

// As on a staggered grid. The shorter can be walked in the tiles of the longer.
bool isNearly(std::int64_t shorter, std::int64_t longer) {
  return shorter <= longer && longer - shorter <= std::min(kWidestHalo, longer / 8);
}

// Whether a reduce is best done as partial results that a second step combines: it has too few results to go round,
// or it runs down the columns of an array too large to read in that order.
bool reducesInTwoSteps(const FusedGraph& graph, const Node& node, double magnification) {
  constexpr double kCachedBytes = 256 * 1024;
  constexpr double kFewestTerms = 256;
  constexpr std::int64_t kFewResults = 16;
  constexpr std::int64_t kWidestStrip = 64;
  if (!reducesInAnyOrder(graph, node)) return false;
  const Shape& input = *graph[node.operands[0]].shape;
  const double bytes = magnification * static_cast<double>(input.byteSize());
  if (bytes < kCachedBytes || magnification * static_cast<double>(termsOf(graph, node)) < kFewestTerms) return false;
  std::int64_t keptWidth = 1;
  for (const std::int64_t d : input.minorToMajor) {
    if (input.dims[d] > 1 && absl::c_linear_search(node.instruction->attributes.dimensions(), d)) break;
    keptWidth *= input.dims[d];
  }
  const std::int64_t slabs = node.shape->elementCount() / keptWidth;
  return slabs < kFewResults || (keptWidth > kWidestStrip && bytes / static_cast<double>(slabs) > 2 * kCachedBytes);
}

// Two tasks must never reach one element, whatever the indices hold.
bool mayCutUpdates(const FusedGraph& graph, const Node& node, std::int64_t dimension) {
  const Attributes& attributes = node.instruction->attributes;
  if (node.opcode() == Opcode::SelectAndScatter) {
    const WindowDim& window = attributes.window()[dimension];
    return (window.size - 1) * window.windowDilation < window.stride;
  }
  const DimSpan windowDims = attributes.ints(Attr::UpdateWindowDims);
  const Shape& updates = *graph[node.operands.back()].shape;
  if (const auto* place = std::ranges::find(windowDims, dimension); place != windowDims.end()) {
    const Dims targets = otherDimensions(node.shape->rank(), attributes.ints(Attr::InsertedWindowDims),
                                         attributes.ints(Attr::InputBatchingDims));
    const Dims windows = otherDimensions(updates.rank(), windowDims);
    return std::ranges::all_of(windows, [&](std::int64_t d) { return updates.dims[d] == 1; }) ||
           !absl::c_linear_search(attributes.ints(Attr::ScatterDimsToOperandDims), targets[place - windowDims.begin()]);
  }
  const Dims inIndices =
      otherDimensions(graph[node.operands[node.leaves]].shape->rank(), {attributes.integer(Attr::IndexVectorDim)});
  const auto before = std::ranges::count_if(windowDims, [&](std::int64_t d) { return d < dimension; });
  return absl::c_linear_search(attributes.ints(Attr::ScatterIndicesBatchingDims), inIndices[dimension - before]);
}

// By node: whether a stencil reads it, or something that is computed from it on the spot.
std::vector<bool> findStencilInputs(const FusedGraph& graph, const std::vector<NodeCost>& costs) {
  std::vector<bool> found(graph.size());
  for (std::size_t i = graph.size(); i-- > 0;) {
    const Node& node = graph[static_cast<NodeId>(i)];
    const bool shifts = node.opcode() == Opcode::Slice && costs[i].evaluations > 0 &&
                        std::ranges::equal(node.shape->dims, graph[node.operands[0]].shape->dims, isNearly);
    if (!shifts && (!found[i] || costs[i].held)) continue;
    for (const NodeId operand : node.operands) found[indexOf(operand)] = true;
  }
  return found;
}

// Forms the stages from the last to the first. Each starts from one step and takes in, going from users to operands,
// every other that can share its tiles.
class Scheduler {
 public:
  Scheduler(const FusedGraph& graph, CpuSchedule& schedule)
      : graph_(graph), schedule_(schedule), states_(graph.size()) {
    NodeIds results;
    for (const Home& home : schedule.homes) {
      const Node& node = graph[home.node];
      // Of an array that is updated in place, only the update is computed.
      const bool updates = home.inPlace && node.opcode() == Opcode::DynamicUpdateSlice;
      for (const NodeId id :
           updates ? absl::MakeConstSpan(node.operands).subspan(1) : absl::MakeConstSpan(&home.node, 1))
        results.push_back(id);
    }
    schedule.costs = costNodes(graph, results);
    for (std::size_t i = 0; i < graph.size(); ++i) {
      const Node& node = graph[static_cast<NodeId>(i)];
      states_[i].pending = schedule.costs[i].held;
      for (const NodeId operand : node.operands) states_[i].phase = std::max(states_[i].phase, phaseAfter(operand));
    }
    const std::vector<bool> stencilInputs = findStencilInputs(graph, schedule.costs);
    for (int output = 0; output < std::ssize(schedule.homes); ++output) {
      Home& home = schedule.homes[output];
      home.copied = stencilInputs[indexOf(home.node)] && hasTrait(graph[home.node].opcode(), kElementwise);
      const bool updates = home.inPlace && graph[home.node].opcode() == Opcode::DynamicUpdateSlice;
      const CpuStep step{
          .kind = Kind::Write, .node = updates ? graph[home.node].operands[1] : home.node, .output = output};
      const bool isHeldThere = costOf(home.node).held && schedule.outputOf(home.node) == output;
      if (!isHeldThere && graph[step.node].shape->elementCount() > 0) writes_.push_back(step);
    }
  }

  void run() {
    while (std::optional<CpuStep> leader = nextLeader()) {
      open(*leader);
      gather();
      close();
      schedule_.stages.push_back(std::move(stage_));
    }
    std::ranges::reverse(schedule_.stages);
  }

 private:
  struct State {
    bool pending = false;    // Held, and in no stage yet.
    bool readLater = false;  // By a stage that is already formed.
    int phase = 0;           // The most two-step reductions that must end before it can start.
    // For the stage being formed:
    bool readHere = false, readElsewhere = false, joined = false;
    Digits needed, proposed;
    std::uint64_t alongMemory = 0;  // A bit for each axis along which some reader finds its elements side by side.
  };

  State& stateOf(NodeId id) { return states_[indexOf(graph_.sibling(id, 0))]; }
  const NodeCost& costOf(NodeId id) const { return schedule_.costs[indexOf(graph_.sibling(id, 0))]; }
  bool takesTwoSteps(NodeId id) const { return reducesInTwoSteps(graph_, graph_[id], schedule_.magnification); }
  int phaseAfter(NodeId id) { return stateOf(id).phase + (takesTwoSteps(id) ? 1 : 0); }
  int phaseOf(const CpuStep& step) {
    return step.kind == Kind::Write ? phaseAfter(step.node) : stateOf(step.node).phase;
  }
  auto backwards() const {
    return std::views::iota(0, static_cast<int>(graph_.size())) | std::views::reverse |
           std::views::transform([](int i) { return static_cast<NodeId>(i); });
  }

  // Besides its node, an update in place reads its start indices.
  absl::Span<const NodeId> startsOf(const CpuStep& write) const {
    const Home& home = schedule_.homes[write.output];
    return home.node == write.node ? absl::Span<const NodeId>()
                                   : absl::MakeConstSpan(graph_[home.node].operands).subspan(2);
  }

  void markElsewhere(absl::Span<const NodeId> nodes) {
    for (const NodeId id : nodes) stateOf(id).readElsewhere = true;
  }

  void markHere(NodeId id, const Digits& digits) {
    State& state = stateOf(id);
    if (!std::exchange(state.readHere, true)) std::tie(state.needed, state.alongMemory) = std::pair(digits, 0);
    const Shape& shape = *graph_[id].shape;
    const bool isLarge = shape.elementCount() >= kFewestElementsToBlock;
    for (std::size_t a = 0; a < digits.size(); ++a) {
      state.needed[a] = meet(state.needed[a], digits[a]);
      if (isLarge && layoutStride(shape, digits[a]) == 1) state.alongMemory |= std::uint64_t{1} << a;
    }
  }

  void markOperandsHere(NodeId id, const Digits& digits) {
    const Node& node = graph_[id];
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot)
      markHere(node.operands[slot], toOperand(graph_, node, slot, digits));
  }

  CpuStep stepFor(NodeId id) {
    const Node& node = graph_[id];
    bool whole = stateOf(id).readLater;
    for (int leaf = 0; leaf < node.leaves; ++leaf) whole = whole || schedule_.outputOf(graph_.sibling(id, leaf)) >= 0;
    if (scatters(node)) return {.kind = Kind::Scatter, .node = id, .whole = true};
    return {.kind = takesTwoSteps(id) ? Kind::Accumulate : Kind::Hold, .node = id, .whole = whole};
  }

  double operationsOf(const CpuStep& step) const {
    const NodeCost& cost = costOf(step.node);
    const auto elements = static_cast<double>(graph_[step.node].shape->elementCount());
    const bool folds = step.kind != Kind::Write && graph_[step.node].opcode() == Opcode::Reduce;
    const bool stays = (step.kind == Kind::Hold && !step.whole) || scattersInPlace(graph_, graph_[step.node]);
    const double moved = folds ? static_cast<double>(termsOf(graph_, graph_[step.node])) / 2 : stays ? 0 : 1;
    return schedule_.magnification * elements *
           ((step.kind == Kind::Write && cost.held ? 1 : cost.upstream) + kMoveCost * moved);
  }

  // Of the steps that no unplaced step reads: the one that must come last, and then the smallest, since what little
  // follows a large step should not keep it from joining others.
  std::optional<CpuStep> nextLeader() {
    for (State& state : states_) state.readHere = state.readElsewhere = state.joined = false;
    std::vector<CpuStep> ready = writes_;
    for (const CpuStep& write : writes_) {
      markElsewhere({write.node});
      markElsewhere(startsOf(write));
    }
    for (const NodeId id : backwards()) {
      State& state = states_[indexOf(id)];
      if (state.pending && !state.readElsewhere) ready.push_back(stepFor(id));
      if (state.pending || (state.readElsewhere && !costOf(id).held)) markElsewhere(graph_[id].operands);
      state.readElsewhere = false;
    }
    if (ready.empty()) return std::nullopt;
    const CpuStep* leader = &*std::ranges::min_element(ready, {}, [&](const CpuStep& step) {
      return std::tuple(!isPartitioned(step), -phaseOf(step), spaceOf(graph_, step).elementCount());
    });
    for (const CpuStep& step : ready) {
      if (!isPartitioned(*leader) && phaseOf(step) == phaseOf(*leader) && overhangs(step, *leader)) leader = &step;
    }
    return *leader;
  }

  // Both are outputs of nearly one shape, and the first is the longer where they first differ.
  bool overhangs(const CpuStep& first, const CpuStep& second) const {
    const Dims& firsts = spaceOf(graph_, first).dims;
    const Dims& seconds = spaceOf(graph_, second).dims;
    return first.kind == Kind::Write && second.kind == Kind::Write && firsts > seconds &&
           std::ranges::equal(firsts, seconds, [](auto a, auto b) { return isNearly(std::min(a, b), std::max(a, b)); });
  }

  bool isPartitioned(const CpuStep& step) const {
    if (!schedule_.partition || (step.kind != Kind::Write && step.kind != Kind::Hold)) return false;
    const Home& first = schedule_.homes.front();
    return step.node == first.node && step.output <= 0 && first.shape->dims == schedule_.partition->dims;
  }

  // An axis of a sort or a transform must not cross its rows, and one of a product must keep to one side.
  bool suits(const CpuStep& step, const Digit& digit) const {
    const Node& node = graph_[step.node];
    if (digit.lost() || step.kind == Kind::Write) return !digit.lost();
    const Dims covered = dimensionsOf(spaceOf(graph_, step).dims, digit);
    const auto all = [&](auto test) { return std::ranges::all_of(covered, test); };
    if (step.kind == Kind::Scatter) return all([&](std::int64_t d) { return mayCutUpdates(graph_, node, d); });
    if (step.kind == Kind::Accumulate) {
      const auto reduced = [&](std::int64_t d) {
        return absl::c_linear_search(node.instruction->attributes.dimensions(), d);
      };
      return all(reduced) || !toResult(graph_, node, 0, {digit}).front().lost();
    }
    if (node.opcode() == Opcode::Sort || node.opcode() == Opcode::Topk || node.opcode() == Opcode::Fft)
      return !toOperand(graph_, node, 0, {digit}).front().lost();
    return !isMatrixProduct(graph_, node) ||
           all([&](std::int64_t d) { return sideOf(graph_, node, d) == sideOf(graph_, node, covered.front()); });
  }

  void open(CpuStep& leader) {
    const Shape& space = leader.kind == Kind::Write && startsOf(leader).empty() ? *schedule_.homes[leader.output].shape
                                                                                : spaceOf(graph_, leader);
    partitioned_ = isPartitioned(leader);
    stage_ = {.split = {.dims = space.dims}};
    for (const std::int64_t d : majorToMinor(space)) {
      if (space.dims[d] < 2 || space.elementCount() == 0 || !suits(leader, digitOf(space.dims, d))) continue;
      stage_.axes.push_back({.dimension = d, .extent = space.dims[d]});
      leader.digits.push_back(digitOf(space.dims, d));
    }
    crossed_.assign(stage_.axes.size(), false);
    phase_ = phaseOf(leader);
    enter(leader);
    propose(leader);
  }

  // Guesses where the axes lie in nodes that the leader does not read, so that siblings can be tried.
  void propose(const CpuStep& leader) {
    for (State& state : states_) state.proposed.assign(stage_.axes.size(), Digit{});
    const auto offer = [&](NodeId id, const Digits& digits) {
      Digits& known = stateOf(id).proposed;
      for (std::size_t a = 0; a < digits.size(); ++a) {
        const auto clashes = [&](const Digit& other) { return other.overlaps(digits[a]); };
        if (known[a].lost() && std::ranges::none_of(known, clashes)) known[a] = {digits[a].stride, digits[a].extent};
      }
    };
    if (leader.kind == Kind::Scatter || (writes_.empty() && std::ranges::none_of(states_, &State::pending))) return;
    offer(leader.kind == Kind::Accumulate ? graph_[leader.node].operands[0] : leader.node, leader.digits);
    for (int round = 0; round < 2; ++round) {
      for (const NodeId id : backwards()) {
        const Node& node = graph_[id];
        for (std::size_t slot = 0; slot < node.operands.size(); ++slot)
          offer(node.operands[slot], toOperand(graph_, node, slot, stateOf(id).proposed));
      }
      for (const NodeId id : std::views::reverse(backwards())) {
        const Node& node = graph_[id];
        for (std::size_t slot = 0; slot < node.operands.size(); ++slot)
          offer(id, toResult(graph_, node, slot, stateOf(node.operands[slot]).proposed));
      }
    }
  }

  void enter(const CpuStep& step) {
    stage_.steps.push_back(step);
    stage_.operations += operationsOf(step);
    const Node& node = graph_[step.node];
    const Digits none(stage_.axes.size());
    if (step.kind == Kind::Write) {
      markHere(step.node, step.digits);
      for (const NodeId start : startsOf(step)) markHere(start, none);
      std::erase_if(writes_, [&](const CpuStep& write) { return write.output == step.output; });
      return;
    }
    stateOf(step.node).pending = false;
    stateOf(step.node).joined = true;
    if (step.kind == Kind::Hold) {
      markOperandsHere(step.node, step.digits);
      return;
    }
    for (int slot = 0; slot < std::ssize(node.operands); ++slot) {
      markHere(node.operands[slot], step.kind == Kind::Accumulate && slot < node.leaves ? step.digits : none);
    }
  }

  // Drops the axes that the step lacks, if the stage is still sound without them.
  bool tryJoining(CpuStep step, Digits digits) {
    if (step.kind == Kind::Scatter || stage_.steps.front().kind == Kind::Scatter) return false;
    CpuStage trial = stage_;
    for (std::size_t a = 0; a < digits.size(); ++a) {
      CpuAxis& axis = trial.axes[a];
      const bool exact =
          !digits[a].shifted() &&
          (digits[a].extent == axis.extent || (step.kind == Kind::Write && isNearly(digits[a].extent, axis.extent)));
      const bool mayOverlap = step.kind == Kind::Hold && !step.whole &&
                              digits[a].high - digits[a].low <= std::min(kWidestHalo, axis.extent / 8);
      const auto nests = [&](const Digit& other) {
        return other.lost() || other.stride % digits[a].top() == 0 || (digits[a].stride % other.top() == 0);
      };
      const bool apart = !digits[a].lost() && std::all_of(digits.begin(), digits.begin() + a, nests);
      if (!axis.dropped && apart && (exact || mayOverlap) && suits(step, digits[a])) continue;
      if (partitioned_ && schedule_.partition->cutOf(axis.dimension) != nullptr) return false;
      axis.dropped = true;
      digits[a] = {};
    }
    step.digits = std::move(digits);
    trial.steps.push_back(step);
    trial.operations += operationsOf(step);
    // Steps that would leave many cores idle seldom suit each other, however few there are.
    if (!chooseTiles(graph_, trial, crossed_, schedule_.magnification, kDefaultCpuCount)) return false;
    stage_.axes = std::move(trial.axes);
    enter(step);
    return true;
  }

  // Such a write would get the same tiles and tasks in a stage of its own, so it joins with no trial.
  bool isLikeLeader(const CpuStep& step) const {
    const CpuStep& leader = stage_.steps.front();
    const Shape& shape = *graph_[step.node].shape;
    const Shape& leaders = *graph_[leader.node].shape;
    return step.kind == Kind::Write && leader.kind == Kind::Write && shape.dims == leaders.dims &&
           shape.minorToMajor == leaders.minorToMajor && stage_.split.dims == shape.dims &&
           std::ranges::none_of(stage_.axes, &CpuAxis::dropped);
  }

  // For a step that nothing in the stage reads.
  bool trySibling(CpuStep step) {
    if (phaseOf(step) != phase_) return false;
    const Node& node = graph_[step.node];
    const CpuStep& leader = stage_.steps.front();
    const auto digitsIn = [&](NodeId id) {
      return graph_[id].shape->dims == spaceOf(graph_, leader).dims ? leader.digits : stateOf(id).proposed;
    };
    if (isLikeLeader(step)) {
      step.digits = leader.digits;
      enter(step);
      return true;
    }
    if (step.kind == Kind::Write || node.opcode() != Opcode::Reduce) return tryJoining(step, digitsIn(step.node));
    const Digits inInput = digitsIn(node.operands[0]);
    if (step.kind == Kind::Hold && tryJoining(step, toResult(graph_, node, 0, inInput))) return true;
    step.kind = Kind::Accumulate;
    return reducesInAnyOrder(graph_, node) && tryJoining(step, inInput);
  }

  void gather() {
    for (const CpuStep& write : std::vector(writes_)) {
      if (trySibling(write)) continue;
      markElsewhere({write.node});
      markElsewhere(startsOf(write));
    }
    for (const NodeId id : backwards()) {
      State& state = states_[indexOf(id)];
      const Node& node = graph_[id];
      if (!schedule_.costs[indexOf(id)].held) {
        if (state.readHere && node.instruction != nullptr) markOperandsHere(id, state.needed);
        if (state.readElsewhere) markElsewhere(node.operands);
        continue;
      }
      if (!state.pending) continue;
      const CpuStep step = stepFor(id);
      if (!state.readElsewhere &&
          (state.readHere ? step.kind == Kind::Hold && tryJoining(step, state.needed) : trySibling(step)))
        continue;
      state.readLater = state.readLater || state.readHere;
      markElsewhere(node.operands);
    }
  }

  void findCrossedAxes() {
    for (std::size_t i = 0; i < states_.size(); ++i) {
      const Node& node = graph_[static_cast<NodeId>(i)];
      const bool inMemory = node.instruction == nullptr || states_[i].pending;
      if (!states_[i].readHere || 4 * node.shape->elementCount() < product(stage_.split.dims)) continue;
      for (std::size_t a = 0; a < crossed_.size(); ++a) {
        // An axis is lost on the way to memory where an array meets its own transpose.
        if (inMemory || states_[i].needed[a].lost())
          crossed_[a] = crossed_[a] || (states_[i].alongMemory >> a & 1U) != 0;
      }
    }
  }

  void splitIntoTasks() {
    const Dims dims = stage_.split.dims;
    Dims counts(dims.size(), 1);
    Dims units = counts;
    Dims order;
    for (const CpuAxis& axis : stage_.axes) {
      std::int64_t& unit = units[axis.dimension];
      if (stage_.tiled || axis.dropped) unit = axis.tile;
      // Each task of a scatter goes through all the windows, so it should take more than a sliver of each.
      if (stage_.steps.front().kind == Kind::Scatter && axis.dimension + 1 == std::ssize(dims) && dims.size() > 1)
        unit = kNarrowestScatter;
      counts[axis.dimension] = (axis.extent + unit - 1) / unit;
      if (counts[axis.dimension] > 1) order.push_back(axis.dimension);
    }
    const std::int64_t cap = std::min(schedule_.cores, mostTasks(graph_, stage_));
    TaskSplit& split = stage_.split = splitDimensions(counts, order, stage_.operations, cap,
                                                      !order.empty() && units[order.back()] == 1 && !stage_.tiled);
    if (cap < schedule_.cores && split.limit == TaskSplit::Limit::Cores) split.limit = TaskSplit::Limit::Shape;
    split.dims = dims;
    split.cap = schedule_.cores;
    for (DimensionCut& cut : split.cuts) cut.length *= units[cut.dimension];
    const CpuStep& leader = stage_.steps.front();
    if (leader.kind == Kind::Accumulate) split.space = TaskSplit::Space::ReductionInput;
    if (leader.kind == Kind::Scatter || (leader.kind == Kind::Write && !startsOf(leader).empty()))
      split.space = TaskSplit::Space::Update;
    const auto isAxis = [&](const DimensionCut& cut) {
      return absl::c_any_of(stage_.axes, [&](const CpuAxis& axis) { return axis.dimension == cut.dimension; });
    };
    if (partitioned_ && std::ranges::all_of(schedule_.partition->cuts, isAxis)) {
      split = *schedule_.partition;
      split.cost = stage_.operations;
    }
  }

  // Leaves only the axes that are cut or tiled.
  void keepRealAxes() {
    std::vector<std::size_t> kept;
    for (std::size_t a = 0; a < stage_.axes.size(); ++a) {
      CpuAxis& axis = stage_.axes[a];
      if (!stage_.tiled) axis.tile = axis.extent;
      if (!axis.dropped && (axis.tile < axis.extent || stage_.split.cutOf(axis.dimension) != nullptr))
        kept.push_back(a);
    }
    select(kept);
    for (CpuStep& step : stage_.steps) {
      if (step.kind != Kind::Accumulate) continue;
      step.whole = true;
      if (Digits digits = toResult(graph_, graph_[step.node], 0, step.digits);
          std::ranges::none_of(digits, &Digit::lost)) {
        step.kind = Kind::Hold;
        step.digits = std::move(digits);
      }
    }
  }

  void select(const std::vector<std::size_t>& axes) {
    const auto pick = [&](auto& items) {
      const auto old = std::exchange(items, {});
      for (const std::size_t a : axes) items.push_back(old[a]);
    };
    pick(stage_.axes);
    for (CpuStep& step : stage_.steps) pick(step.digits);
  }

  // So that a product's packed operand serves many tiles in a row.
  void putBatchesFirst() {
    std::vector<std::size_t> order(stage_.axes.size());
    absl::c_iota(order, 0);
    for (const CpuStep& step : stage_.steps) {
      const Node& node = graph_[step.node];
      if (step.kind != Kind::Hold || !isMatrixProduct(graph_, node)) continue;
      std::ranges::stable_partition(order, [&](std::size_t a) {
        return !stage_.axes[a].dropped &&
               sideOf(graph_, node, dimensionsOf(node.shape->dims, step.digits[a]).back()) == Side::Both;
      });
    }
    select(order);
  }

  void orderSteps() {
    std::vector<int> levels(graph_.size(), 0);
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      if (schedule_.costs[i].held && !states_[i].joined) continue;
      for (const NodeId operand : graph_[static_cast<NodeId>(i)].operands) {
        levels[i] =
            std::max(levels[i], levels[indexOf(graph_.sibling(operand, 0))] + (stateOf(operand).joined ? 1 : 0));
      }
    }
    for (CpuStep& step : stage_.steps) step.level = step.kind == Kind::Hold ? levels[indexOf(step.node)] : 0;
    std::ranges::stable_sort(stage_.steps, {}, [](const CpuStep& step) { return std::pair(step.kind, step.level); });
  }

  void close() {
    findCrossedAxes();
    putBatchesFirst();
    chooseTiles(graph_, stage_, crossed_, schedule_.magnification, schedule_.cores);
    splitIntoTasks();
    keepRealAxes();
    orderSteps();
    stage_.work = countWork(graph_, schedule_, stage_, [&](NodeId id) { return states_[indexOf(id)].pending; });
    for (const CpuStep& step : stage_.steps) {
      for (int leaf = 0; step.whole && leaf < graph_[step.node].leaves; ++leaf) {
        const NodeId id = graph_.sibling(step.node, leaf);
        if (schedule_.outputOf(id) < 0) schedule_.sharedScratchBytes += graph_[id].shape->byteSize();
      }
    }
  }

  const FusedGraph& graph_;
  CpuSchedule& schedule_;
  std::vector<State> states_;
  std::vector<CpuStep> writes_;  // Those in no stage yet.

  CpuStage stage_;
  std::vector<bool> crossed_;
  int phase_ = 0;
  bool partitioned_ = false;
};

bool updatesAnOperand(const FusedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  return (node.opcode() == Opcode::DynamicUpdateSlice || node.opcode() == Opcode::Scatter) &&
         graph[underViews(graph, node.operands[node.leaf])].instruction == nullptr;
}

Home homeOf(const FusedGraph& graph, NodeId output, const Shape& shape) {
  if (!sameLayout(*graph[output].shape, shape)) return {output, &shape};
  const NodeId source = underViews(graph, output);
  return {source, graph[source].shape};
}

}  // namespace

int CpuSchedule::outputOf(NodeId node) const {
  const auto found = std::ranges::find_if(homes, [&](const Home& home) { return home.node == node && !home.copied; });
  return found == homes.end() ? -1 : static_cast<int>(found - homes.begin());
}

CpuSchedule scheduleForCpu(const FusedGraph& graph, const Instruction& kernel, std::int64_t cores,
                           double magnification) {
  CpuSchedule schedule{.cores = cores, .magnification = magnification, .partition = xlaPartition(kernel)};
  for (const ShapeLeaf& leaf : leavesOf(kernel.shape)) {
    const std::size_t output = schedule.homes.size();
    schedule.homes.push_back(homeOf(graph, graph.outputs()[output], graph.writtenShape(output, *leaf.shape)));
  }
  if (std::ranges::any_of(schedule.homes, [&](const Home& home) { return updatesAnOperand(graph, home.node); })) {
    for (const SharedPair& pair : sharingOf(graph.module(), kernel).must) {
      schedule.homes[pair.output].inPlace = updatesAnOperand(graph, schedule.homes[pair.output].node);
    }
  }
  // The partition counts in the dimensions of the output as it is, not those under its views.
  if (schedule.partition && !schedule.homes.empty() && !schedule.homes[0].inPlace &&
      schedule.homes[0].shape->dims != schedule.partition->dims) {
    schedule.homes[0] = {graph.outputs()[0], &graph.writtenShape(0, *leavesOf(kernel.shape)[0].shape)};
  }
  Scheduler(graph, schedule).run();
  return schedule;
}

CpuSchedule scheduleForCpu(const FusedGraph& graph, std::int64_t cores) {
  CpuSchedule schedule{.cores = cores};
  for (const NodeId output : graph.outputs()) {
    Home& home = schedule.homes.emplace_back(homeOf(graph, output, *graph[output].shape));
    home.inPlace = updatesAnOperand(graph, home.node);
  }
  Scheduler(graph, schedule).run();
  return schedule;
}

const Shape& spaceOf(const FusedGraph& graph, const CpuStep& step) {
  const Node& node = graph[step.node];
  if (step.kind == Kind::Accumulate) return *graph[node.operands[0]].shape;
  if (step.kind != Kind::Scatter) return *node.shape;
  return *graph[node.opcode() == Opcode::Scatter ? node.operands.back() : node.operands[1]].shape;
}

NodeId underViews(const FusedGraph& graph, NodeId id) {
  while (graph[id].opcode() == Opcode::Bitcast || graph[id].opcode() == Opcode::Reshape) {
    const Node& view = graph[id];
    const Shape& source = *graph[view.operands[0]].shape;
    const bool sameBytes = view.opcode() == Opcode::Reshape
                               ? view.shape->isRowMajor() && source.isRowMajor()
                               : sameLayout(graph.module().operand(*view.instruction, 0).shape, source);
    if (!sameBytes || source.type != view.shape->type || source.elementCount() != view.shape->elementCount()) break;
    id = view.operands[0];
  }
  return id;
}

}  // namespace fusescope::ir
