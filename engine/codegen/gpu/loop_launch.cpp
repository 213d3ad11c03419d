// Launches in which each thread makes its own elements: loops, concatenates, updates in place and tiled transposes.
#include <algorithm>
#include <cstdlib>

#include <absl/strings/str_join.h>

#include "engine/codegen/gpu/launch_builder.h"
#include "engine/kernel/cost/node_costs.h"
#include "engine/kernel/schedule/gpu_patterns.h"

namespace fusescope::gpu {
namespace {

using Targets = absl::Span<const Target>;
using ValueKind = ir::ValueInfo::Kind;

constexpr std::int64_t kLoopThreads = 128;
// Vectors are narrowed until each SM has this many threads, and until the code has no more nodes than this.
constexpr std::int64_t kLeastThreadsPerSm = 256;
constexpr std::int64_t kMostNodeCopiesInLoop = 1024;
// The extra column puts the elements of a tile's column in different banks.
constexpr std::int64_t kTilePitch = kWarp + 1;

// Moves elements through tiles in shared memory, so that warps both read and write along memory. The values are
// built once, on two variables that the reading and the writing half bind to the lanes in opposite ways.
class TiledTranspose {
 public:
  TiledTranspose(LaunchBuilder& builder, TransposeGeometry geometry, InstrId hero)
      : b_(builder), geometry_(std::move(geometry)), hero_(hero) {
    const std::int64_t last = std::ssize(geometry_.dims) - 1;
    const bool keepsMinor = geometry_.permutation.back() == last;
    unit_ = keepsMinor ? geometry_.dims.back() : 1;
    writtenDim_ = keepsMinor ? last - 1 : last;
    readDim_ = std::ranges::find(geometry_.permutation, writtenDim_) - geometry_.permutation.begin();
    for (const std::int64_t d : {readDim_, writtenDim_})
      along_.push_back(b_.indices.addVariable({0, geometry_.dims[d] - 1}));
    for (std::int64_t d = 0; d <= writtenDim_; ++d) {
      tiles_.push_back(d == readDim_ || d == writtenDim_ ? ceilDiv(geometry_.dims[d], kWarp) : geometry_.dims[d]);
    }
    block_ = b_.indices.addVariable({0, product(tiles_) - 1});
    corner_ = b_.indices.delinearize(b_.indices.of(block_), tiles_);
    for (Index& part : corner_) part = b_.named(part);
  }

  // False, with nothing written, if no tile would help.
  bool emit(Targets targets) {
    for (const Target& target : targets) {
      const std::vector<ir::Write> inInputOrder = writesOf(target, true);
      const bool early =
          std::ranges::all_of(inInputOrder, [&](const ir::Write& w) { return orderOf(w.value) == kAsRead; });
      const std::vector<ir::Write> writes = early ? inInputOrder : writesOf(target, false);
      (early ? early_ : late_).insert((early ? early_ : late_).end(), writes.begin(), writes.end());
    }
    std::vector<Value> staged =
        std::min({cut(true), cut(false)}, [&](const auto& x, const auto& y) { return bytesOf(x) < bytesOf(y); });
    while (staged.size() > 1 && bytesOf(staged) > b_.sharedRoom()) staged.pop_back();
    if (staged.empty() || (!b_.code.stages.empty() && bytesOf(staged) > b_.sharedRoom())) return false;
    for (const Value value : staged) {
      staged_.emplace(value, b_.addShared(b_.code.typeOf(value), kWarp * kTilePitch, hero_, "transpose tile"));
    }
    b_.section(product(tiles_), [&](Index block) {
      b_.bind(block_, block, [&] {
        sweep(0, [&](Index row, Index lane, Value valid) { fill(row, lane, valid); });
        b_.barrier();
        sweep(1, [&](Index row, Index lane, Value valid) { drain(row, lane, valid); });
      });
    });
    return true;
  }

 private:
  // Along which of the two variables the loads behind a value run through memory.
  enum Order : std::uint8_t { kEither = 0, kAsRead = 1, kAsWritten = 2, kMixed = 3 };

