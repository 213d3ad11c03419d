#include "engine/hlo/float_codec.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace fusescope {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::uint64_t kExponentOnlyNan = 0xFF;

constexpr std::uint64_t bit(int position) { return std::uint64_t{1} << position; }

std::uint64_t signBit(const TypeInfo& info) { return bit(info.bits - 1); }
std::uint64_t infinityCode(const TypeInfo& info) { return signBit(info) - bit(info.mantissaBits); }

std::uint64_t largestCode(const TypeInfo& info) {
  if (info.specials == FloatSpecials::Ieee) return infinityCode(info) - 1;
  return signBit(info) - (info.specials == FloatSpecials::NanIsAllOnes ? 2 : 1);
}

std::uint64_t nanCode(const TypeInfo& info, std::uint64_t sign) {
  if (info.specials == FloatSpecials::Ieee) return sign | infinityCode(info) | bit(info.mantissaBits - 1);
  return info.specials == FloatSpecials::NanIsAllOnes ? sign | (signBit(info) - 1) : signBit(info);
}

std::uint64_t overflowCode(const TypeInfo& info, std::uint64_t sign) {
  if (info.specials == FloatSpecials::Ieee) return sign | infinityCode(info);
  return info.specials == FloatSpecials::None ? sign | largestCode(info) : nanCode(info, sign);
}

std::uint64_t encodeExponentOnly(const TypeInfo& info, double value) {
  if (!std::isfinite(value) || value <= 0) return kExponentOnlyNan;
  const int exponent = std::ilogb(value);
  const int rounded = exponent + (std::ldexp(value, -exponent) >= 1.5 ? 1 : 0);
  return std::clamp<int>(rounded + info.exponentBias, 0, kExponentOnlyNan);
}

}  // namespace

double decodeFloat(ElementType type, std::uint64_t bits) {
  if (type == ElementType::F64) return std::bit_cast<double>(bits);
  if (type == ElementType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == ElementType::BF16) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16U));
  const TypeInfo& info = typeInfo(type);
  if (info.specials == FloatSpecials::ExponentOnly) {
    return bits == kExponentOnlyNan ? kNan : std::ldexp(1.0, static_cast<int>(bits) - info.exponentBias);
  }
  if (info.specials == FloatSpecials::NanIsNegativeZero && bits == signBit(info)) return kNan;

  const double sign = (bits & signBit(info)) != 0 ? -1 : 1;
  const std::uint64_t code = bits & (signBit(info) - 1);
  if (code > largestCode(info)) {
    const bool infinite = info.specials == FloatSpecials::Ieee && code == infinityCode(info);
    return std::copysign(infinite ? std::numeric_limits<double>::infinity() : kNan, sign);
  }
  const int exponent = static_cast<int>(code >> info.mantissaBits);
  const std::uint64_t significand = (code & (bit(info.mantissaBits) - 1)) + (exponent > 0 ? bit(info.mantissaBits) : 0);
  return sign * std::ldexp(significand, std::max(exponent, 1) - info.exponentBias - info.mantissaBits);
}

std::uint64_t encodeFloat(ElementType type, double value) {
  if (type == ElementType::F64) return std::bit_cast<std::uint64_t>(value);
  if (type == ElementType::F32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  const TypeInfo& info = typeInfo(type);
  if (info.specials == FloatSpecials::ExponentOnly) return encodeExponentOnly(info, value);

  const std::uint64_t sign = std::signbit(value) ? signBit(info) : 0;
  if (std::isnan(value)) return nanCode(info, sign);
  if (std::isinf(value)) return overflowCode(info, sign);

  const int lowestExponent = 1 - info.exponentBias;
  const int exponent = value == 0 ? lowestExponent : std::max(std::ilogb(value), lowestExponent);
  const auto significand =
      static_cast<std::uint64_t>(std::nearbyint(std::ldexp(std::abs(value), info.mantissaBits - exponent)));
  // The leading bit of the significand, and any carry from rounding, add to the exponent field.
  const std::uint64_t code = (static_cast<std::uint64_t>(exponent - lowestExponent) << info.mantissaBits) + significand;
  if (code > largestCode(info)) return overflowCode(info, sign);
  return code == 0 && info.specials == FloatSpecials::NanIsNegativeZero ? 0 : sign | code;
}

}  // namespace fusescope
