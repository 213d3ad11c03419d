#include "engine/kernel/schedule/cpu_tiles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>

#include "engine/kernel/fourier_lengths.h"
#include "engine/kernel/rounding.h"

namespace fusescope::ir {
namespace {

// Elements of the largest array in a tile: a few such fit the first cache. A halo is repaid only by larger tiles.
constexpr double kTileElements = 4096;
constexpr double kHaloTileBytes = 64 * 1024;
constexpr std::int64_t kMostScratchBytes = 640 * 1024;
constexpr std::int64_t kLanes = 16;
constexpr std::int64_t kShortestRun = 64;
constexpr std::int64_t kTileRowsPerHaloRow = 8;
constexpr std::int64_t kRowsPerAccumulation = 8;
constexpr double kEnoughTiles = 8;
// A multiple of the heights of register tiles.
constexpr std::int64_t kRowGranule = 12;
constexpr std::int64_t kFewestRowsPerPacking = 128;

struct MatrixTile {
  std::int64_t rows, columns;
};
constexpr std::int64_t kAll = std::int64_t{1} << 40;
// Best first. The columns are packed anew for each tile unless they are resident, and the rows unless they are read
// in place; so a tile should be tall for the one and wide for the other.
constexpr std::array<MatrixTile, 6> kResidentTiles = {
    {{48, kAll}, {48, kAll}, {24, kAll}, {24, kAll}, {12, kAll}, {12, kAll}}};
constexpr std::array<MatrixTile, 6> kTallTiles = {{{528, 128}, {528, 64}, {264, 64}, {132, 64}, {72, 64}, {36, 64}}};
constexpr std::array<MatrixTile, 6> kSquareTiles = {
    {{264, 256}, {264, 128}, {132, 128}, {132, 64}, {72, 64}, {36, 64}}};

class Tiler {
 public:
  Tiler(const FusedGraph& graph, CpuStage& stage) : graph_(graph), stage_(stage) {
    for (std::size_t a = 0; a < stage.axes.size(); ++a) {
      if (!stage.axes[a].dropped) live_.push_back(a);
    }
    for (CpuStep& step : stage.steps) {
      const Node& node = graph[step.node];
      const bool folds = step.kind == CpuStep::Kind::Hold && node.opcode() == Opcode::Reduce;
      walks_.push_back({&step, folds ? graph[node.operands[0]].shape : &spaceOf(graph, step),
                        folds ? toOperand(graph, node, 0, step.digits) : step.digits});
      largest_ = std::max(largest_, walks_.back().shape->elementCount());
      if (step.kind == CpuStep::Kind::Hold && isMatrixProduct(graph, node)) products_.push_back(&step);
    }
  }

  bool choose(const std::vector<bool>& crossed, double magnification, std::int64_t cores) {
    for (CpuStep* product : products_) chooseColumns(*product);
    const double wanted = stage_.operations / kCostPerTask;
    for (std::size_t rank = 0; rank < kTallTiles.size(); ++rank) {
      for (CpuAxis& axis : stage_.axes) axis.tile = axis.dropped ? axis.extent : 1;
      for (const CpuStep* product : products_) fitProduct(*product, rank);
      fitTransforms();
      grow(fitWalks(crossed) / magnification);
      stage_.tileScratchBytes = scratchBytes();
      const auto perCore = tileCount() / static_cast<double>(cores);
      const bool enough =
          tileCount() >= std::min(wanted, 1.5 * kEnoughTiles) || (perCore >= 2 && perCore == std::floor(perCore));
      if (products_.empty() || (stage_.tileScratchBytes <= kMostScratchBytes && enough)) break;
    }
    const auto differs = [&](const CpuStep& step) {
      const CpuStep& first = stage_.steps.front();
      return step.kind != first.kind || step.digits != first.digits ||
             spaceOf(graph_, step).dims != spaceOf(graph_, first).dims;
    };
    const auto needsTiles = [&](const CpuStep& step) {
      return transforms(step) || step.kind == CpuStep::Kind::Accumulate ||
             (step.kind == CpuStep::Kind::Hold && !step.whole);
    };
    stage_.tiled = transposes_ || !products_.empty() || std::ranges::any_of(stage_.steps, differs) ||
                   std::ranges::any_of(stage_.steps, needsTiles);
    const double tasks = std::min(tileCount(), static_cast<double>(mostTasks(graph_, stage_)));
    return stage_.tileScratchBytes <= kMostScratchBytes && 2 * tasks > std::min(wanted, 2 * kEnoughTiles - 1) &&
           std::ranges::none_of(walks_, [&](const Walk& walk) { return readsStrips(walk); }) &&
           std::ranges::none_of(products_, [&](const CpuStep* product) { return packsTooOften(*product); });
  }

 private:
  // The elements that a step goes through.
  struct Walk {
    const CpuStep* step;
    const Shape* shape;
    Digits digits;
  };

  double share(const Digits& digits, std::size_t a) const {
    const Digit& digit = digits[a];
    const CpuAxis& axis = stage_.axes[a];
    if (digit.lost() || axis.tile >= axis.extent) return 1;
    return static_cast<double>(axis.tile + digit.high - digit.low) / static_cast<double>(digit.extent);
  }

