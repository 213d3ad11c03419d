#include "engine/hlo/tiling.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace fusescope {
namespace {

// Follows a mark such as "T" from its first parenthesis on. Marks inside parentheses, as in P(...), do not count.
absl::string_view afterMark(absl::string_view details, char mark) {
  int depth = 0;
  for (std::size_t i = 0; i + 1 < details.size(); ++i) {
    if (depth == 0 && details[i] == mark && details[i + 1] == '(') return details.substr(i + 1);
    depth += (details[i] == '(') - (details[i] == ')');
  }
  return {};
}

// Takes "(8,128)" off the front. What is not a positive number, such as the * that joins two dimensions, gives 0.
std::vector<double> takeGroup(absl::string_view& text) {
  std::vector<double> numbers;
  if (!absl::ConsumePrefix(&text, "(")) return numbers;
  const absl::string_view group = text.substr(0, text.find(')'));
  text = absl::ClippedSubstr(text, group.size() + 1);
  for (const absl::string_view word : absl::StrSplit(group, ',')) {
    std::uint64_t number = 0;
    numbers.push_back(absl::SimpleAtoi(word, &number) ? static_cast<double>(number) : 0);
  }
  return numbers;
}

double numberAt(absl::string_view details, char mark) {
  absl::string_view text = afterMark(details, mark);
  const std::vector<double> numbers = takeGroup(text);
  return numbers.empty() ? 0 : numbers.front();
}

// Cuts the most minor dimensions into tiles, whose own dimensions become the most minor.
void applyTile(const std::vector<double>& tile, std::vector<double>& dims) {
  if (dims.size() < tile.size()) dims.insert(dims.begin(), tile.size() - dims.size(), 1);
  const std::size_t first = dims.size() - tile.size();
  std::vector<double> counts;
  std::vector<double> sizes;
  double joined = 1;
  for (std::size_t i = 0; i < tile.size(); ++i) {
    joined *= dims[first + i];
    if (tile[i] == 0 && i + 1 < tile.size()) continue;
    sizes.push_back(std::max(tile[i], 1.0));
    counts.push_back(std::ceil(joined / sizes.back()));
    joined = 1;
  }
  dims.resize(first);
  dims.insert(dims.end(), counts.begin(), counts.end());
  dims.insert(dims.end(), sizes.begin(), sizes.end());
}

double paddedArrayBytes(const Shape& shape) {
  if (std::ranges::count(shape.dims, 0) > 0) return 0;
  std::vector<double> dims;
  for (int i = shape.rank(); i-- > 0;) dims.push_back(static_cast<double>(std::abs(shape.dims[shape.minorToMajor[i]])));
  for (absl::string_view tiles = afterMark(shape.layoutDetails, 'T'); absl::StartsWith(tiles, "(");) {
    applyTile(takeGroup(tiles), dims);
  }
  double elements = 1;
  for (const double size : dims) elements *= size;
  if (const double tail = numberAt(shape.layoutDetails, 'L'); tail > 0) elements = std::ceil(elements / tail) * tail;
  const double bits = numberAt(shape.layoutDetails, 'E');
  return std::ceil(elements * (bits > 0 ? bits : 8 * byteWidth(shape.type)) / 8);
}

}  // namespace

double paddedByteBound(const Shape& shape) {
  if (shape.isArray() && !shape.layoutDetails.empty()) return paddedArrayBytes(shape);
  double bytes = byteWidth(shape.type);
  for (const std::int64_t size : shape.dims) bytes *= static_cast<double>(std::abs(size));
  for (const Shape& element : shape.elements) bytes += paddedByteBound(element);
  return bytes;
}

// Within the limit on a shape's bytes, a double is exact.
std::int64_t paddedByteSize(const Shape& shape) {
  return std::max(shape.byteSize(), static_cast<std::int64_t>(paddedByteBound(shape)));
}

int memorySpaceOf(const Shape& shape) { return static_cast<int>(std::min(numberAt(shape.layoutDetails, 'S'), 1e9)); }

}  // namespace fusescope