  std::vector<ir::Write> writesOf(const Target& target, bool inInputOrder) {
    Dims dims = geometry_.dims;
    std::vector<ir::Write> writes;
    for (std::int64_t part = 0; part < unit_; ++part) {
      Indices index = corner_;
      index[readDim_] = b_.indices.of(along_[0]);
      index[writtenDim_] = b_.indices.of(along_[1]);
      index.resize(dims.size(), b_.indices.constant(part));
      const Indices ofResult = index;
      for (std::size_t d = 0; inInputOrder && d < dims.size(); ++d) {
        index[geometry_.permutation[d]] = ofResult[d];
        dims[geometry_.permutation[d]] = geometry_.dims[d];
      }
      writes.push_back(
          b_.writeOf(target, b_.indexAt(*target.place.shape, b_.indices.linearize(index, rowMajorStrides(dims)))));
    }
    return writes;
  }

  Order orderOf(Value value) {
    while (orders_.size() <= static_cast<std::size_t>(value)) {
      const auto next = static_cast<Value>(orders_.size());
      const ir::ValueInfo& info = b_.code[next];
      unsigned order = kEither;
      if (info.kind == ValueKind::Operation) {
        for (const Value operand : info.operands) order |= orders_[static_cast<std::size_t>(operand)];
      } else if (b_.code.varies(next, along_[0]) && b_.code.varies(next, along_[1])) {
        if (info.kind == ValueKind::Reduced) order = kAsWritten;
        if (info.kind == ValueKind::Load) {
          order = std::abs(b_.code.stride(info.index, along_[0]).value_or(0)) == unit_ ? kAsRead : kAsWritten;
        }
      }
      orders_.push_back(static_cast<Order>(order));
    }
    return orders_[static_cast<std::size_t>(value)];
  }

  // Values that cover all loads in the order of the input: the last such values, or the loads themselves.
  std::vector<Value> cut(bool last) {
    std::set<Value> pending;
    for (const ir::Write& write : late_) pending.insert(write.value);
    std::vector<Value> found;
    while (!pending.empty()) {
      const Value value = pending.extract(std::prev(pending.end())).value();
      const ir::ValueInfo& info = b_.code[value];
      if (orderOf(value) == kAsRead && (last || info.kind == ValueKind::Load)) {
        found.push_back(value);
      } else if ((orderOf(value) & kAsRead) != 0) {
        pending.insert(info.operands.begin(), info.operands.end());
      }
    }
    return found;
  }

  std::int64_t bytesOf(const std::vector<Value>& values) const {
    std::int64_t bytes = 0;
    for (const Value value : values) bytes += kWarp * kTilePitch * byteWidth(b_.code.typeOf(value));
    return bytes;
  }

  // Visits the tile with the lanes of each warp along one of the variables.
  void sweep(int side, absl::FunctionRef<void(Index row, Index lane, Value valid)> body) {
    const auto at = [&](int which, Index offset) {
      const std::int64_t d = which == 0 ? readDim_ : writtenDim_;
      return b_.bounded(b_.indices.add(offset, corner_[d], kWarp), geometry_.dims[d]);
    };
    const std::pair<Index, Index> thread = b_.splitThread(kWarp);
    const std::int64_t warps = b_.threads() / kWarp;
    const Bounded lane = at(side, thread.second);
    b_.bind(along_[side], lane.index, [&] {
      b_.repeat(kWarp / warps, false, [&](Index step) {
        const Index offset = b_.indices.add(thread.first, step, warps);
        const Bounded row = at(1 - side, offset);
        b_.bind(along_[1 - side], row.index, [&] { body(offset, thread.second, b_.code.both(lane.valid, row.valid)); });
      });
    });
  }

  void fill(Index row, Index lane, Value valid) {
    std::vector<ir::Write> writes;
    writes.reserve(staged_.size());
    for (const auto& [value, tile] : staged_) writes.push_back({tile, b_.indices.add(lane, row, kTilePitch), value});
    b_.store(std::move(writes));
    b_.store(early_, valid);
  }

