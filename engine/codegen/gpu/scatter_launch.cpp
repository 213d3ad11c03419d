// Launches in which the data say where a thread writes, so that writes may meet.
#include <algorithm>

#include "engine/codegen/gpu/launch_builder.h"

namespace fusescope::gpu {
namespace {

constexpr std::int64_t kScatterThreads = 128;

// Gives a place for each result of the hero, and fills those that do not already hold its operand.
std::vector<Place> prepareResults(Work& work, NodeId hero, std::vector<Launch>& launches) {
  const ir::FusedGraph& graph = work.graph();
  const Work before = work;
  std::vector<Target> fills;
  std::map<NodeId, Place> inPlace;
  std::erase_if(work.targets, [&](const Target& target) {
    const NodeId source = beneathBitcasts(graph, target.node);
    if (!target.inPlace || graph.sibling(source, 0) != hero) return false;
    const Shape* shape = source == target.node ? target.place.shape : graph[source].shape;
    return inPlace.try_emplace(source, Place{target.place.buffer, shape}).second;
  });
  for (Target& target : work.targets) {
    if (graph.sibling(beneathBitcasts(graph, target.node), 0) == hero) target.inPlace = false;
  }
  work.stored.insert(inPlace.begin(), inPlace.end());
  work.settle({}, {hero});
  std::vector<Place> places;
  for (int leaf = 0; leaf < graph[hero].leaves; ++leaf) {
    const NodeId node = graph.sibling(hero, leaf);
    places.push_back(work.stored.contains(node) ? work.stored[node] : work.addScratch(*graph[node].shape));
    if (!inPlace.contains(node)) fills.push_back({graph[hero].operands[leaf], places.back()});
  }
  launchLoops(before, fills, launches);
  return places;
}

class ScatterLaunch {
 public:
  ScatterLaunch(const Work& work, NodeId hero, std::vector<Place> results)
      : graph_(work.graph()),
        node_(graph_[hero]),
        attributes_(node_.instruction->attributes),
        updates_(*graph_[node_.operands.back()].shape),
        results_(std::move(results)),
        b_(work, kScatterThreads) {}

  Launch build() {
    const bool unique = attributes_.flag(Attr::UniqueIndices);
    if (unique || node_.leaves == 1) {
      b_.forEachPosition(updates_.elementCount(), [&](Bounded position) {
        update(b_.indexAt(updates_, position.index), position.valid, !unique);
      });
      return b_.finish(unique ? "scatter" : "atomic scatter");
    }
    // No atomic operation covers several arrays, so one block takes the windows in turn.
    const DimSpan windowDims = attributes_.ints(Attr::UpdateWindowDims);
    const Dims batchDims = ir::otherDimensions(updates_.rank(), windowDims);
    const std::int64_t size = product(updates_.dims, windowDims);
    if (updates_.elementCount() == 0) return b_.finish("");
    b_.section(1, [&](Index /*block*/) {
      b_.repeat(updates_.elementCount() / size, false, [&](Index window) {
        b_.repeat(ceilDiv(size, kScatterThreads), false, [&](Index step) {
          const Bounded position = b_.bounded(b_.indices.add(b_.thread(), step, kScatterThreads), size);
          Indices index(updates_.dims.size());
          b_.spread(window, updates_, batchDims, index);
          b_.spread(position.index, updates_, windowDims, index);
          update(index, position.valid, false);
        });
        b_.barrier();
      });
    });
    return b_.finish("scatter, window by window");
  }

 private:
  // A window that does not lie wholly inside the result is dropped.
  Indices destinationOf(const Indices& index, Value& valid) {
    const Shape& result = *node_.shape;
    const DimSpan windowDims = attributes_.ints(Attr::UpdateWindowDims);
    const DimSpan batchingDims = attributes_.ints(Attr::InputBatchingDims);
    const std::int64_t vectorDim = attributes_.integer(Attr::IndexVectorDim);
    Indices batch;
    for (const std::int64_t d : ir::otherDimensions(updates_.rank(), windowDims)) batch.push_back(index[d]);

    Indices destination(result.dims.size(), b_.indices.constant(0));
    Dims window(result.dims.size(), 1);
    const Dims spanned = ir::otherDimensions(result.rank(), attributes_.ints(Attr::InsertedWindowDims), batchingDims);
    for (std::size_t i = 0; i < spanned.size(); ++i) {
      destination[spanned[i]] = index[windowDims[i]];
      window[spanned[i]] = updates_.dims[windowDims[i]];
    }
    for (std::size_t i = 0; i < batchingDims.size(); ++i) {
      const std::int64_t d = attributes_.ints(Attr::ScatterIndicesBatchingDims)[i];
      destination[batchingDims[i]] = batch[d > vectorDim ? d - 1 : d];
    }
    std::int64_t component = 0;
    for (const std::int64_t d : attributes_.ints(Attr::ScatterDimsToOperandDims)) {
      const Value start = b_.elements.startIndex(node_.operands[node_.leaves], vectorDim, batch, component++);
      const Index clamped = b_.elements.clampedStart(start, result.dims[d] - window[d]);
      const ElementType wide = b_.code.typeOf(start) == ElementType::S32 ? ElementType::S32 : ElementType::S64;
      valid = b_.code.both(
          valid, b_.code.compare(ir::Direction::Eq, b_.code.convert(start, wide), b_.code.fromIndex(clamped, wide)));
      destination[d] = b_.indices.add(destination[d], clamped);
    }
    return destination;
  }

