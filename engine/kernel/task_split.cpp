#include "engine/kernel/task_split.h"

#include <algorithm>
#include <bit>
#include <string>

#include <absl/algorithm/container.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "engine/analysis/cost.h"

namespace fusescope {
namespace {

constexpr std::int64_t kVectorElements = 16;
constexpr std::int64_t kCachedBytes = 256 * 1024;
// Every tile packs its own copy of the operands, which only pays with this many multiplications.
constexpr double kProductsPerTile = 2'000'000;

std::int64_t ceilDiv(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

const Shape& firstArray(const Shape& shape) {
  const Shape* part = &shape;
  while (part->isTuple() && !part->elements.empty()) part = &part->elements.front();
  return *part;
}

DimensionCut evenCut(std::int64_t dimension, std::int64_t size, std::int64_t count, bool wholeVectors) {
  std::int64_t length = ceilDiv(size, count);
  if (wholeVectors) {
    const std::int64_t granule = length >= 1024 ? 4 * kVectorElements : kVectorElements;
    if (length >= granule) length = ceilDiv(length, granule) * granule;
  }
  return {.dimension = dimension, .count = ceilDiv(size, length), .length = length};
}

// Below the cap it is a power of two, which divides evenly among most numbers of threads.
std::int64_t wantedTasks(double worthwhile, std::int64_t cores) {
  if (worthwhile >= static_cast<double>(cores)) return cores;
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(1.0, worthwhile))));
}

void recordLimit(TaskSplit& split, std::int64_t wanted) {
  split.limit = wanted == split.cap ? TaskSplit::Limit::Cores : TaskSplit::Limit::Cost;
  if (2 * split.taskCount() <= wanted) split.limit = TaskSplit::Limit::Shape;
}

TaskSplit splitWhere(const Shape& shape, TaskSplit::Space space, double cost, std::int64_t cores,
                     absl::FunctionRef<bool(std::int64_t)> mayCut) {
  Dims order;
  for (const std::int64_t dimension : majorToMinor(shape)) {
    if (mayCut(dimension)) order.push_back(dimension);
  }
  TaskSplit split = splitDimensions(shape.dims, order, cost, cores);
  split.space = space;
  return split;
}

// Two tasks must never reach one element, whatever the indices hold.
TaskSplit splitScatter(const Module& module, const Instruction& scatter, double cost, std::int64_t cores) {
  const Attributes& attributes = scatter.attributes;
  const Shape& updates = module.operand(scatter, scatter.operands.size() - 1).shape;
  const DimSpan windowDims = attributes.ints(Attr::UpdateWindowDims);
  std::int64_t windows = 1;
  for (std::int64_t dimension = 0; dimension < updates.rank(); ++dimension) {
    if (!absl::c_linear_search(windowDims, dimension)) windows *= updates.dims[dimension];
  }
  Dims safe;
  std::size_t next = 0;
  for (std::int64_t target = 0; target < module.operand(scatter, 0).shape.rank(); ++target) {
    if (absl::c_linear_search(attributes.ints(Attr::InsertedWindowDims), target) ||
        absl::c_linear_search(attributes.ints(Attr::InputBatchingDims), target)) {
      continue;
    }
    const std::int64_t dimension = windowDims[next++];
    if (windows == 1 || !absl::c_linear_search(attributes.ints(Attr::ScatterDimsToOperandDims), target)) {
      safe.push_back(dimension);
    }
  }
  return splitWhere(updates, TaskSplit::Space::Update, cost, cores,
                    [&](std::int64_t dimension) { return absl::c_linear_search(safe, dimension); });
}

struct MatrixSizes {
  std::int64_t batches = 1, rows = 1, columns = 1, depth = 1;
};

MatrixSizes matrixSizes(const Module& module, const Instruction& instruction) {
  const Shape& lhs = module.operand(instruction, 0).shape;
  const Shape& rhs = module.operand(instruction, 1).shape;
  MatrixSizes sizes;
  if (lhs.elementCount() == 0 || rhs.elementCount() == 0) return sizes;
  if (instruction.opcode == Opcode::Convolution) {
    sizes.columns = rhs.dims[instruction.attributes.dimLabels().kernelOutputFeature];
    sizes.depth = rhs.elementCount() / sizes.columns;
    sizes.rows = instruction.shape.elementCount() / sizes.columns;
    return sizes;
  }
  for (const std::int64_t d : instruction.attributes.ints(Attr::LhsBatchDims)) sizes.batches *= lhs.dims[d];
  for (const std::int64_t d : instruction.attributes.ints(Attr::LhsContractingDims)) sizes.depth *= lhs.dims[d];
  sizes.rows = lhs.elementCount() / sizes.batches / sizes.depth;
  sizes.columns = rhs.elementCount() / sizes.batches / sizes.depth;
  return sizes;
}

