// A dot or a convolution as matrix products on tiles in shared memory, with the elementwise work before and after.
#include <algorithm>

#include "engine/codegen/gpu/launch_builder.h"

namespace fusescope::gpu {
namespace {

// A block is a square of threads, and a tile is as deep as that is wide.
constexpr std::int64_t kSide = 16;
constexpr std::int64_t kMostPerThread = 4;

class ProductLaunch {
 public:
  ProductLaunch(const Work& work, NodeId hero)
      : work_(work),
        hero_(hero),
        node_(work.graph()[hero]),
        shape_(productShape(work.graph(), node_).value()),
        type_(ir::accumulatorType(work.graph(), node_)),
        b_(work, kSide * kSide),
        at_(b_.indices),
        sides_{Side{shape_.rows}, Side{shape_.columns}} {
    for (Side& side : sides_) {
      side.extent = product(node_.shape->dims, side.dimensions);
      side.perThread = std::min(powerOfTwoAbove(ceilDiv(side.extent, kSide)), kMostPerThread);
    }
    while (sides_[0].perThread * sides_[1].perThread > 1 &&
           (product(grid()) < work.gpu().smCount || sharedBytes() > work.sharedLimit())) {
      std::ranges::max_element(sides_, {}, &Side::perThread)->perThread /= 2;
    }
  }

  Launch build(Work& next, const std::set<NodeId>& leftOut) {
    const std::vector<int> rounds =
        work_.rounds([&](NodeId hero, int /*round*/) { return hero == hero_ ? 1 : Work::kOutOfReach; });
    std::vector<Target> targets;
    std::ranges::copy_if(work_.targets, std::back_inserter(targets), [&](const Target& target) {
      return rounds[static_cast<std::size_t>(target.node)] == 1 && target.node != hero_ && !target.inPlace &&
             !leftOut.contains(target.node) && target.place.buffer.elements == node_.shape->elementCount();
    });
    std::ranges::move(next.settle(targets, {hero_}), std::back_inserter(targets));

    b_.section(product(grid()), [&](Index block) {
      const Indices corner = at_.delinearize(block, grid());
      batch_ = corner[0];
      std::tie(sides_[0].thread, sides_[1].thread) = b_.splitThread(kSide);
      for (std::size_t i = 0; i < sides_.size(); ++i) {
        sides_[i].start = at_.affine(corner[i + 1], sides_[i].length());
        sides_[i].tile =
            b_.addShared(type_, kSide * sides_[i].pitch(), node_.instruction->id, i == 0 ? "left tile" : "right tile");
      }
      for (std::int64_t i = 0; i < sides_[0].perThread * sides_[1].perThread; ++i)
        sums_.push_back(b_.addRegister(b_.code.bits(type_, 0)));
      b_.repeat(ceilDiv(product(shape_.depth), kSide), false, [&](Index step) {
        fill(0, step);
        fill(1, step);
        b_.barrier();
        b_.repeat(kSide, false, [&](Index term) { multiply(term); });
        b_.barrier();
      });
      write(targets);
    });
    return b_.finish("tiled product");
  }

 private:
  // The rows or the columns.
  struct Side {
    Dims dimensions;
    std::int64_t extent = 0, perThread = 1;
    Index start = Index::None, thread = Index::None;
    BufferId tile = BufferId::None;

    std::int64_t length() const { return kSide * perThread; }
    std::int64_t pitch() const { return length() + 1; }
  };

  Dims grid() const {
    return {product(node_.shape->dims, shape_.batch), ceilDiv(sides_[0].extent, sides_[0].length()),
            ceilDiv(sides_[1].extent, sides_[1].length())};
  }
  std::int64_t sharedBytes() const { return kSide * (sides_[0].pitch() + sides_[1].pitch()) * byteWidth(type_); }

  Indices resultIndex(Index row, Index column) {
    Indices index(node_.shape->dims.size());
    b_.spread(batch_, *node_.shape, shape_.batch, index);
    b_.spread(row, *node_.shape, shape_.rows, index);
    b_.spread(column, *node_.shape, shape_.columns, index);
    return index;
  }

