#pragma once

#include <cstdint>
#include <optional>

#include <absl/strings/string_view.h>

namespace fusescope {

// clang-format off
enum class ElementType : std::uint8_t {
  Pred, S1, S2, S4, S8, S16, S32, S64, U1, U2, U4, U8, U16, U32, U64, F16, BF16, F32, F64,
  F8E5M2, F8E4M3FN, F8E4M3B11FNUZ, F8E5M2FNUZ, F8E4M3FNUZ, F8E4M3, F8E3M4, F8E8M0FNU, F6E3M2FN, F6E2M3FN, F4E2M1FN,
  C64, C128, Token, Opaque, Tuple, Buffer,
};
// clang-format on

enum class TypeClass : std::uint8_t { Pred, Signed, Unsigned, Float, Complex, NotANumber };

// How a float type spends the codes that IEEE 754 gives to infinities and NaNs.
enum class FloatSpecials : std::uint8_t {
  Ieee,
  NanIsAllOnes,       // No infinities.
  NanIsNegativeZero,  // No infinities, one zero.
  None,
  ExponentOnly,  // No sign, no zero; all ones is NaN.
};

struct TypeInfo {
  absl::string_view name;
  TypeClass typeClass;
  int bits;
  int protoNumber;
  int exponentBits = 0;
  int mantissaBits = 0;
  int exponentBias = 0;
  FloatSpecials specials = FloatSpecials::Ieee;
};

const TypeInfo& typeInfo(ElementType type);
std::optional<ElementType> parseElementType(absl::string_view name);

inline absl::string_view typeName(ElementType type) { return typeInfo(type).name; }
// pred counts as 8.
inline int bitWidth(ElementType type) { return typeInfo(type).bits; }
// Of one unpacked element: a sub-byte type takes a whole byte.
inline int byteWidth(ElementType type) { return (bitWidth(type) + 7) / 8; }
inline bool isSigned(ElementType type) { return typeInfo(type).typeClass == TypeClass::Signed; }
inline bool isUnsigned(ElementType type) { return typeInfo(type).typeClass == TypeClass::Unsigned; }
inline bool isInteger(ElementType type) { return isSigned(type) || isUnsigned(type); }
inline bool isFloat(ElementType type) { return typeInfo(type).typeClass == TypeClass::Float; }
inline bool isComplex(ElementType type) { return typeInfo(type).typeClass == TypeClass::Complex; }
// The type of a complex number's parts; any other type is its own.
ElementType componentType(ElementType type);

}  // namespace fusescope
