// Sort and topk, on a bitonic network whose pairs all put the lesser element first, so that a pair past the end of a
// line is simply skipped. Each element carries its first position, which breaks ties and so keeps the sort stable.
#include <algorithm>
#include <bit>

#include "engine/codegen/gpu/launch_builder.h"

namespace fusescope::gpu {
namespace {

constexpr ElementType kPosition = ElementType::S32;
constexpr std::int64_t kLongestLine = std::int64_t{1} << 30;
// A thread takes two elements.
constexpr std::int64_t kSmallestTile = 2 * kWarp;
constexpr std::int64_t kLargestTile = 1024;
constexpr std::int64_t kSortThreads = 128;

std::int64_t exponentOf(std::int64_t powerOfTwo) { return std::countr_zero(static_cast<std::uint64_t>(powerOfTwo)); }

class SortLaunches {
 public:
  SortLaunches(Work& work, NodeId hero)
      : before_(work),
        node_(work.graph()[hero]),
        input_(*work.graph()[node_.operands[0]].shape),
        results_(work.settle({}, {hero})) {
    dimension_ = node_.opcode() == Opcode::Topk ? input_.rank() - 1 : node_.instruction->attributes.dimensions()[0];
    length_ = input_.dims[dimension_];
    if (length_ > kLongestLine) throw ir::Refusal(absl::ResourceExhaustedError("it sorts lines of over 2^30 elements"));
    lines_ = input_.elementCount() / length_;
    for (const NodeId operand : node_.operands) types_.push_back(work.graph()[operand].shape->type);
    types_.push_back(kPosition);
    std::int64_t bytes = 0;
    for (const ElementType type : types_) bytes += byteWidth(type);
    tile_ = std::clamp(std::min(powerOfTwoAbove(length_), powerOfTwoBelow(work.sharedLimit() / bytes)), kSmallestTile,
                       kLargestTile);
    if (length_ <= tile_) return;
    for (const ElementType type : types_) scratch_.push_back(work.addScratch(type, input_.elementCount()));
  }

  // Level n merges runs of 2^(n-1) elements, with one pass for each distance from 2^(n-1) down to 1.
  void appendTo(std::vector<Launch>& launches) {
    const std::int64_t levels = exponentOf(powerOfTwoAbove(length_));
    const std::int64_t tileLevels = std::min(levels, exponentOf(tile_));
    launches.push_back(inTiles(1, tileLevels, levels == tileLevels));
    for (std::int64_t level = tileLevels + 1; level <= levels; ++level) {
      for (std::int64_t shift = level - 1; shift >= tileLevels; --shift)
        launches.push_back(acrossTiles(shift, shift == level - 1));
      launches.push_back(inTiles(level, level, level == levels));
    }
  }

 private:
  Indices indexOf(LaunchBuilder& b, Index line, Index position) const {
    Indices index(input_.dims.size(), position);
    b.spread(line, input_, ir::otherDimensions(input_.rank(), {dimension_}), index);
    return index;
  }

  Value goesBefore(LaunchBuilder& b, const Values& first, const Values& second) const {
    const Attributes& attributes = node_.instruction->attributes;
    if (node_.opcode() == Opcode::Topk) {
      return b.code.compare(attributes.flag(Attr::Largest, true) ? ir::Direction::Gt : ir::Direction::Lt, first[0],
                            second[0], true);
    }
    Values arguments;
    for (std::size_t i = 0; i + 1 < first.size(); ++i) arguments.insert(arguments.end(), {first[i], second[i]});
    return b.elements.apply(attributes.computation(Attr::ToApply), arguments).front();
  }

  // Orders pair number `pair`, among `span` elements that start at `base` in the arrays and at `start` in their line.
  // The first pass of a level mirrors its runs.
  void exchange(LaunchBuilder& b, const std::vector<BufferId>& arrays, Index base, Index start, std::int64_t span,
                Index pair, Value shift, Value mirrors) const {
    ir::Kernel& code = b.code;
    code.source = node_.instruction->id;
    const Value one = code.integer(kPosition, 1);
    const Value distance = code.binary(Opcode::ShiftLeft, one, shift);
    const Value below = code.binary(Opcode::Subtract, distance, one);
    const Value number = code.fromIndex(pair, kPosition);
    const Value run = code.binary(Opcode::Subtract, number, code.binary(Opcode::And, number, below));
    const Value low = code.binary(Opcode::Add, number, run);
    const Value high =
        code.binary(Opcode::Xor, low, code.select(mirrors, code.binary(Opcode::Or, distance, below), distance));
    const Value inside =
        code.compare(ir::Direction::Lt, code.binary(Opcode::Add, high, code.fromIndex(start, kPosition)),
                     code.integer(kPosition, length_));

    const Index lowAddress = b.indices.add(base, b.elements.clampedStart(low, span - 1));
    const Index highAddress = b.indices.add(base, b.elements.clampedStart(high, span - 1));
    Values lows;
    Values highs;
    std::vector<ir::Write> writes;
    for (const BufferId array : arrays) {
      lows.push_back(b.read(array, lowAddress));
      highs.push_back(b.read(array, highAddress));
      writes.insert(writes.end(), {{array, lowAddress, highs.back()}, {array, highAddress, lows.back()}});
    }
    const Value inOrder = goesBefore(b, lows, highs);
    const Value outOfOrder = goesBefore(b, highs, lows);
    const Value tied = code.compare(ir::Direction::Eq, inOrder, outOfOrder);
    const Value swaps = code.select(tied, code.compare(ir::Direction::Lt, highs.back(), lows.back()), outOfOrder);
    b.store(std::move(writes), code.both(inside, swaps));
  }

