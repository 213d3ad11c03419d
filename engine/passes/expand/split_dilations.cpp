#include <algorithm>

#include "engine/base/limits.h"
#include "engine/kernel/rounding.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/expand/terms.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace terms {
namespace {

constexpr std::int64_t kMostPhases = 16;

bool hasHoles(const WindowDim& along) {
  return along.baseDilation > 1 && along.stride == 1 && along.windowDilation == 1;
}

// Every s-th output meets inputs only at every s-th tap, so each such phase is a convolution of its own.
Term convolvedInPhases(Term input, Term kernel, const Attributes& attributes, const Shape& result) {
  std::vector<WindowDim> window(attributes.window().begin(), attributes.window().end());
  const auto d = std::ranges::find_if(window, hasHoles) - window.begin();
  if (d == std::ssize(window)) return apply(Opcode::Convolution, result, {input, kernel}, attributes);
  const DimLabels& labels = attributes.dimLabels();
  const auto taps = static_cast<int>(labels.kernelSpatial[d]);
  const auto places = static_cast<int>(labels.outputSpatial[d]);
  const WindowDim whole = window[d];
  const std::int64_t phases = whole.baseDilation;
  if (whole.reversed) kernel = reverse(kernel, taps);
  Shape part = result;
  part.dims[places] = ceilDiv(result.dims[places], phases);
  Dims apart = part.dims;
  apart.insert(apart.begin() + places + 1, 1);

  Terms parts;
  for (std::int64_t phase = 0; phase < phases; ++phase) {
    const std::int64_t first = ((whole.padLow - phase) % phases + phases) % phases;
    if (first >= whole.size) {
      parts.push_back(filled(input, result.type, apart, 0));
      continue;
    }
    const Term some = slice(kernel, taps, first, whole.size, phases);
    window[d] = {.size = some.size(taps), .padLow = (whole.padLow - phase - first) / phases};
    window[d].padHigh = part.dims[places] + window[d].size - 1 - input.size(static_cast<int>(labels.inputSpatial[d])) -
                        window[d].padLow;
    parts.push_back(
        reshape(convolvedInPhases(input, some, Attributes(attributes).set(Attr::Window, window), part), apart));
  }
  part.dims[places] *= phases;
  return slice(reshape(concatenate(parts, places + 1), part.dims), places, 0, result.dims[places]);
}

}  // namespace
}  // namespace terms

absl::Status splitDilations(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& it) {
    if (it.opcode != Opcode::Convolution || !isPlain(edit, it) || it.shape.rank() >= limits::kRank) return;
    std::int64_t phases = 1;
    for (const WindowDim& along : it.attributes.window())
      phases *= terms::hasHoles(along) && phases <= terms::kMostPhases
                    ? std::min(along.baseDilation, terms::kMostPhases + 1)
                    : 1;
    const auto isFilled = [&](InstrId id) {
      return edit[id].shape.dynamicDims == 0 && edit[id].shape.elementCount() > 0;
    };
    if (phases == 1 || phases > terms::kMostPhases || !isFilled(it.id) || !std::ranges::all_of(it.operands, isFilled))
      return;
    const terms::Origin origin{edit, it.id};
    terms::replaceOrigin(terms::convolvedInPhases({&origin, it.operands[0]}, {&origin, it.operands[1]},
                                                  Attributes(it.attributes),
                                                  Shape::array(it.shape.type, it.shape.dims)));
  });
}

}  // namespace fusescope
