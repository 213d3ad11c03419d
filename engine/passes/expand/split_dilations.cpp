// With s - 1 holes between its inputs, every s-th output of a convolution meets inputs only at every s-th tap. So each
// such phase is a small convolution without holes.
#include <algorithm>

#include "engine/base/limits.h"
#include "engine/kernel/rounding.h"
#include "engine/kernel/schedule/digits.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/expand/terms.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace terms {
namespace {

constexpr std::int64_t kMostConvolutions = 64;

std::int64_t remainderOf(std::int64_t value, std::int64_t divisor) { return (value % divisor + divisor) % divisor; }

Term cutInTwo(Term x, std::int64_t dimension, std::int64_t inner) {
  Dims dims = x.dims();
  dims[dimension] /= inner;
  dims.insert(dims.begin() + dimension + 1, inner);
  return reshape(x, dims);
}

// Makes dimension `from` the inner or the outer part of the one that is `to` without it.
Term joinedInto(Term x, std::int64_t from, std::int64_t to, bool asInner) {
  Dims order = ir::otherDimensions(x.rank(), {from});
  Dims dims = x.dims();
  dims.erase(dims.begin() + from);
  dims[to] *= x.dims()[from];
  order.insert(order.begin() + to + (asInner ? 1 : 0), from);
  return reshape(transpose(x, order), dims);
}

struct Convolution {
  Term input, kernel;
  Attributes attributes;
  Shape result;

  const DimLabels& labels() const { return attributes.dimLabels(); }
  // With those taps along one dimension, and that many results from them.
  Convolution withoutHoles(std::size_t d, Term taps, std::int64_t padLow, std::int64_t count) const {
    Convolution made = {input, taps, attributes, result};
    std::vector<WindowDim> window(attributes.window().begin(), attributes.window().end());
    const std::int64_t size = taps.dims()[labels().kernelSpatial[d]];
    window[d] = {
        .size = size, .padLow = padLow, .padHigh = count + size - 1 - input.dims()[labels().inputSpatial[d]] - padLow};
    made.attributes.set(Attr::Window, window);
    made.result.dims[labels().outputSpatial[d]] = count;
    made.result.dims[labels().outputFeature] = taps.dims()[labels().kernelOutputFeature];
    return made;
  }
};

Term inPhases(Convolution it, std::size_t d, std::int64_t mostConvolutions);

// If all phases have as many taps, they can be features of one convolution, whose results are then dealt out.
Term phasesAsFeatures(const Convolution& it, std::size_t d, std::int64_t mostConvolutions) {
  const WindowDim whole = it.attributes.window()[d];
  const std::int64_t phases = whole.baseDilation;
  const auto taps = static_cast<int>(it.labels().kernelSpatial[d]);
  const auto places = static_cast<int>(it.labels().outputSpatial[d]);
  const std::int64_t features = it.labels().outputFeature;
  const std::int64_t start = whole.size - 1 - whole.padLow;
  const std::int64_t skipped = remainderOf(start, phases);
  const std::int64_t end = skipped + it.result.dims[places];
  const Term kernel = joinedInto(reverse(cutInTwo(it.kernel, taps, phases), taps + 1), taps + 1,
                                 it.labels().kernelOutputFeature, false);
  const Term all =
      inPhases(it.withoutHoles(d, kernel, kernel.size(taps) - 1 - (start - skipped) / phases, ceilDiv(end, phases)),
               d + 1, mostConvolutions);
  return slice(joinedInto(cutInTwo(all, features, it.result.dims[features]), features, places, true), places, skipped,
               end);
}

Term phasesApart(const Convolution& it, std::size_t d, std::int64_t mostConvolutions) {
  const WindowDim whole = it.attributes.window()[d];
  const std::int64_t phases = whole.baseDilation;
  const auto places = static_cast<int>(it.labels().outputSpatial[d]);
  Dims dims = it.result.dims;
  dims[places] = ceilDiv(dims[places], phases);
  Terms parts;
  for (std::int64_t phase = 0; phase < phases; ++phase) {
    const std::int64_t first = remainderOf(whole.padLow - phase, phases);
    const auto convolved = [&] {
      const Term taps = slice(it.kernel, static_cast<int>(it.labels().kernelSpatial[d]), first, whole.size, phases);
      return inPhases(it.withoutHoles(d, taps, (whole.padLow - phase - first) / phases, dims[places]), d + 1,
                      mostConvolutions / phases);
    };
    parts.push_back(cutInTwo(first < whole.size ? convolved() : filled(it.input, it.result.type, dims, 0), places, 1));
  }
  dims[places] *= phases;
  return slice(reshape(concatenate(parts, places + 1), dims), places, 0, it.result.dims[places]);
}

bool hasHoles(const WindowDim& along) {
  return along.baseDilation > 1 && along.stride == 1 && along.windowDilation == 1;
}

// Along the dimensions of the window from `d` on.
Term inPhases(Convolution it, std::size_t d, std::int64_t mostConvolutions) {
  if (d == it.attributes.window().size())
    return apply(Opcode::Convolution, it.result, {it.input, it.kernel}, it.attributes);
  const WindowDim along = it.attributes.window()[d];
  // The gradient of weights has so few results that the one more which this may take would count.
  const bool isEven = along.size % along.baseDilation == 0 && !it.attributes.hasGroups() &&
                      it.result.dims[it.labels().outputSpatial[d]] > along.size;
  if (!hasHoles(along) || (!isEven && along.baseDilation > mostConvolutions))
    return inPhases(it, d + 1, mostConvolutions);
  if (along.reversed) it.kernel = reverse(it.kernel, static_cast<int>(it.labels().kernelSpatial[d]));
  return isEven ? phasesAsFeatures(it, d, mostConvolutions) : phasesApart(it, d, mostConvolutions);
}

}  // namespace
}  // namespace terms

absl::Status splitDilations(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& it) {
    const auto isFilled = [&](InstrId id) { return edit[id].shape.isFilled(); };
    if (it.opcode != Opcode::Convolution || std::ranges::none_of(it.attributes.window(), terms::hasHoles) ||
        !isPlain(edit, it) || it.shape.rank() >= limits::kRank || !isFilled(it.id) ||
        !std::ranges::all_of(it.operands, isFilled))
      return;
    const terms::Origin origin{edit, it.id};
    const terms::Convolution given = {{&origin, it.operands[0]},
                                      {&origin, it.operands[1]},
                                      it.attributes,
                                      Shape::array(it.shape.type, it.shape.dims)};
    terms::replaceOrigin(terms::inPhases(given, 0, terms::kMostConvolutions));
  });
}

}  // namespace fusescope