  bool isSummedAlongMemory(std::size_t slot) const {
    const Shape& operand = *work_.graph()[node_.operands[slot]].shape;
    const Attributes& attributes = node_.instruction->attributes;
    const std::int64_t minor =
        *std::ranges::find_if(operand.minorToMajor, [&](std::int64_t d) { return operand.dims[d] > 1; });
    if (node_.opcode() == Opcode::Convolution) {
      return slot == 0 ? minor == attributes.dimLabels().inputFeature
                       : minor != attributes.dimLabels().kernelOutputFeature;
    }
    return std::ranges::count(attributes.ints(slot == 0 ? Attr::LhsContractingDims : Attr::RhsContractingDims), minor) >
           0;
  }

  void fill(std::size_t slot, Index step) {
    const Side& side = sides_[slot];
    auto [across, deep] = b_.splitThread(kSide);
    if (!isSummedAlongMemory(slot)) std::swap(across, deep);
    const Bounded term = b_.bounded(at_.add(deep, step, kSide), product(shape_.depth));
    std::vector<ir::Write> writes;
    for (std::int64_t i = 0; i < side.perThread; ++i) {
      const Index offset = at_.affine(across, 1, i * kSide);
      const Index position = b_.bounded(at_.add(side.start, offset), side.extent).index;
      const Indices index = slot == 0 ? resultIndex(position, at_.constant(0)) : resultIndex(at_.constant(0), position);
      b_.code.source = node_.instruction->id;
      const Value value =
          b_.code.convert(b_.elements.factor(node_, slot, index, at_.delinearize(term.index, shape_.depth)), type_);
      writes.push_back(
          {side.tile, at_.add(offset, deep, side.pitch()), b_.code.select(term.valid, value, b_.code.bits(type_, 0))});
    }
    b_.store(std::move(writes));
  }

  void multiply(Index term) {
    std::array<Values, 2> factors;
    for (std::size_t slot = 0; slot < sides_.size(); ++slot) {
      const Side& side = sides_[slot];
      for (std::int64_t i = 0; i < side.perThread; ++i) {
        factors[slot].push_back(b_.read(side.tile, at_.add(at_.affine(side.thread, 1, i * kSide), term, side.pitch())));
      }
    }
    auto sum = sums_.begin();
    for (const Value left : factors[0]) {
      for (const Value right : factors[1]) {
        const Value before = b_.read(*sum);
        b_.assign(*sum++, isFloat(type_)
                              ? b_.code.operation(kMultiplyAdd, type_, {left, right, before})
                              : b_.code.binary(Opcode::Add, before, b_.code.binary(Opcode::Multiply, left, right)));
      }
    }
  }

  void write(const std::vector<Target>& targets) {
    const auto positionOf = [&](const Side& side, std::int64_t i) {
      return b_.bounded(at_.add(side.start, at_.affine(side.thread, 1, i * kSide)), side.extent);
    };
    for (std::int64_t i = 0; i < std::ssize(sums_); ++i) {
      const Bounded row = positionOf(sides_[0], i / sides_[1].perThread);
      const Bounded column = positionOf(sides_[1], i % sides_[1].perThread);
      const Value valid = b_.code.both(row.valid, column.valid);
      if (b_.code.isFalse(valid)) continue;
      const Indices index = resultIndex(row.index, column.index);
      b_.provide(hero_, index, {b_.read(sums_[i])});
      std::vector<ir::Write> writes;
      writes.reserve(targets.size());
      for (const Target& target : targets)
        writes.push_back(b_.writeOf(target, b_.indexLike(*target.place.shape, *node_.shape, index)));
      b_.store(std::move(writes), valid);
    }
  }

  const Work& work_;
  NodeId hero_;
  const ir::Node& node_;
  ProductShape shape_;
  ElementType type_;
  LaunchBuilder b_;
  IndexPool& at_;
  std::array<Side, 2> sides_;
  Index batch_ = Index::None;
  std::vector<BufferId> sums_;
};

}  // namespace

void launchProduct(Work& work, NodeId hero, std::vector<Launch>& launches) {
  launches.push_back(buildWithoutMisfits(work, [&](Work& next, const std::set<NodeId>& leftOut) {
    return ProductLaunch(work, hero).build(next, leftOut);
  }));
}

}  // namespace fusescope::gpu
