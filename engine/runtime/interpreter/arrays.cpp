#include "engine/runtime/interpreter/arrays.h"

#include <algorithm>

#include "engine/runtime/interpreter/scalar.h"

namespace fusescope::interpreter {
namespace {

using WindowVisitor = absl::FunctionRef<void(std::int64_t, std::int64_t)>;

void walkWindow(absl::Span<const WindowDim> window, DimSpan base, DimSpan position, std::int64_t baseOffset,
                std::int64_t windowOffset, WindowVisitor visit) {
  if (window.empty()) {
    visit(baseOffset, windowOffset);
    return;
  }
  // Places are counted in the dilated array, without its padding.
  const WindowDim& w = window[0];
  const std::int64_t origin = position[0] * w.stride - w.padLow;
  const std::int64_t last = (base[0] - 1) * w.baseDilation;
  const std::int64_t firstInside = origin >= 0 ? 0 : (w.windowDilation - 1 - origin) / w.windowDilation;
  for (std::int64_t i = firstInside; i < w.size && origin + i * w.windowDilation <= last; ++i) {
    const std::int64_t place = origin + i * w.windowDilation;
    if (place % w.baseDilation != 0) continue;
    walkWindow(window.subspan(1), base.subspan(1), position.subspan(1), baseOffset * base[0] + place / w.baseDilation,
               windowOffset * w.size + (w.reversed ? w.size - 1 - i : i), visit);
  }
}

bool holds(DimSpan values, std::int64_t value) { return std::ranges::find(values, value) != values.end(); }

}  // namespace

View View::of(DimSpan dims) {
  View view{0, Dims(dims.size(), 1)};
  for (std::int64_t dim = std::ssize(dims) - 1; dim > 0; --dim) view.strides[dim - 1] = view.strides[dim] * dims[dim];
  return view;
}

void forEachIndex(DimSpan dims, absl::FunctionRef<void(DimSpan, std::int64_t)> visit) {
  absl::InlinedVector<std::int64_t, 8> index(dims.size());
  const std::int64_t count = product(dims);
  for (std::int64_t number = 0; number < count; ++number) {
    visit(index, number);
    for (std::int64_t dim = std::ssize(dims) - 1; dim >= 0 && ++index[dim] == dims[dim]; --dim) index[dim] = 0;
  }
}

void forEachInWindow(absl::Span<const WindowDim> window, DimSpan base, DimSpan position, WindowVisitor visit) {
  if (!holds(base, 0)) walkWindow(window, base, position, 0, 0, visit);
}

void copyBox(DimSpan dims, const Literal& from, const View& fromView, Literal& to, const View& toView) {
  if (holds(dims, 0)) return;
  const Reader source(from);
  const Writer target(to);
  if (dims.empty()) {
    target.set(toView.start, source[fromView.start]);
    return;
  }
  const std::int64_t length = dims.back();
  const std::int64_t fromStep = fromView.strides.back();
  const std::int64_t toStep = toView.strides.back();
  forEachIndex(dims.first(dims.size() - 1), [&](DimSpan row, std::int64_t /*number*/) {
    const std::int64_t fromStart = fromView.offsetOf(row);
    const std::int64_t toStart = toView.offsetOf(row);
    for (std::int64_t i = 0; i < length; ++i) target.set(toStart + i * toStep, source[fromStart + i * fromStep]);
  });
}

Dims pick(DimSpan values, DimSpan positions) {
  Dims picked;
  for (const std::int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

Dims otherDims(int rank, DimSpan first, DimSpan second) {
  Dims others;
  for (int dim = 0; dim < rank; ++dim) {
    if (!holds(first, dim) && !holds(second, dim)) others.push_back(dim);
  }
  return others;
}

Dims join(DimSpan first, DimSpan second, DimSpan third) {
  Dims all;
  for (const DimSpan part : {first, second, third}) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Dims inverse(DimSpan permutation) {
  Dims inverted(permutation.size());
  for (std::int64_t i = 0; i < std::ssize(permutation); ++i) inverted[permutation[i]] = i;
  return inverted;
}

Literal transposed(const Literal& array, DimSpan order) {
  const Dims dims = pick(array.shape().dims, order);
  Literal result(Shape::array(array.type(), dims));
  copyBox(dims, array, {0, pick(View::of(array.shape().dims).strides, order)}, result, View::of(dims));
  return result;
}

Literal converted(const Literal& array, ElementType type) {
  Literal result(Shape::array(type, array.shape().dims));
  const Type from(array.type());
  const Type to(type);
  const Reader source(array);
  const Writer target(result);
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) target.set(i, convertElement(from, to, source[i]));
  return result;
}

void narrowInto(const Literal& wide, Literal& result) {
  std::ranges::copy(converted(wide, result.type()).bytes(), result.bytes().begin());
}

}  // namespace fusescope::interpreter