// Batches first, then tiles as near to square as halving gets them. A convolution's tasks each gather their own
// patches, so only its rows are cut.
TaskSplit splitMatrices(const Module& module, const Instruction& instruction, double cost, std::int64_t cores) {
  const MatrixSizes sizes = matrixSizes(module, instruction);
  const double products = static_cast<double>(instruction.shape.elementCount()) * static_cast<double>(sizes.depth);
  const std::int64_t wanted = wantedTasks(products / kProductsPerTile, cores);
  TaskSplit split{.space = TaskSplit::Space::MatrixTiles,
                  .dims = {sizes.batches, sizes.rows, sizes.columns},
                  .cost = cost,
                  .cap = cores};
  Dims counts = {std::min(sizes.batches, wanted), 1, 1};
  while (2 * product(counts) <= wanted) {
    const bool byRows = instruction.opcode == Opcode::Convolution || sizes.rows / counts[1] > sizes.columns / counts[2];
    counts[byRows ? 1 : 2] *= 2;
  }
  for (std::int64_t dimension = 0; dimension < 3; ++dimension) {
    const DimensionCut cut = evenCut(dimension, split.dims[dimension], counts[dimension], dimension > 0);
    if (cut.count > 1) split.cuts.push_back(cut);
  }
  recordLimit(split, wanted);
  return split;
}

// The outputs of a fusion, seen through tuples and bitcasts, and the reductions and products with steps of their own.
std::vector<const Instruction*> stepsOf(const Module& module, const Instruction& fusion, std::int64_t cores) {
  const Computation& body = module[fusion.attributes.computation(Attr::Calls)];
  std::vector<const Instruction*> steps;
  for (const InstrId id : body.instructions) {
    if (reducesInTwoSteps(module, module[id], cores) || usesMatrixLibrary(module, module[id])) {
      steps.push_back(&module[id]);
    }
  }
  std::vector<InstrId> pending = {body.root};
  while (!pending.empty()) {
    const Instruction& next = module[pending.back()];
    pending.pop_back();
    if (next.opcode == Opcode::Tuple) {
      pending.insert(pending.end(), next.operands.rbegin(), next.operands.rend());
    } else if (next.opcode == Opcode::Bitcast) {
      pending.push_back(next.operands[0]);
    } else {
      steps.push_back(&next);
    }
  }
  return steps;
}

}  // namespace

std::int64_t TaskSplit::taskCount() const {
  std::int64_t count = 1;
  for (const DimensionCut& cut : cuts) count *= cut.count;
  return count;
}

const DimensionCut* TaskSplit::cutOf(std::int64_t dimension) const {
  const auto found = std::ranges::find(cuts, dimension, &DimensionCut::dimension);
  return found == cuts.end() ? nullptr : &*found;
}

Dims majorToMinor(const Shape& shape) { return {shape.minorToMajor.rbegin(), shape.minorToMajor.rend()}; }

double taskCost(const Module& module, const Instruction& instruction) {
  const Cost cost = costOf(module, instruction);
  return std::max(0.0, cost.flops + 20 * cost.transcendentals + cost.bytesAccessed);
}

std::optional<TaskSplit> xlaPartition(const Instruction& kernel) {
  absl::string_view text = kernel.attributes.text(Attr::BackendConfig);
  const std::size_t key = text.find("outer_dimension_partitions");
  const std::size_t open = text.find('[', key);
  if (open == absl::string_view::npos) return std::nullopt;
  text = text.substr(open + 1, text.find(']', open) - open - 1);

  const Shape& shape = firstArray(kernel.shape);
  const Dims order = majorToMinor(shape);
  TaskSplit split{.dims = shape.dims, .limit = TaskSplit::Limit::XlaPartition};
  std::size_t next = 0;
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(",\"\\ "), absl::SkipEmpty())) {
    std::int64_t count = 0;
    if (next == order.size() || !absl::SimpleAtoi(word, &count)) return std::nullopt;
    const std::int64_t dimension = order[next++];
    if (count < 1 || count > shape.dims[dimension]) return std::nullopt;
    if (count > 1)
      split.cuts.push_back({.dimension = dimension, .count = count, .length = shape.dims[dimension] / count});
  }
  if (next == 0) return std::nullopt;
  split.cap = split.taskCount();
  return split;
}

