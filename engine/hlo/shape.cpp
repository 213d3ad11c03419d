#include "engine/hlo/shape.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>

#include <absl/strings/str_cat.h>

namespace fusescope {
namespace {

// The n of E(n), which packs sub-byte elements; 0 if the layout has none.
int packedBits(const std::string& details) {
  const std::size_t at = details.find("E(");
  if (at == std::string::npos || at + 3 >= details.size() || details[at + 3] != ')') return 0;
  return std::clamp(details[at + 2] - '0', 0, 8);
}

void collectLeaves(const Shape& shape, ShapeIndex& index, std::vector<ShapeLeaf>& leaves) {
  if (!shape.isTuple()) {
    leaves.push_back({index, &shape});
    return;
  }
  for (std::size_t i = 0; i < shape.elements.size(); ++i) {
    index.push_back(i);
    collectLeaves(shape.elements[i], index, leaves);
    index.pop_back();
  }
}

void appendLayout(std::string& out, const Shape& shape) {
  if (shape.dims.empty() && shape.layoutDetails.empty()) return;
  out += '{';
  for (int i = 0; i < shape.rank(); ++i) absl::StrAppend(&out, i > 0 ? "," : "", shape.minorToMajor[i]);
  if (!shape.layoutDetails.empty()) absl::StrAppend(&out, ":", shape.layoutDetails);
  out += '}';
}

}  // namespace

Shape Shape::array(ElementType type, DimSpan dims) {
  return {.type = type, .dims = Dims(dims.begin(), dims.end()), .minorToMajor = rowMajorOrder(dims.size())};
}

bool Shape::isRowMajor() const {
  return std::ranges::is_sorted(minorToMajor, std::greater()) && std::ranges::all_of(elements, &Shape::isRowMajor);
}

int Shape::trueRank() const {
  int highest = rank() - std::ranges::count(dims, 1);
  for (const Shape& element : elements) highest = std::max(highest, element.trueRank());
  return highest;
}

std::int64_t Shape::elementCount() const {
  if (isArray()) return std::abs(product(dims));
  std::int64_t total = 0;
  for (const Shape& element : elements) total += element.elementCount();
  return total;
}

std::int64_t Shape::byteSize() const {
  if (isArray()) {
    const int bits = layoutDetails.empty() ? 0 : packedBits(layoutDetails);
    return bits > 0 ? (elementCount() * bits + 7) / 8 : elementCount() * byteWidth(type);
  }
  std::int64_t total = byteWidth(type);
  for (const Shape& element : elements) total += element.byteSize();
  return total;
}

Dims Shape::strides() const {
  Dims result(dims.size());
  std::int64_t stride = 1;
  for (const std::int64_t dim : minorToMajor) {
    result[dim] = stride;
    stride *= std::abs(dims[dim]);
  }
  return result;
}

const Shape& Shape::at(const ShapeIndex& index) const {
  const Shape* part = this;
  for (const std::int64_t i : index) part = &part->elements[i];
  return *part;
}

bool compatible(const Shape& a, const Shape& b) {
  const auto sameSize = [](std::int64_t x, std::int64_t y) {
    return x == y || x == Shape::kUnbounded || y == Shape::kUnbounded;
  };
  return a.type == b.type && std::ranges::equal(a.dims, b.dims, sameSize) &&
         std::ranges::equal(a.elements, b.elements, compatible);
}

std::vector<ShapeLeaf> leavesOf(const Shape& shape) {
  std::vector<ShapeLeaf> leaves;
  ShapeIndex index;
  collectLeaves(shape, index, leaves);
  return leaves;
}

int leafCount(const Shape& shape) {
  if (!shape.isTuple()) return 1;
  int count = 0;
  for (const Shape& element : shape.elements) count += leafCount(element);
  return count;
}

int firstLeafOf(const Shape& shape, const ShapeIndex& index) {
  int leaf = 0;
  const Shape* part = &shape;
  for (const std::int64_t i : index) {
    for (std::int64_t earlier = 0; earlier < i; ++earlier) leaf += leafCount(part->elements[earlier]);
    part = &part->elements[i];
  }
  return leaf;
}

std::int64_t product(DimSpan dims) {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t product(DimSpan dims, DimSpan chosen) {
  std::int64_t all = 1;
  for (const std::int64_t d : chosen) all *= dims[d];
  return all;
}

Dims memoryOrder(const Shape& shape) {
  Dims order;
  std::ranges::copy_if(shape.minorToMajor, std::back_inserter(order),
                       [&](std::int64_t dim) { return shape.dims[dim] != 1; });
  return order;
}

Dims rowMajorOrder(int rank) {
  Dims order(rank);
  for (int i = 0; i < rank; ++i) order[i] = rank - 1 - i;
  return order;
}

void appendShape(std::string& out, const Shape& shape, Layouts layouts) {
  if (shape.isTuple() || shape.type == ElementType::Buffer) {
    out += shape.isTuple() ? "(" : "b(";
    for (std::size_t i = 0; i < shape.elements.size(); ++i) {
      if (i > 0) out += ", ";
      appendShape(out, shape.elements[i], layouts);
    }
    out += ')';
    return;
  }
  absl::StrAppend(&out, typeName(shape.type), "[");
  for (int i = 0; i < shape.rank(); ++i) {
    if (i > 0) out += ',';
    if (shape.dims[i] == Shape::kUnbounded) {
      out += '?';
    } else {
      absl::StrAppend(&out, (shape.dynamicDims >> i & 1U) != 0 ? "<=" : "", shape.dims[i]);
    }
  }
  out += ']';
  if (layouts == Layouts::Print) appendLayout(out, shape);
}

std::string toString(const Shape& shape, Layouts layouts) {
  std::string out;
  appendShape(out, shape, layouts);
  return out;
}

}  // namespace fusescope
