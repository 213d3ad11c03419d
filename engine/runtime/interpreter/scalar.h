#pragma once

#include <complex>
#include <cstdint>
#include <cstring>

#include "engine/hlo/module.h"

namespace fusescope::interpreter {

using Complex = std::complex<double>;

// The bytes of one element of any type, as a Literal holds them. Only c128 reaches `high`.
struct Element {
  std::uint64_t bits = 0;
  std::uint64_t high = 0;
};

// Fixed sizes, which compile to single moves.
inline void copyElement(void* to, const void* from, int width) {
  switch (width) {
    case 1:
      std::memcpy(to, from, 1);
      break;
    case 2:
      std::memcpy(to, from, 2);
      break;
    case 4:
      std::memcpy(to, from, 4);
      break;
    case 8:
      std::memcpy(to, from, 8);
      break;
    default:
      std::memcpy(to, from, sizeof(Element));
  }
}

class Reader {
 public:
  explicit Reader(const Literal& array) : data_(array.bytes().data()), width_(byteWidth(array.type())) {}
  Element operator[](std::int64_t offset) const {
    Element element;
    copyElement(&element, data_ + offset * width_, width_);
    return element;
  }

 private:
  const std::byte* data_;
  int width_;
};

class Writer {
 public:
  explicit Writer(Literal& array) : data_(array.bytes().data()), width_(byteWidth(array.type())) {}
  void set(std::int64_t offset, Element element) const { copyElement(data_ + offset * width_, &element, width_); }

 private:
  std::byte* data_;
  int width_;
};

// An element type with its row of the type table at hand.
struct Type {
  explicit Type(ElementType type) : id(type), info(&typeInfo(type)) {}
  ElementType id;
  const TypeInfo* info;
};

// For float types.
double toReal(Type type, Element element);
Element fromReal(Type type, double value);
Element convertElement(Type from, Type to, Element element);

// An elementwise instruction, applied to one element of each operand. Floats are computed in double precision and
// rounded once to their type.
class ScalarOp {
 public:
  static bool covers(const Module& module, const Instruction& instruction);
  ScalarOp(const Module& module, const Instruction& instruction);

  Element operator()(Element a, Element b, Element c) const;

 private:
  Element arithmetic(Opcode opcode, Element a, Element b) const;

  Opcode opcode_;
  Type in_, out_;
  unsigned acceptedOrders_ = 0;  // Of a compare: a bit for each Order that makes it true.
  bool isTotalOrder_ = false;
  int randomBits_ = 0;
  std::int64_t exponentBits_, mantissaBits_;
};

enum class Order : std::uint8_t { Less, Equal, Greater, Unordered };
// In the total order, -NaN < -inf < -0 < 0 < inf < NaN. Complex numbers compare by real part, then imaginary.
Order compareElements(Type type, Element a, Element b, bool isTotalOrder);

}  // namespace fusescope::interpreter
