#include "engine/passes/parallel/xla_tasks.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "engine/analysis/sharing.h"
#include "engine/hlo/graph.h"

namespace fusescope {
namespace {

using Basis = XlaTaskTarget::Basis;

constexpr double kCacheBytes = 256 * 1024;
constexpr double kCyclesPerTask = 100'000;

bool isLibraryDot(const Module& module, const Instruction& dot) {
  const auto isMatrix = [](const Shape& shape) {
    return shape.rank() == 2 && isFloat(shape.type) && shape.elementCount() > 0;
  };
  return isMatrix(module.operand(dot, 0).shape) && isMatrix(module.operand(dot, 1).shape) && isMatrix(dot.shape) &&
         dot.shape.trueRank() == 2;
}

bool isLibraryConvolution(const Module& module, const Instruction& convolution) {
  const DimLabels& labels = convolution.attributes.dimLabels();
  const auto spatial = static_cast<std::int64_t>(labels.inputSpatial.size());
  const auto countsFrom = [](const Dims& dims, std::int64_t first) {
    return std::ranges::all_of(dims, [&](std::int64_t dim) { return dim == first++; });
  };
  return module.operand(convolution, 0).shape.elementCount() > 0 &&
         module.operand(convolution, 1).shape.elementCount() > 0 && !isComplex(convolution.shape.type) &&
         std::ranges::none_of(convolution.attributes.window(), &WindowDim::reversed) && spatial <= 2 &&
         labels.inputBatch == 0 && labels.outputBatch == 0 && labels.kernelInputFeature == spatial &&
         countsFrom(labels.inputSpatial, 1) && countsFrom(labels.outputSpatial, 1) &&
         countsFrom(labels.kernelSpatial, 0);
}

// Whether each element of the result can be computed alone.
bool isOutputLoop(const Module& module, const Instruction& instruction, CostRevision revision) {
  switch (instruction.opcode) {
    case Opcode::Fusion:
      return instruction.attributes.text(Attr::Kind) == "kLoop" &&
             std::ranges::none_of(module[instruction.attributes.computation(Attr::Calls)].instructions,
                                  [&](InstrId id) {
                                    const Opcode inner = module[id].opcode;
                                    return inner == Opcode::Scatter || inner == Opcode::Sort || inner == Opcode::Rng;
                                  });
    case Opcode::Broadcast:
    case Opcode::Concatenate:
    case Opcode::Convolution:
    case Opcode::DynamicSlice:
    case Opcode::DynamicUpdateSlice:
    case Opcode::Gather:
    case Opcode::Iota:
    case Opcode::Pad:
    case Opcode::Reduce:
    case Opcode::ReduceWindow:
    case Opcode::Reshape:
    case Opcode::Reverse:
    case Opcode::Slice:
    case Opcode::Transpose:
      return true;
    case Opcode::Dot:
    case Opcode::BatchNormInference:
      return revision == CostRevision::Year2018;
    default:
      return hasTrait(instruction.opcode, kElementwise) && instruction.opcode != Opcode::Rng;
  }
}

std::optional<Basis> exclusionOf(const Module& module, const Instruction& kernel, CostRevision revision) {
  if (kernel.opcode == Opcode::CustomCall || kernel.opcode == Opcode::Fft ||
      (kernel.opcode == Opcode::Dot && isLibraryDot(module, kernel)) ||
      (kernel.opcode == Opcode::Convolution && isLibraryConvolution(module, kernel))) {
    return Basis::OwnThreads;
  }
  if (kernel.isOpaque() || !isOutputLoop(module, kernel, revision)) return Basis::SpecialLoop;
  const bool today = revision == CostRevision::Today;
  if (kernel.shape.isTuple() && (!today || kernel.opcode != Opcode::Fusion)) return Basis::TupleResult;
  if (today && !sharingOf(module, kernel).must.empty()) return Basis::InPlace;
  return std::nullopt;
}

// One failure anywhere puts the whole module on the simple model.
bool costAnalysisFails(const Module& module, CostRevision revision) {
  return std::ranges::any_of(calleesFirst(module, module.entry), [&](CompId computation) {
    return std::ranges::any_of(module[computation].instructions, [&](InstrId id) {
      return module[id].opcode == Opcode::Unknown ||
             (module[id].opcode == Opcode::CustomCall && revision == CostRevision::Year2018);
    });
  });
}

XlaTaskTarget clamped(Basis basis, double cost, double costPerTask, std::int64_t cap) {
  const double tasks = std::clamp(std::floor(cost / costPerTask), 1.0, static_cast<double>(cap));
  return {basis, cost, costPerTask, cap, static_cast<std::int64_t>(tasks)};
}

}  // namespace

XlaTaskRule::XlaTaskRule(const Module& module, const XlaTaskOptions& options)
    : module_(module),
      options_(options),
      entered_(module.computationIdLimit(), false),
      hasFigures_(module.instructionIdLimit(), options.revision == CostRevision::Today) {
  options_.simpleModel = options.simpleModel || costAnalysisFails(module, options.revision);
  entered_[indexOf(module.entry)] = true;
  const std::vector<CompId> computations = sequentialComputations(module);
  for (const CompId computation : std::views::reverse(computations)) {
    if (!entered_[indexOf(computation)]) continue;
    for (const InstrId id : module[computation].instructions) {
      const Instruction& caller = module[id];
      if (caller.opcode == Opcode::While) {
        entered_[indexOf(caller.attributes.computation(Attr::Body))] = true;
      } else if (caller.opcode == Opcode::Call ||
                 (caller.opcode == Opcode::Conditional && options.revision == CostRevision::Today)) {
        for (const CompId callee : caller.callees()) entered_[indexOf(callee)] = true;
      }
    }
  }
  // In 2018 only what the entry's root depends on keeps its figures.
  hasFigures_[indexOf(module.entryComputation().root)] = true;
  for (const InstrId id : std::views::reverse(module.entryComputation().instructions)) {
    if (!hasFigures_[indexOf(id)]) continue;
    for (const InstrId operand : module[id].operands) hasFigures_[indexOf(operand)] = true;
    for (const InstrId predecessor : module[id].controlPredecessors) hasFigures_[indexOf(predecessor)] = true;
  }
}

XlaTaskTarget XlaTaskRule::targetOf(const Instruction& kernel) const {
  if (!entered_[indexOf(kernel.parent)]) return {Basis::NotReached};
  if (const std::optional<Basis> exclusion = exclusionOf(module_, kernel, options_.revision)) return {*exclusion};
  const auto resultBytes = static_cast<double>(partitionedShape(kernel).byteSize());
  if (options_.simpleModel) return clamped(Basis::Simple, resultBytes, kCacheBytes, options_.maxParallelism);

  const Cost cost = hasFigures_[indexOf(kernel.id)] ? costOf(module_, kernel, options_.revision) : Cost();
  if (cost.flops > std::max(1.0, cost.bytesAccessed)) {
    return clamped(Basis::ComputeBound, cost.flops + 2 * cost.transcendentals + 10 * cost.bytesAccessed, kCyclesPerTask,
                   options_.maxParallelism);
  }
  const auto cap = static_cast<std::int64_t>(std::ceil(std::sqrt(options_.cpuCount)));
  if (options_.revision == CostRevision::Year2018) return clamped(Basis::MemoryBound, resultBytes, kCacheBytes, cap);
  return clamped(Basis::MemoryBound, cost.bytesAccessed, kCacheBytes, std::min(options_.maxParallelism, cap));
}

Dims partitionCounts(const Shape& shape, std::int64_t tasks) {
  Dims sizes;
  for (int place = shape.rank() - 1; place > 0 && product(sizes) < tasks; --place) {
    sizes.push_back(shape.dims[shape.minorToMajor[place]]);
  }
  tasks = std::min(tasks, product(sizes));
  if (tasks <= 1 || shape.elementCount() == 0 || shape.dynamicDims != 0) return {};

  // Truncated as XLA truncates it, which makes the cube root of 64 come out as 3.
  const auto share =
      static_cast<std::int64_t>(std::pow(static_cast<double>(tasks), 1.0 / static_cast<double>(sizes.size())));
  Dims counts;
  for (const std::int64_t size : sizes) counts.push_back(std::min(size, share));
  for (std::size_t i = 0; i < counts.size() && product(counts) < tasks; ++i) {
    const std::int64_t others = product(counts) / counts[i];
    counts[i] = std::max(counts[i], std::min(sizes[i], tasks / others));
  }
  return product(counts) > 1 ? counts : Dims();
}

const Shape& partitionedShape(const Instruction& kernel) {
  const Shape* shape = &kernel.shape;
  while (shape->isTuple() && !shape->elements.empty()) shape = &shape->elements.front();
  return *shape;
}

}  // namespace fusescope