TaskSplit splitDimensions(DimSpan dims, DimSpan order, double cost, std::int64_t cores) {
  TaskSplit split{.dims = Dims(dims.begin(), dims.end()), .cost = cost, .cap = cores};
  const std::int64_t wanted = product(dims) == 0 ? 1 : wantedTasks(cost / kCostPerTask, cores);
  std::int64_t missing = wanted;
  for (const std::int64_t dimension : order) {
    if (missing < 2) break;
    if (dims[dimension] < 2) continue;
    split.cuts.push_back(evenCut(dimension, dims[dimension], missing, dimension == order.back()));
    missing = dims[dimension] < missing ? missing / dims[dimension] : 1;
  }
  recordLimit(split, wanted);
  return split;
}

bool reducesInTwoSteps(const Module& module, const Instruction& reduce, std::int64_t cores) {
  if (reduce.opcode != Opcode::Reduce) return false;
  const Shape& input = module.operand(reduce, 0).shape;
  const std::int64_t results = firstArray(reduce.shape).elementCount();
  if (input.byteSize() < kCachedBytes || input.elementCount() / results < 64) return false;
  std::int64_t keptWidth = 1;
  for (const std::int64_t dimension : input.minorToMajor) {
    if (input.dims[dimension] > 1 && absl::c_linear_search(reduce.attributes.dimensions(), dimension)) break;
    keptWidth *= input.dims[dimension];
  }
  return keptWidth > 4 * kVectorElements || results < cores;
}

bool usesMatrixLibrary(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Dot && instruction.opcode != Opcode::Convolution) return false;
  if (!isFloat(instruction.shape.type) || instruction.attributes.integer(Attr::FeatureGroupCount, 1) != 1 ||
      instruction.attributes.integer(Attr::BatchGroupCount, 1) != 1) {
    return false;
  }
  // Thin or tiny products are reductions, and generated loops do them without packing anything.
  const MatrixSizes sizes = matrixSizes(module, instruction);
  return std::min({sizes.rows, sizes.columns, sizes.depth}) >= 4 &&
         static_cast<double>(sizes.rows * sizes.columns) * static_cast<double>(sizes.depth) > 4096;
}

TaskSplit splitInstruction(const Module& module, const Instruction& instruction, double cost, std::int64_t cores) {
  using Space = TaskSplit::Space;
  const auto any = [](std::int64_t /*dimension*/) { return true; };
  const Shape& result = firstArray(instruction.shape);
  if (usesMatrixLibrary(module, instruction)) return splitMatrices(module, instruction, cost, cores);
  if (reducesInTwoSteps(module, instruction, cores)) {
    // Partial results must stay far smaller than the input.
    const Shape& input = module.operand(instruction, 0).shape;
    const std::int64_t height = input.elementCount() / result.elementCount();
    const bool reducesMajor = absl::c_linear_search(instruction.attributes.dimensions(), input.minorToMajor.back());
    TaskSplit split =
        splitWhere(input, Space::ReductionInput, cost, reducesMajor ? std::min(cores, height / 16) : cores, any);
    if (split.cap < cores && split.limit == TaskSplit::Limit::Cores) split.limit = TaskSplit::Limit::Shape;
    split.cap = cores;
    return split;
  }
  switch (instruction.opcode) {
    case Opcode::DynamicUpdateSlice:
      return splitWhere(module.operand(instruction, 1).shape, Space::Update, cost, cores, any);
    case Opcode::Scatter:
      return splitScatter(module, instruction, cost, cores);
    case Opcode::SelectAndScatter:
      return splitWhere(module.operand(instruction, 1).shape, Space::Update, cost, cores, [&](std::int64_t dimension) {
        const WindowDim& window = instruction.attributes.window()[dimension];
        return (window.size - 1) * window.windowDilation < window.stride;
      });
    case Opcode::Sort:
      return splitWhere(result, Space::Result, cost, cores,
                        [&](std::int64_t dimension) { return dimension != instruction.attributes.dimensions()[0]; });
    case Opcode::Topk:
      return splitWhere(result, Space::Result, cost, cores,
                        [&](std::int64_t dimension) { return dimension != result.rank() - 1; });
    default:
      return splitWhere(result, Space::Result, cost, cores, any);
  }
}

TaskSplit splitKernel(const Module& module, const Instruction& kernel, std::int64_t cores) {
  const double cost = taskCost(module, kernel);
  if (std::optional<TaskSplit> given = xlaPartition(kernel)) {
    given->cost = cost;
    return *given;
  }
  if (kernel.opcode != Opcode::Fusion) return splitInstruction(module, kernel, cost, cores);
  std::optional<TaskSplit> largest;
  for (const Instruction* step : stepsOf(module, kernel, cores)) {
    TaskSplit split = splitInstruction(module, *step, cost, cores);
    if (!largest || product(split.dims) > product(largest->dims)) largest = std::move(split);
  }
  return largest.value_or(TaskSplit{.cost = cost, .cap = cores});
}

}  // namespace fusescope