  Launch acrossTiles(std::int64_t shift, bool mirrors) const {
    LaunchBuilder b(before_, kSortThreads);
    std::vector<BufferId> arrays;
    arrays.reserve(scratch_.size());
    for (const ir::Buffer& buffer : scratch_) arrays.push_back(b.bufferOf(buffer));
    const std::int64_t blocksPerLine = ceilDiv(powerOfTwoAbove(length_) / 2, kSortThreads);
    b.section(lines_ * blocksPerLine, [&](Index block) {
      const Index base = b.indices.affine(b.indices.floorDiv(block, blocksPerLine), length_);
      const Index pair = b.indices.add(b.thread(), b.indices.mod(block, blocksPerLine), kSortThreads);
      exchange(b, arrays, base, b.indices.constant(0), length_, pair, b.code.integer(kPosition, shift),
               b.code.boolean(mirrors));
    });
    return b.finish("sort across tiles");
  }

  Launch inTiles(std::int64_t firstLevel, std::int64_t lastLevel, bool isLast) const {
    LaunchBuilder b(before_, tile_ / 2);
    IndexPool& at = b.indices;
    b.code.source = node_.instruction->id;
    std::vector<BufferId> tiles;
    tiles.reserve(types_.size());
    for (const ElementType type : types_) tiles.push_back(b.addShared(type, tile_, node_.instruction->id, "sort tile"));
    const std::int64_t tilesPerLine = ceilDiv(length_, tile_);
    b.section(lines_ * tilesPerLine, [&](Index block) {
      const Index line = at.floorDiv(block, tilesPerLine);
      const Index start = at.affine(at.mod(block, tilesPerLine), tile_);
      const auto forBoth = [&](absl::FunctionRef<void(Index slot, Bounded position)> body) {
        b.repeat(2, true, [&](Index half) {
          const Index slot = at.add(b.thread(), half, tile_ / 2);
          body(slot, b.bounded(at.add(start, slot), length_));
        });
      };
      forBoth([&](Index slot, Bounded position) {
        const Values values = fetch(b, line, position.index, firstLevel == 1);
        for (std::size_t i = 0; i < tiles.size(); ++i) b.store({{tiles[i], slot, values[i]}});
      });
      b.barrier();
      b.repeat(lastLevel - firstLevel + 1, false, [&](Index step) {
        const Index passes = firstLevel == 1 ? at.affine(step, 1, 1) : at.constant(exponentOf(tile_));
        b.loop(at.constant(0), passes, [&](Index pass) {
          const Value shift = b.code.fromIndex(at.affine(at.subtract(passes, pass), 1, -1), kPosition);
          const Value mirrors = firstLevel == 1 ? b.code.inRange(pass, {0, 0}) : b.code.boolean(false);
          exchange(b, tiles, at.constant(0), start, tile_, b.thread(), shift, mirrors);
          b.barrier();
        });
      });
      forBoth([&](Index slot, Bounded position) {
        Values values;
        for (const BufferId tile : tiles) values.push_back(b.read(tile, slot));
        deliver(b, values, line, position, isLast);
      });
    });
    return b.finish("sort in tiles");
  }

  Values fetch(LaunchBuilder& b, Index line, Index position, bool isFirst) const {
    Values values;
    if (isFirst) {
      values = b.elements.elements(node_.operands, indexOf(b, line, position));
      values.push_back(b.code.fromIndex(position, kPosition));
    } else {
      for (const ir::Buffer& buffer : scratch_)
        values.push_back(b.read(b.bufferOf(buffer), b.indices.add(position, line, length_)));
    }
    return values;
  }

  void deliver(LaunchBuilder& b, const Values& values, Index line, Bounded position, bool isLast) const {
    std::vector<ir::Write> writes;
    if (isLast) {
      const Bounded wanted = b.bounded(position.index, node_.shape->dims[dimension_]);
      position.valid = b.code.both(position.valid, wanted.valid);
      for (const Target& result : results_) {
        writes.push_back(b.writeOf(result.place, indexOf(b, line, wanted.index), values[b.graph()[result.node].leaf]));
      }
    } else {
      for (std::size_t i = 0; i < values.size(); ++i) {
        writes.push_back({b.bufferOf(scratch_[i]), b.indices.add(position.index, line, length_), values[i]});
      }
    }
    b.store(std::move(writes), position.valid);
  }

  Work before_;
  const ir::Node& node_;
  const Shape& input_;
  std::vector<Target> results_;
  std::int64_t dimension_ = 0, length_ = 0, lines_ = 0, tile_ = 0;
  std::vector<ElementType> types_;   // Of the operands, then of the positions.
  std::vector<ir::Buffer> scratch_;  // Lines that are longer than a tile, between launches.
};

}  // namespace

void launchSort(Work& work, NodeId hero, std::vector<Launch>& launches) { SortLaunches(work, hero).appendTo(launches); }

}  // namespace fusescope::gpu