  void drain(Index row, Index lane, Value valid) {
    std::map<Value, Value> replaced;
    const auto current = [&](Value value) { return replaced.contains(value) ? replaced[value] : value; };
    b_.code.source = hero_;
    for (const auto& [value, tile] : staged_) replaced[value] = b_.read(tile, b_.indices.add(row, lane, kTilePitch));
    for (std::size_t slot = 0; slot < orders_.size(); ++slot) {
      const ir::ValueInfo& info = b_.code[static_cast<Value>(slot)];
      if (info.kind != ValueKind::Operation || (orders_[slot] & kAsRead) == 0) continue;
      Values operands;
      for (const Value operand : info.operands) operands.push_back(current(operand));
      b_.code.source = info.source;
      replaced.try_emplace(static_cast<Value>(slot),
                           b_.code.operation(info.opcode, info.type, operands, info.first, info.second));
    }
    b_.code.source = InstrId::None;
    for (ir::Write& write : late_) write.value = current(write.value);
    b_.store(late_, valid);
  }

  LaunchBuilder& b_;
  TransposeGeometry geometry_;
  InstrId hero_;
  std::int64_t unit_ = 1;                      // Elements that stay together.
  std::int64_t readDim_ = 0, writtenDim_ = 0;  // Of the result: the input's innermost, and its own.
  Variables along_;                            // For those two.
  Dims tiles_;
  Variable block_ = Variable::None;
  Indices corner_;
  std::vector<ir::Write> early_, late_;  // Written before the barrier, and after.
  std::vector<Order> orders_;
  std::map<Value, BufferId> staged_;
};

class LoopLaunch {
 public:
  LoopLaunch(const Work& work, std::int64_t threads)
      : gpu_(work.gpu()), graph_(work.graph()), b_(work, threads), work_(work) {}

  void update(const Target& target) {
    const ir::Node& node = graph_[beneathBitcasts(graph_, target.node)];
    Shape window = *node.shape;
    window.dims = graph_[node.operands[1]].shape->dims;
    over(window, {target}, [&](const Target& /*target*/, Indices index) {
      const Value value = b_.elements.element(node.operands[1], index);
      b_.code.source = node.instruction->id;
      for (std::size_t d = 0; d < index.size(); ++d) {
        const Value start = b_.elements.element(node.operands[d + 2], {});
        index[d] = b_.indices.add(index[d], b_.elements.clampedStart(start, node.shape->dims[d] - window.dims[d]));
      }
      return b_.writeOf({target.place.buffer, node.shape}, index, value);
    });
    purposes_.insert("update in place");
  }

  // The targets have the same number of elements.
  void write(Targets targets, absl::Span<const InstrId> instructions) {
    const Shape& shape = *targets.front().place.shape;
    for (const InstrId id : instructions) {
      const auto geometry = tiledTranspose(graph_.module(), graph_.module()[id]);
      if (geometry && product(geometry->dims) == shape.elementCount() &&
          TiledTranspose(b_, *geometry, id).emit(targets)) {
        purposes_.insert("transpose");
        return;
      }
    }
    if (const ir::Node* concatenate = concatenateUnder(targets.front().node)) {
      writePieces(targets, *concatenate);
      purposes_.insert("concatenate");
      return;
    }
    over(shape, targets, [&](const Target& target, const Indices& index) {
      return b_.writeOf(target, b_.indexLike(*target.place.shape, shape, index));
    });
    purposes_.insert("loop");
  }

  Launch finish(std::size_t& nextSection) { return b_.finish(absl::StrJoin(purposes_, ", "), &nextSection); }

