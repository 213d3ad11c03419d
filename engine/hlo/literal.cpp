#include "engine/hlo/literal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include <absl/strings/str_cat.h>

#include "engine/hlo/float_codec.h"

namespace fusescope {
namespace {

std::uint64_t loadWord(const std::byte* from, int width) {
  std::uint64_t word = 0;
  std::memcpy(&word, from, width);
  return word;
}

template <class Self>
void collectLeaves(Self& literal, std::vector<Self*>& leaves) {
  if (!literal.shape().isTuple()) leaves.push_back(&literal);
  for (Self& element : literal.elements()) collectLeaves(element, leaves);
}

std::string nanToString(ElementType type, std::uint64_t bits, bool negative) {
  const TypeInfo& info = typeInfo(type);
  std::string text = negative ? "-nan" : "nan";
  if (info.specials != FloatSpecials::Ieee) return text;
  const std::uint64_t quiet = std::uint64_t{1} << (info.mantissaBits - 1);
  const std::uint64_t payload = bits & (2 * quiet - 1);
  return payload == quiet ? text : absl::StrCat(text, "(0x", absl::Hex(payload), ")");
}

// With the fewest digits that read back to the same bits.
std::string floatToString(ElementType type, std::uint64_t bits) {
  const double value = decodeFloat(type, bits);
  if (std::isnan(value)) return nanToString(type, bits, std::signbit(value));
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  // XLA reads "-0" as an integer, and loses the sign.
  if (value == 0 && std::signbit(value)) return "-0.0";
  if (value == std::trunc(value) && std::abs(value) < 1e7) return absl::StrCat(static_cast<std::int64_t>(value));

  // XLA refuses digits that lie beyond the largest value of a type, even if they round to it.
  const double next = decodeFloat(type, bits + 1);
  const bool isLargest = !std::isfinite(next) || std::abs(next) < std::abs(value);
  std::array<char, 32> digits{};
  for (int precision = 1;; ++precision) {
    char* end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, precision).ptr;
    double read = 0;
    std::from_chars(digits.data(), end, read);
    if (encodeFloat(type, read) == bits && (!isLargest || std::abs(read) <= std::abs(value))) {
      return {digits.data(), end};
    }
  }
}

void appendValues(std::string& out, const Literal& literal, int dim, std::int64_t& next) {
  if (dim == literal.shape().rank()) {
    out += elementToString(literal, next++);
    return;
  }
  out += '{';
  for (std::int64_t i = 0; i < literal.shape().dims[dim]; ++i) {
    if (i > 0) out += ", ";
    appendValues(out, literal, dim + 1, next);
  }
  out += '}';
}

}  // namespace

Literal::Literal(Shape shape) : shape_(std::move(shape)) {
  if (shape_.isArray()) bytes_.resize(size() * byteWidth(type()));
  if (!shape_.isTuple()) return;
  for (const Shape& element : shape_.elements) elements_.emplace_back(element);
}

Literal Literal::tuple(std::vector<Literal> elements) {
  Literal result;
  for (const Literal& element : elements) result.shape_.elements.push_back(element.shape_);
  result.elements_ = std::move(elements);
  return result;
}

Literal Literal::scalar(ElementType type, double value) {
  Literal result(Shape::scalar(type));
  result.setReal(0, value);
  return result;
}

std::vector<Literal*> Literal::leaves() {
  std::vector<Literal*> found;
  collectLeaves(*this, found);
  return found;
}

std::vector<const Literal*> Literal::leaves() const {
  std::vector<const Literal*> found;
  collectLeaves(*this, found);
  return found;
}

std::uint64_t Literal::bits(std::int64_t index) const {
  const int width = byteWidth(type());
  return loadWord(&bytes_[index * width], std::min(width, 8));
}

void Literal::setBits(std::int64_t index, std::uint64_t value) {
  const int width = byteWidth(type());
  if (bitWidth(type()) < 8) value &= (1U << bitWidth(type())) - 1;
  std::memcpy(&bytes_[index * width], &value, std::min(width, 8));
}

std::int64_t Literal::integer(std::int64_t index) const {
  const int unused = isSigned(type()) ? 64 - bitWidth(type()) : 0;
  return static_cast<std::int64_t>(bits(index) << unused) >> unused;
}

double Literal::real(std::int64_t index) const {
  if (isFloat(type())) return decodeFloat(type(), bits(index));
  if (isComplex(type())) return complex(index).real();
  return isSigned(type()) ? static_cast<double>(integer(index)) : static_cast<double>(bits(index));
}

void Literal::setReal(std::int64_t index, double value) {
  if (isFloat(type())) {
    setBits(index, encodeFloat(type(), value));
  } else if (isComplex(type())) {
    setComplex(index, value);
  } else if (type() == ElementType::Pred) {
    setBits(index, value != 0);
  } else {
    setBits(index, value < 0 ? static_cast<std::int64_t>(value) : static_cast<std::uint64_t>(value));
  }
}

std::complex<double> Literal::complex(std::int64_t index) const {
  if (!isComplex(type())) return real(index);
  const ElementType part = componentType(type());
  const int width = byteWidth(part);
  const std::byte* at = &bytes_[index * 2 * width];
  return {decodeFloat(part, loadWord(at, width)), decodeFloat(part, loadWord(at + width, width))};
}

void Literal::setComplex(std::int64_t index, std::complex<double> value) {
  if (!isComplex(type())) {
    setReal(index, value.real());
    return;
  }
  const ElementType part = componentType(type());
  const int width = byteWidth(part);
  const std::uint64_t realBits = encodeFloat(part, value.real());
  const std::uint64_t imaginaryBits = encodeFloat(part, value.imag());
  std::memcpy(&bytes_[index * 2 * width], &realBits, width);
  std::memcpy(&bytes_[(index * 2 + 1) * width], &imaginaryBits, width);
}

bool Literal::isSplat() const {
  return !bytes_.empty() && std::equal(bytes_.begin() + byteWidth(type()), bytes_.end(), bytes_.begin());
}

Literal Literal::reshaped(Shape shape) const {
  Literal result = *this;
  result.shape_ = std::move(shape);
  return result;
}

bool Literal::operator==(const Literal& other) const {
  return compatible(shape_, other.shape_) && bytes_ == other.bytes_ && elements_ == other.elements_;
}

std::string elementToString(const Literal& literal, std::int64_t index) {
  const ElementType type = literal.type();
  if (isComplex(type)) {
    const ElementType part = componentType(type);
    const int width = byteWidth(part);
    const std::byte* at = &literal.bytes()[index * 2 * width];
    return absl::StrCat("(", floatToString(part, loadWord(at, width)), ", ",
                        floatToString(part, loadWord(at + width, width)), ")");
  }
  if (isFloat(type)) return floatToString(type, literal.bits(index));
  if (type == ElementType::Pred) return literal.bits(index) != 0 ? "true" : "false";
  return isSigned(type) ? absl::StrCat(literal.integer(index)) : absl::StrCat(literal.bits(index));
}

std::string toString(const Literal& literal) {
  std::string out;
  if (literal.shape().isArray()) {
    std::int64_t next = 0;
    appendValues(out, literal, 0, next);
    return out;
  }
  if (!literal.shape().isTuple()) return std::string(typeName(literal.type()));
  for (const Literal& element : literal.elements()) absl::StrAppend(&out, out.empty() ? "" : ", ", toString(element));
  return "(" + out + ")";
}

}  // namespace fusescope