  double elementsInTile(const Shape& shape, const Digits& digits) const {
    auto elements = static_cast<double>(shape.elementCount());
    for (const std::size_t a : live_) elements *= share(digits, a);
    return elements;
  }

  double tileCount() const {
    double count = 1;
    for (const CpuAxis& axis : stage_.axes) count *= static_cast<double>(ceilDiv(axis.extent, axis.tile));
    return count;
  }

  std::int64_t scratchBytes() const {
    double bytes = 0;
    for (const CpuStep& step : stage_.steps) {
      const Node& node = graph_[step.node];
      if (step.kind != CpuStep::Kind::Hold || (step.whole && !isMatrixProduct(graph_, node))) continue;
      bytes += elementsInTile(*node.shape, step.digits) * byteWidth(node.shape->type) * node.leaves;
    }
    return static_cast<std::int64_t>(std::min(bytes, 1e18));
  }

  // To about `length`, in tiles as even as the granule allows.
  void raise(std::size_t a, double length, std::int64_t granule) {
    CpuAxis& axis = stage_.axes[a];
    const auto wanted = static_cast<std::int64_t>(std::clamp(length, 1.0, static_cast<double>(axis.extent)));
    const std::int64_t even = ceilDiv(axis.extent, ceilDiv(axis.extent, wanted));
    axis.tile = std::clamp(ceilDiv(even, granule) * granule, axis.tile, axis.extent);
  }

  Side sideAlong(const CpuStep& product, std::size_t a) const {
    const Node& node = graph_[product.node];
    return sideOf(graph_, node, dimensionsOf(node.shape->dims, product.digits[a]).back());
  }

  bool hasAxis(const CpuStep& product, Side side) const {
    return std::ranges::any_of(live_, [&](std::size_t a) { return sideAlong(product, a) == side; });
  }

  static Side opposite(Side side) { return side == Side::Left ? Side::Right : Side::Left; }

  // The result's minor side, unless it would have to be transposed and is much the larger, or the only one that tiles
  // walk.
  void chooseColumns(CpuStep& product) const {
    const Node& node = graph_[product.node];
    product.columns = Side::Right;
    if (node.opcode() == Opcode::Convolution) return;
    if (sideOf(graph_, node, node.shape->minorToMajor.front()) == Side::Left) product.columns = Side::Left;
    const Side rows = opposite(product.columns);
    const bool dwarfsRows = sizeOf(product, rows) <= kShortestRun &&
                            sizeOf(product, product.columns) >= 8 * sizeOf(product, rows) &&
                            termsOf(graph_, node) >= 4 * sizeOf(product, rows);
    if ((dwarfsRows || (hasAxis(product, product.columns) && !hasAxis(product, rows))) &&
        contractsAlongMemory(graph_, node, product.columns)) {
      product.columns = opposite(product.columns);
    }
  }

  std::int64_t sizeOf(const CpuStep& product, Side side) const {
    const MatrixSizes sizes = matrixSizes(graph_, graph_[product.node]);
    return side == Side::Left ? sizes.left : sizes.right;
  }

  double lengthInTile(const CpuStep& product, Side side) const {
    auto length = static_cast<double>(sizeOf(product, side));
    for (const std::size_t a : live_) length *= sideAlong(product, a) == side ? share(product.digits, a) : 1;
    return length;
  }

  bool canBeResident(const CpuStep& product) const {
    return sizeOf(product, product.columns) * termsOf(graph_, graph_[product.node]) * 4 <= kResidentBytes;
  }

  void fitProduct(const CpuStep& product, std::size_t rank) {
    const Node& node = graph_[product.node];
    const Side rows = opposite(product.columns);
    const MatrixSizes sizes = matrixSizes(graph_, node);
    const bool resident =
        canBeResident(product) &&
        (!hasAxis(product, product.columns) || sizes.batches * sizeOf(product, rows) >= 16 * kFewestRowsPerPacking);
    const Node& source = graph_[underViews(graph_, node.operands[rows == Side::Left ? 0 : 1])];
    const bool inPlace =
        source.instruction == nullptr && bitWidth(source.shape->type) >= 32 && contractsAlongMemory(graph_, node, rows);
    const MatrixTile tile = (resident ? kResidentTiles : inPlace ? kTallTiles : kSquareTiles)[rank];
    for (const std::size_t a : std::views::reverse(live_)) {
      const Side side = sideAlong(product, a);
      if (side == Side::Both) continue;
      const double missing = static_cast<double>(side == rows ? tile.rows : tile.columns) / lengthInTile(product, side);
      const bool innermost = lengthInTile(product, side) < 1.5;
      if (missing >= 1.5)
        raise(a, std::round(missing * static_cast<double>(stage_.axes[a].tile)),
              !innermost     ? 1
              : side == rows ? kRowGranule
                             : kShortestRun);
    }
  }

  // The innermost axis of a transform's rows goes through the vectors.
  void fitTransforms() {
    for (const Walk& walk : walks_) {
      if (!transforms(*walk.step) || live_.empty()) continue;
      const auto strideOf = [&](std::size_t a) { return layoutStride(*walk.shape, walk.digits[a]); };
      raise(*std::ranges::min_element(live_, {}, strideOf), kTransformRows, kTransformRows);
    }
  }