 private:
  void over(const Shape& shape, Targets targets, absl::FunctionRef<ir::Write(const Target&, Indices)> writeAt) {
    const std::int64_t count = shape.elementCount();
    std::int64_t width = vectorWidth(graph_, count);
    const auto tooWide = [&] {
      return count / width < gpu_.smCount * kLeastThreadsPerSm ||
             width * static_cast<std::int64_t>(graph_.size()) > kMostNodeCopiesInLoop ||
             std::ranges::any_of(targets, [&](const Target& target) { return loopsFor(target.node); });
    };
    while (width > 1 && tooWide()) width /= 2;
    b_.forEachPosition(count / width, [&](Bounded position) {
      for (const Target& target : targets) {
        std::vector<ir::Write> writes;
        writes.reserve(width);
        for (std::int64_t lane = 0; lane < width; ++lane) {
          writes.push_back(writeAt(target, b_.indexAt(shape, b_.indices.affine(position.index, width, lane))));
        }
        b_.store(std::move(writes), position.valid);
      }
    });
  }

  // Whether each element runs a loop of its own, which is then where the time goes.
  bool loopsFor(NodeId last) const {
    constexpr std::int64_t kMostTermsWithoutLoop = 4;
    for (int slot = 0; slot <= static_cast<int>(last); ++slot) {
      const auto node = static_cast<NodeId>(slot);
      if (ir::termsOf(graph_, graph_[node]) > kMostTermsWithoutLoop && work_.roleOf(node) == Role::Inline) return true;
    }
    return false;
  }

  // One that only elementwise work follows, and whose pieces are each worth threads of their own.
  const ir::Node* concatenateUnder(NodeId root) const {
    constexpr std::size_t kMostSelectedPieces = 4;
    std::set<NodeId> pending = {root};
    while (!pending.empty()) {
      const NodeId id = pending.extract(std::prev(pending.end())).value();
      const ir::Node& node = graph_[id];
      if (node.shape->elementCount() != graph_[root].shape->elementCount() || work_.stored.contains(id)) continue;
      if (node.opcode() == Opcode::Concatenate) {
        const std::int64_t d = node.instruction->attributes.dimensions()[0];
        const bool longRuns = node.shape->dims[d] * node.shape->strides()[d] >= kWarp * std::ssize(node.operands);
        if (longRuns || node.operands.size() > kMostSelectedPieces) return &node;
      } else if (hasTrait(node.opcode(), kElementwise) || node.opcode() == Opcode::Bitcast ||
                 node.opcode() == Opcode::Reshape) {
        pending.insert(node.operands.begin(), node.operands.end());
      }
    }
    return nullptr;
  }

  // Within one piece the range of the index tells which operand it is, so the choice simplifies away.
  void writePieces(Targets targets, const ir::Node& concatenate) {
    const std::int64_t d = concatenate.instruction->attributes.dimensions()[0];
    Shape piece = *concatenate.shape;
    std::int64_t start = 0;
    for (const NodeId operand : concatenate.operands) {
      piece.dims[d] = graph_[operand].shape->dims[d];
      over(piece, targets, [&](const Target& target, Indices index) {
        index[d] = b_.indices.affine(index[d], 1, start);
        return b_.writeOf(target, b_.indexLike(*target.place.shape, *concatenate.shape, index));
      });
      start += piece.dims[d];
    }
  }

  const GpuSpec& gpu_;
  const ir::FusedGraph& graph_;
  LaunchBuilder b_;
  const Work& work_;
  std::set<std::string> purposes_;
};

}  // namespace

void launchLoops(const Work& work, Targets targets, std::vector<Launch>& launches,
                 absl::Span<const InstrId> instructions) {
  std::map<std::int64_t, std::vector<Target>> bySize;
  std::int64_t largest = 0;
  for (const Target& target : targets) {
    largest = std::max(largest, target.place.buffer.elements);
    if (!target.inPlace) bySize[target.place.buffer.elements].push_back(target);
  }
  std::size_t nextSection = 0;
  do {
    LoopLaunch launch(work, std::clamp(powerOfTwoAbove(largest), kWarp, kLoopThreads));
    for (const auto& [size, alike] : bySize) launch.write(alike, instructions);
    for (const Target& target : targets) {
      if (target.inPlace) launch.update(target);
    }
    launches.push_back(launch.finish(nextSection));
  } while (nextSection > 0);
}

}  // namespace fusescope::gpu
