#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include "engine/hlo/element_type.h"

namespace fusescope {

using Dims = absl::InlinedVector<std::int64_t, 4>;
using DimSpan = absl::Span<const std::int64_t>;
// A path into nested tuples; empty means the whole.
using ShapeIndex = absl::InlinedVector<std::int64_t, 2>;

// An array, a token, or a tuple of shapes. The parser bounds sizes, so that no figure here wraps.
struct Shape {
  // The size of a dimension written `?`. It counts as 1 in sizes.
  static constexpr std::int64_t kUnbounded = -1;

  ElementType type = ElementType::Tuple;
  Dims dims;
  Dims minorToMajor;
  std::uint64_t dynamicDims = 0;  // Bit i is set if dimension i is `<=n` or `?`.
  std::string layoutDetails;      // What follows the colon in the layout, such as "T(8,128)S(1)".
  std::vector<Shape> elements;    // Of a tuple; a buffer has one.

  // Row-major.
  static Shape array(ElementType type, DimSpan dims);
  static Shape scalar(ElementType type) { return array(type, {}); }
  static Shape token() { return {.type = ElementType::Token}; }
  static Shape tuple(std::vector<Shape> elements) { return {.elements = std::move(elements)}; }

  bool isTuple() const { return type == ElementType::Tuple; }
  bool isToken() const { return type == ElementType::Token; }
  bool isArray() const { return type < ElementType::Token; }
  bool isScalar() const { return isArray() && dims.empty(); }
  bool isEffectiveScalar() const { return isArray() && trueRank() == 0; }
  // An array of fixed size that is not empty.
  bool isFilled() const { return isArray() && dynamicDims == 0 && elementCount() > 0; }
  bool isRowMajor() const;
  int rank() const { return static_cast<int>(dims.size()); }
  // The dimensions whose size is not 1; for a tuple, the highest among its arrays.
  int trueRank() const;
  // Both are summed over a tuple's arrays. Bytes leave out tuple tables and tile padding.
  std::int64_t elementCount() const;
  std::int64_t byteSize() const;
  // Per dimension, in elements, as the layout places them.
  Dims strides() const;

  const Shape& at(const ShapeIndex& index) const;

  // Layouts count.
  bool operator==(const Shape&) const = default;
};

// Equal but for layouts and dynamic marks. An unbounded dimension matches any size.
bool compatible(const Shape& a, const Shape& b);

struct ShapeLeaf {
  ShapeIndex index;
  const Shape* shape;
};
// Everything that is not a tuple, depth first: tokens too. A leaf's place in this list is its leaf number.
std::vector<ShapeLeaf> leavesOf(const Shape& shape);
int leafCount(const Shape& shape);
// The leaf number at which the part at `index` starts.
int firstLeafOf(const Shape& shape, const ShapeIndex& index);

std::int64_t product(DimSpan dims);
// Of the sizes of those dimensions.
std::int64_t product(DimSpan dims, DimSpan chosen);
Dims rowMajorOrder(int rank);
// From minor to major, leaving out dimensions of size 1, whose place makes no difference.
Dims memoryOrder(const Shape& shape);

enum class Layouts : std::uint8_t { Omit, Print };
std::string toString(const Shape& shape, Layouts layouts = Layouts::Omit);
void appendShape(std::string& out, const Shape& shape, Layouts layouts);

}  // namespace fusescope
