#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/hlo/shape.h"

namespace fusescope {

// A value of any shape. Elements are in logical row-major order whatever the layout says, byteWidth() bytes
// each, with a sub-byte value in the low bits of its byte and zeros above.
class Literal {
 public:
  Literal() = default;
  // All bits zero.
  explicit Literal(Shape shape);
  static Literal tuple(std::vector<Literal> elements);
  static Literal scalar(ElementType type, double value);

  const Shape& shape() const { return shape_; }
  ElementType type() const { return shape_.type; }
  std::int64_t size() const { return shape_.elementCount(); }

  absl::Span<std::byte> bytes() { return absl::MakeSpan(bytes_); }
  absl::Span<const std::byte> bytes() const { return bytes_; }
  std::vector<Literal>& elements() { return elements_; }
  const std::vector<Literal>& elements() const { return elements_; }
  // In the order of leavesOf().
  std::vector<Literal*> leaves();
  std::vector<const Literal*> leaves() const;

  // The raw bits of an element of up to 64 bits. Setting drops those that do not fit.
  std::uint64_t bits(std::int64_t index) const;
  void setBits(std::int64_t index, std::uint64_t value);
  // For pred and integers; signed types are sign-extended.
  std::int64_t integer(std::int64_t index) const;
  // For any type; of a complex number, the real part. Setting rounds floats and truncates integers.
  double real(std::int64_t index) const;
  void setReal(std::int64_t index, double value);
  std::complex<double> complex(std::int64_t index) const;
  void setComplex(std::int64_t index, std::complex<double> value);

  // An array with at least one element, all of the same bits.
  bool isSplat() const;
  // The same elements under other dimensions or another layout.
  Literal reshaped(Shape shape) const;

  // Bit for bit, layouts aside.
  bool operator==(const Literal& other) const;

 private:
  Shape shape_;
  std::vector<std::byte> bytes_;
  std::vector<Literal> elements_;
};

// As HLO text writes them; parsing gives the same bits back.
std::string elementToString(const Literal& literal, std::int64_t index);
std::string toString(const Literal& literal);

}  // namespace fusescope