  bool transforms(const CpuStep& step) const {
    return step.kind == CpuStep::Kind::Hold && graph_[step.node].opcode() == Opcode::Fft;
  }

  bool packsTooOften(const CpuStep& product) const {
    const Side rows = opposite(product.columns);
    return !canBeResident(product) && !hasAxis(product, product.columns) &&
           lengthInTile(product, rows) < static_cast<double>(std::min(sizeOf(product, rows), kFewestRowsPerPacking));
  }

  // Gives the number of elements that a tile should have.
  double fitWalks(const std::vector<bool>& crossed) {
    double target = kTileElements;
    std::vector<bool> minor(stage_.axes.size());
    for (const Walk& walk : walks_) {
      bool accumulates = walk.step->kind == CpuStep::Kind::Accumulate;
      const Digits kept = accumulates ? toResult(graph_, graph_[walk.step->node], 0, walk.digits) : Digits();
      for (const std::size_t a : std::views::reverse(live_)) {
        const Digit& digit = walk.digits[a];
        if (digit.high > digit.low) {
          raise(a, static_cast<double>(kTileRowsPerHaloRow * (digit.high - digit.low)), 1);
          target = kHaloTileBytes / std::max(2, byteWidth(walk.shape->type));
        }
        if (accumulates && kept[a].lost()) {
          if (graph_[walk.step->node].shape->elementCount() > kShortestRun) raise(a, kRowsPerAccumulation, 1);
          accumulates = false;
        }
        if (products_.empty() && 4 * walk.shape->elementCount() >= largest_ && layoutStride(*walk.shape, digit) == 1)
          minor[a] = true;
      }
    }
    int minors = 0;
    const bool hasTransform = std::ranges::any_of(stage_.steps, [&](const CpuStep& step) { return transforms(step); });
    for (const std::size_t a : live_) {
      if (!minor[a] && !(crossed[a] && products_.empty())) continue;
      raise(a, hasTransform ? kTransformRows : kShortestRun, kLanes);
      ++minors;
    }
    transposes_ = minors > 1;
    return target;
  }

  void grow(double target) {
    for (const std::size_t a : std::views::reverse(live_)) {
      double elements = 1;
      for (const Walk& walk : walks_) elements = std::max(elements, elementsInTile(*walk.shape, walk.digits));
      const double factor = std::min(target / elements,
                                     tileCount() / std::clamp(stage_.operations / kCostPerTask, 1.0, 2 * kEnoughTiles));
      if (factor < 2) return;
      const double length = std::floor(factor * static_cast<double>(stage_.axes[a].tile));
      raise(a, length, length >= kShortestRun || stage_.axes[a].tile == kLanes ? kLanes : 1);
    }
  }

  // Whether tiles cut across the rows of a large array, so that each takes a little of very many.
  bool readsStrips(const Walk& walk) const {
    constexpr double kMostRows = 512;
    if (!products_.empty() || transforms(*walk.step) ||
        walk.shape->elementCount() < 16 * static_cast<std::int64_t>(kTileElements))
      return false;
    auto run = static_cast<double>(walk.shape->elementCount());
    for (const std::size_t a : live_) {
      if (share(walk.digits, a) < 1)
        run = std::min(run, static_cast<double>(layoutStride(*walk.shape, walk.digits[a]) * stage_.axes[a].tile));
    }
    return run < 4 * kShortestRun && elementsInTile(*walk.shape, walk.digits) > kMostRows * run;
  }

  const FusedGraph& graph_;
  CpuStage& stage_;
  std::vector<std::size_t> live_;
  std::vector<Walk> walks_;
  std::vector<CpuStep*> products_;
  std::int64_t largest_ = 0;
  bool transposes_ = false;
};

}  // namespace

bool chooseTiles(const FusedGraph& graph, CpuStage& stage, const std::vector<bool>& crossed, double magnification,
                 std::int64_t cores) {
  return Tiler(graph, stage).choose(crossed, magnification, cores);
}

bool contractsAlongMemory(const FusedGraph& graph, const Node& product, Side side) {
  if (product.opcode() != Opcode::Dot) return false;
  const Shape& operand = *graph[product.operands[side == Side::Left ? 0 : 1]].shape;
  const DimSpan contracting =
      product.instruction->attributes.ints(side == Side::Left ? Attr::LhsContractingDims : Attr::RhsContractingDims);
  return !contracting.empty() && contracting.back() == operand.minorToMajor.front();
}

std::int64_t mostTasks(const FusedGraph& graph, const CpuStage& stage) {
  constexpr std::int64_t kTermsPerPartial = 16;
  std::int64_t most = std::numeric_limits<std::int32_t>::max();
  for (const CpuStep& step : stage.steps) {
    if (step.kind == CpuStep::Kind::Accumulate)
      most = std::min(most, termsOf(graph, graph[step.node]) / kTermsPerPartial);
  }
  return std::max<std::int64_t>(most, 1);
}

}  // namespace fusescope::ir
