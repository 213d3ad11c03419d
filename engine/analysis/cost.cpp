#include "engine/analysis/cost.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace fusescope {
namespace {

constexpr double kPointerBytes = 8;

double bytesOf(const Shape& shape) { return static_cast<double>(shape.byteSize()); }

// Of the first array, which stands for all in a variadic op.
double elementsOf(const Shape& shape) {
  if (!shape.isTuple()) return static_cast<double>(shape.elementCount());
  return shape.elements.empty() ? 0 : elementsOf(shape.elements.front());
}

bool isTranscendental(Opcode opcode, CostRevision revision) {
  if (revision == CostRevision::Today) return hasTrait(opcode, kTranscendental);
  return opcode == Opcode::Exponential || opcode == Opcode::Power || opcode == Opcode::Tanh || opcode == Opcode::Sine ||
         opcode == Opcode::Cosine;
}

// The (output, tap) pairs along one dimension that land on input, not on padding or a hole of dilation.
double tapsOnInput(const WindowDim& window, std::int64_t inputSize, std::int64_t outputSize) {
  if (inputSize <= 0 || outputSize <= 0) return 0;
  const std::int64_t period = window.baseDilation / std::gcd(window.stride, window.baseDilation);
  constexpr double kMostSteps = 1e7;
  if (static_cast<double>(window.size) * static_cast<double>(period) > kMostSteps) {
    return static_cast<double>(window.size) * static_cast<double>(outputSize) /
           static_cast<double>(window.baseDilation);
  }
  const std::int64_t lastInput = (inputSize - 1) * window.baseDilation;
  double pairs = 0;
  for (std::int64_t tap = 0; tap < window.size; ++tap) {
    const std::int64_t origin = tap * window.windowDilation - window.padLow;
    if (origin > lastInput) break;
    const std::int64_t first = origin >= 0 ? 0 : (window.stride - 1 - origin) / window.stride;
    const std::int64_t last = std::min(outputSize - 1, (lastInput - origin) / window.stride);
    for (std::int64_t output = first; output <= last && output < first + period; ++output) {
      if ((origin + output * window.stride) % window.baseDilation != 0) continue;
      const std::int64_t hits = (last - output) / period + 1;
      pairs += static_cast<double>(hits);
    }
  }
  return pairs;
}

class CostAnalysis {
 public:
  CostAnalysis(const Module& module, CostRevision revision) : module_(module), revision_(revision) {}

  Cost of(const Instruction& instruction) {
    if (instruction.opcode == Opcode::Tuple) {
      return {.bytesAccessed = kPointerBytes * static_cast<double>(instruction.operands.size())};
    }
    if (hasTrait(instruction.opcode, kNoWork)) return {};
    if (instruction.opcode == Opcode::CustomCall || instruction.opcode == Opcode::Unknown) return {.known = false};
    if (hasTrait(instruction.opcode, kControlFlow)) return ofControlFlow(instruction);
    Cost cost = arithmetic(instruction);
    cost.bytesAccessed = bytesAccessed(instruction);
    return cost;
  }

 private:
  static void add(Cost& sum, const Cost& part) {
    sum.flops += part.flops;
    sum.transcendentals += part.transcendentals;
    sum.bytesAccessed += part.bytesAccessed;
    sum.known = sum.known && part.known;
  }

  // Remembered, since calls that share callees would otherwise take exponential time.
  Cost of(CompId computation) {
    if (const auto found = computations_.find(computation); found != computations_.end()) return found->second;
    Cost sum;
    for (const InstrId id : module_[computation].instructions) add(sum, of(module_[id]));
    return computations_[computation] = sum;
  }

  // A conditional costs as much as its dearest branch.
  Cost ofControlFlow(const Instruction& instruction) {
    Cost total;
    for (const CompId callee : instruction.callees()) {
      const Cost part = of(callee);
      if (instruction.opcode != Opcode::Conditional) {
        add(total, part);
        continue;
      }
      total = {std::max(total.flops, part.flops), std::max(total.transcendentals, part.transcendentals),
               std::max(total.bytesAccessed, part.bytesAccessed), total.known && part.known};
    }
    return total;
  }

  Cost applied(const Instruction& instruction, Attr key, double times) {
    const Cost body = of(instruction.attributes.computation(key));
    times = std::max(times, 0.0);
    return {.flops = body.flops * times, .transcendentals = body.transcendentals * times, .known = body.known};
  }

  const Shape& operandShape(const Instruction& instruction, std::size_t slot) const {
    return module_.operand(instruction, slot).shape;
  }

  static double windowElements(const Instruction& instruction) {
    double elements = 1;
    for (const WindowDim& dim : instruction.attributes.window()) elements *= static_cast<double>(dim.size);
    return elements;
  }

