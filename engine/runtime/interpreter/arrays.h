#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

#include "engine/hlo/attributes.h"
#include "engine/hlo/literal.h"

// Walking and copying row-major arrays. The code generators must not use any of this: the interpreter checks them.
namespace fusescope::interpreter {

// Where the elements of a box lie in an array: index i is at start + sum(i[d] * strides[d]).
struct View {
  std::int64_t start = 0;
  Dims strides;

  // Of a whole array.
  static View of(DimSpan dims);
  std::int64_t offsetOf(DimSpan index) const {
    std::int64_t offset = start;
    for (std::size_t dim = 0; dim < index.size(); ++dim) offset += index[dim] * strides[dim];
    return offset;
  }
};

// In row-major order. `number` counts the calls from 0, and so is the index's offset in an array of these sizes.
void forEachIndex(DimSpan dims, absl::FunctionRef<void(DimSpan index, std::int64_t number)> visit);

// The places of a window, put at `position` over an array of sizes `base`, that fall on an element and not on
// padding or a hole. Gives each one's offset in the array and in the window.
void forEachInWindow(absl::Span<const WindowDim> window, DimSpan base, DimSpan position,
                     absl::FunctionRef<void(std::int64_t baseOffset, std::int64_t windowOffset)> visit);

void copyBox(DimSpan dims, const Literal& from, const View& fromView, Literal& to, const View& toView);

Dims pick(DimSpan values, DimSpan positions);
// The dimensions below `rank` that are in neither list, ascending.
Dims otherDims(int rank, DimSpan first, DimSpan second = {});
Dims join(DimSpan first, DimSpan second, DimSpan third = {});
Dims inverse(DimSpan permutation);

// Dimension i of the result is dimension order[i] of the array.
Literal transposed(const Literal& array, DimSpan order);
Literal converted(const Literal& array, ElementType type);
void narrowInto(const Literal& wide, Literal& result);

// The elements of an array of f64, u64 or c128.
template <class Number>
Number* numbersOf(Literal& array) {
  return reinterpret_cast<Number*>(array.bytes().data());
}

}  // namespace fusescope::interpreter