  void update(const Indices& index, Value valid, bool atomically) {
    b_.code.source = node_.instruction->id;
    const CompId combiner = attributes_.computation(Attr::ToApply);
    const Indices destination = destinationOf(index, valid);
    const Values updates = b_.elements.elements(absl::MakeConstSpan(node_.operands).last(node_.leaves), index);
    std::vector<ir::Write> writes;
    writes.reserve(node_.leaves);
    for (int leaf = 0; leaf < node_.leaves; ++leaf)
      writes.push_back(b_.writeOf(results_[leaf], destination, updates[leaf]));
    if (atomically) return b_.storeAtomically(writes.front(), combiner, valid);
    Values arguments;
    for (const ir::Write& write : writes) arguments.push_back(b_.read(write.buffer, write.address));
    arguments.insert(arguments.end(), updates.begin(), updates.end());
    const Values combined = b_.elements.apply(combiner, arguments);
    for (int leaf = 0; leaf < node_.leaves; ++leaf) writes[leaf].value = combined[leaf];
    b_.store(std::move(writes), valid);
  }

  const ir::FusedGraph& graph_;
  const ir::Node& node_;
  const Attributes& attributes_;
  const Shape& updates_;
  std::vector<Place> results_;
  LaunchBuilder b_;
};

// The address in `result` of the element that the window at `position` selects, or -1 if it holds only padding.
Value selectInWindow(LaunchBuilder& b, const ir::Node& node, const Place& result, const Indices& position) {
  const Attributes& attributes = node.instruction->attributes;
  const Shape& operand = *b.graph()[node.operands[0]].shape;
  Dims sizes;
  for (const WindowDim& along : attributes.window()) sizes.push_back(along.size);
  const Value none = b.code.integer(ElementType::S64, -1);
  const BufferId bestAddress = b.addRegister(none);
  const BufferId best = b.addRegister(b.code.bits(operand.type, 0));
  b.repeat(product(sizes), false, [&](Index step) {
    const ir::Tap tap =
        b.elements.tapAt(attributes.window(), operand.dims, position, b.indices.delinearize(step, sizes));
    const Value next = b.elements.element(node.operands[0], tap.index);
    const Value held = b.read(best);
    const Value heldAddress = b.read(bestAddress);
    const Value keeps = b.code.both(b.code.compare(ir::Direction::Ne, heldAddress, none),
                                    b.elements.apply(attributes.computation(Attr::Select), {held, next}).front());
    const Value takes = b.code.both(tap.inside, b.code.operation(Opcode::Not, ElementType::Pred, {keeps}));
    const Value address = b.code.fromIndex(b.indices.linearize(tap.index, result.shape->strides()), ElementType::S64);
    b.assign(best, b.code.select(takes, next, held));
    b.assign(bestAddress, b.code.select(takes, address, heldAddress));
  });
  return b.read(bestAddress);
}

}  // namespace

void launchScatter(Work& work, NodeId hero, std::vector<Launch>& launches) {
  std::vector<Place> results = prepareResults(work, hero, launches);
  launches.push_back(ScatterLaunch(work, hero, std::move(results)).build());
}

void launchSelectAndScatter(Work& work, NodeId hero, std::vector<Launch>& launches) {
  const ir::Node& node = work.graph()[hero];
  const Place result = work.settle({}, {hero}).front().place;
  LaunchBuilder fill(work, kScatterThreads);
  fill.forEachPosition(result.buffer.elements, [&](Bounded position) {
    fill.store({{fill.bufferOf(result.buffer), position.index, fill.elements.element(node.operands[2], {})}},
               position.valid);
  });
  launches.push_back(fill.finish("fill"));

  LaunchBuilder b(work, kScatterThreads);
  b.code.source = node.instruction->id;
  const Shape& source = *work.graph()[node.operands[1]].shape;
  b.forEachPosition(source.elementCount(), [&](Bounded position) {
    const Indices index = b.indexAt(source, position.index);
    const Value chosen = selectInWindow(b, node, result, index);
    const Value found = b.code.compare(ir::Direction::Ge, chosen, b.code.integer(ElementType::S64, 0));
    const Index address = b.elements.clampedStart(chosen, result.buffer.elements - 1);
    b.storeAtomically({b.bufferOf(result.buffer), address, b.elements.element(node.operands[1], index)},
                      node.instruction->attributes.computation(Attr::Scatter), b.code.both(position.valid, found));
  });
  launches.push_back(b.finish("select and scatter"));
}

}  // namespace fusescope::gpu
