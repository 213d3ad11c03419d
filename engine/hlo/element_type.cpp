#include "engine/hlo/element_type.h"

#include <array>

namespace fusescope {
namespace {

using enum TypeClass;
using enum FloatSpecials;

// In the order of ElementType.
constexpr auto kTypes = std::to_array<TypeInfo>({
    {"pred", Pred, 8, 1},
    {"s1", Signed, 1, 30},
    {"s2", Signed, 2, 26},
    {"s4", Signed, 4, 21},
    {"s8", Signed, 8, 2},
    {"s16", Signed, 16, 3},
    {"s32", Signed, 32, 4},
    {"s64", Signed, 64, 5},
    {"u1", Unsigned, 1, 31},
    {"u2", Unsigned, 2, 27},
    {"u4", Unsigned, 4, 22},
    {"u8", Unsigned, 8, 6},
    {"u16", Unsigned, 16, 7},
    {"u32", Unsigned, 32, 8},
    {"u64", Unsigned, 64, 9},
    {"f16", Float, 16, 10, 5, 10, 15},
    {"bf16", Float, 16, 16, 8, 7, 127},
    {"f32", Float, 32, 11, 8, 23, 127},
    {"f64", Float, 64, 12, 11, 52, 1023},
    {"f8e5m2", Float, 8, 19, 5, 2, 15},
    {"f8e4m3fn", Float, 8, 20, 4, 3, 7, NanIsAllOnes},
    {"f8e4m3b11fnuz", Float, 8, 23, 4, 3, 11, NanIsNegativeZero},
    {"f8e5m2fnuz", Float, 8, 24, 5, 2, 16, NanIsNegativeZero},
    {"f8e4m3fnuz", Float, 8, 25, 4, 3, 8, NanIsNegativeZero},
    {"f8e4m3", Float, 8, 28, 4, 3, 7},
    {"f8e3m4", Float, 8, 29, 3, 4, 3},
    {"f8e8m0fnu", Float, 8, 33, 8, 0, 127, ExponentOnly},
    {"f6e3m2fn", Float, 6, 35, 3, 2, 3, None},
    {"f6e2m3fn", Float, 6, 36, 2, 3, 1, None},
    {"f4e2m1fn", Float, 4, 32, 2, 1, 1, None},
    {"c64", Complex, 64, 15},
    {"c128", Complex, 128, 18},
    {"token", NotANumber, 0, 17},
    {"opaque", NotANumber, 64, 14},
    {"tuple", NotANumber, 0, 13},
    {"buffer", NotANumber, 0, 34},
});
static_assert(kTypes.size() == static_cast<std::size_t>(ElementType::Buffer) + 1);

}  // namespace

const TypeInfo& typeInfo(ElementType type) { return kTypes[static_cast<std::size_t>(type)]; }

std::optional<ElementType> parseElementType(absl::string_view name) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(ElementType::Tuple); ++i) {
    if (kTypes[i].name == name) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

ElementType componentType(ElementType type) {
  if (type == ElementType::C64) return ElementType::F32;
  return type == ElementType::C128 ? ElementType::F64 : type;
}

}  // namespace fusescope