  double convolutionFlops(const Instruction& convolution) const {
    const DimLabels& labels = convolution.attributes.dimLabels();
    const Dims& output = convolution.shape.dims;
    double flops = 2 * static_cast<double>(output[labels.outputBatch]) *
                   static_cast<double>(operandShape(convolution, 1).dims[labels.kernelInputFeature]) *
                   static_cast<double>(output[labels.outputFeature]);
    const absl::Span<const WindowDim> window = convolution.attributes.window();
    for (std::size_t i = 0; i < window.size(); ++i) {
      flops *= tapsOnInput(window[i], operandShape(convolution, 0).dims[labels.inputSpatial[i]],
                           output[labels.outputSpatial[i]]);
    }
    return flops;
  }

  Cost arithmetic(const Instruction& instruction) {
    const double results = elementsOf(instruction.shape);
    switch (instruction.opcode) {
      case Opcode::Fusion:
        return of(instruction.attributes.computation(Attr::Calls));
      case Opcode::Map:
        return applied(instruction, Attr::ToApply, results);
      case Opcode::Reduce:
        return applied(instruction, Attr::ToApply, elementsOf(operandShape(instruction, 0)) - results);
      case Opcode::ReduceWindow:
        return applied(instruction, Attr::ToApply, results * (windowElements(instruction) - 1));
      case Opcode::Scatter:
        return applied(instruction, Attr::ToApply, elementsOf(module_[instruction.operands.back()].shape));
      case Opcode::SelectAndScatter: {
        const double sources = elementsOf(operandShape(instruction, 1));
        Cost cost = applied(instruction, Attr::Select, sources * (windowElements(instruction) - 1));
        add(cost, applied(instruction, Attr::Scatter, sources));
        return cost;
      }
      case Opcode::Dot: {
        double flops = 2 * results;
        for (const std::int64_t dim : instruction.attributes.ints(Attr::LhsContractingDims)) {
          flops *= static_cast<double>(operandShape(instruction, 0).dims[dim]);
        }
        return {.flops = flops};
      }
      case Opcode::Convolution:
        return {.flops = convolutionFlops(instruction)};
      case Opcode::Sort:
        return {.flops = results * std::ceil(std::log2(std::max(results, 1.0)))};
      case Opcode::Copy:
        return {};
      case Opcode::Select:
        return {.flops = revision_ == CostRevision::Today ? results : 0};
      default:
        if (!hasTrait(instruction.opcode, kElementwise)) return {};
        return isTranscendental(instruction.opcode, revision_) ? Cost{.transcendentals = results}
                                                               : Cost{.flops = results};
    }
  }

  double bytesAccessed(const Instruction& instruction) const {
    const double result = bytesOf(instruction.shape);
    switch (instruction.opcode) {
      case Opcode::Slice:
      case Opcode::DynamicSlice:
        return 2 * result;
      case Opcode::DynamicUpdateSlice:
        return 2 * bytesOf(operandShape(instruction, 1));
      case Opcode::Gather:
        return 2 * result + bytesOf(operandShape(instruction, 1));
      case Opcode::Scatter: {
        const std::size_t indices = instruction.operands.size() / 2;
        double bytes = bytesOf(operandShape(instruction, indices));
        for (std::size_t slot = indices + 1; slot < instruction.operands.size(); ++slot) {
          bytes += 3 * bytesOf(operandShape(instruction, slot));
        }
        return bytes;
      }
      default:
        break;
    }
    if (instruction.opcode == Opcode::Fusion && revision_ == CostRevision::Today) {
      return result + bytesReadByFusion(instruction);
    }
    double bytes = result;
    for (const InstrId operand : instruction.operands) bytes += bytesOf(module_[operand].shape);
    return bytes;
  }

  // An operand that is only sliced counts by its slices.
  double bytesReadByFusion(const Instruction& fusion) const {
    const Computation& body = module_[fusion.attributes.computation(Attr::Calls)];
    std::vector<double> sliced(body.parameters.size(), 0);
    std::vector<bool> whole(body.parameters.size(), false);
    for (const InstrId id : body.instructions) {
      const Instruction& user = module_[id];
      if (user.opcode == Opcode::Parameter && id == body.root) whole[user.parameterNumber] = true;
      for (std::size_t slot = 0; slot < user.operands.size(); ++slot) {
        const Instruction& operand = module_.operand(user, slot);
        if (operand.opcode != Opcode::Parameter) continue;
        if (slot == 0 && (user.opcode == Opcode::Slice || user.opcode == Opcode::DynamicSlice)) {
          sliced[operand.parameterNumber] += bytesOf(user.shape);
        } else {
          whole[operand.parameterNumber] = true;
        }
      }
    }
    double bytes = 0;
    for (std::size_t i = 0; i < sliced.size(); ++i) bytes += whole[i] ? bytesOf(operandShape(fusion, i)) : sliced[i];
    return bytes;
  }

  const Module& module_;
  CostRevision revision_;
  std::map<CompId, Cost> computations_;
};

}  // namespace

Cost costOf(const Module& module, const Instruction& instruction, CostRevision revision) {
  return CostAnalysis(module, revision).of(instruction);
}

}  // namespace fusescope
