#include "engine/runtime/interpreter/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "engine/hlo/float_codec.h"

namespace fusescope::interpreter {
namespace {

std::uint64_t lowBits(int count) { return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1; }
int valueBits(Type type) { return type.id == ElementType::Pred ? 1 : type.info->bits; }
bool isSignedType(Type type) { return type.info->typeClass == TypeClass::Signed; }
std::int64_t signExtend(std::uint64_t value, int bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}
// Wide enough for every value of every integer type.
__int128 toInteger(Type type, Element element) {
  return isSignedType(type) ? static_cast<__int128>(signExtend(element.bits, type.info->bits)) : element.bits;
}
Element fromInteger(Type type, __int128 value) {
  return {static_cast<std::uint64_t>(value) & lowBits(valueBits(type))};
}
Element fromBool(bool value) { return {value ? 1U : 0U}; }

Complex toComplex(Type type, Element element) {
  if (type.id == ElementType::C128) return std::bit_cast<Complex>(element);
  return std::bit_cast<std::complex<float>>(element.bits);
}

Element fromComplex(Type type, Complex value) {
  if (type.id == ElementType::C128) return std::bit_cast<Element>(value);
  return {std::bit_cast<std::uint64_t>(std::complex<float>(value))};
}

// Saturates, and turns NaN into 0.
Element truncateReal(Type to, double value) {
  if (std::isnan(value)) return {};
  const __int128 highest = lowBits(to.info->bits - (isSignedType(to) ? 1 : 0));
  const __int128 lowest = isSignedType(to) ? -highest - 1 : 0;
  return fromInteger(to, std::clamp(static_cast<__int128>(std::clamp(value, -0x1p65, 0x1p65)), lowest, highest));
}

Element convertReal(Type to, double value) {
  switch (to.info->typeClass) {
    case TypeClass::Pred:
      return fromBool(value != 0);
    case TypeClass::Float:
      return fromReal(to, value);
    case TypeClass::Complex:
      return fromComplex(to, value);
    default:
      return truncateReal(to, value);
  }
}

Element convertInteger(Type from, Type to, Element element) {
  const __int128 value = toInteger(from, element);
  if (isSignedType(to) || to.info->typeClass == TypeClass::Unsigned) return fromInteger(to, value);
  // Going through double would round a 64-bit integer twice on its way to f32.
  const bool isDouble = to.id == ElementType::F64 || to.id == ElementType::C128;
  if (value < 0) {
    const auto negative = static_cast<std::int64_t>(value);
    return convertReal(to, isDouble ? static_cast<double>(negative) : static_cast<float>(negative));
  }
  return convertReal(to, isDouble ? static_cast<double>(element.bits) : static_cast<float>(element.bits));
}

std::uint64_t integerPower(__int128 base, __int128 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t result = 1;
  auto factor = static_cast<std::uint64_t>(base);
  for (auto rest = static_cast<std::uint64_t>(exponent); rest != 0; rest >>= 1U, factor *= factor) {
    if ((rest & 1U) != 0) result *= factor;
  }
  return result;
}

// The caller keeps the low bits, so everything wraps.
__int128 integerArithmetic(Opcode opcode, Type type, Element a, Element b) {
  const int bits = valueBits(type);
  const __int128 x = toInteger(type, a);
  const __int128 y = toInteger(type, b);
  switch (opcode) {
    case Opcode::Negate:
      return -x;
    case Opcode::Not:
      return ~x;
    case Opcode::Abs:
      return x < 0 ? -x : x;
    case Opcode::Sign:
      return x < 0 ? -1 : x > 0 ? 1 : 0;
    case Opcode::CountLeadingZeros:
      return bits - static_cast<int>(std::bit_width(a.bits));
    case Opcode::Popcnt:
      return std::popcount(a.bits);
    case Opcode::Add:
      return type.id == ElementType::Pred ? x | y : x + y;
    case Opcode::Subtract:
      return x - y;
    case Opcode::Multiply:
      return a.bits * b.bits;
    case Opcode::Mulhi:
      return static_cast<__int128>(static_cast<unsigned __int128>(x) * static_cast<unsigned __int128>(y) >> bits);
    case Opcode::Divide:
      return y == 0 ? -1 : x / y;
    case Opcode::Remainder:
      return y == 0 ? x : x % y;
    case Opcode::Power:
      return integerPower(x, y);
    case Opcode::Maximum:
      return std::max(x, y);
    case Opcode::Minimum:
      return std::min(x, y);
    case Opcode::And:
      return x & y;
    case Opcode::Or:
      return x | y;
    case Opcode::Xor:
      return x ^ y;
    case Opcode::ShiftLeft:
      return b.bits >= bits ? 0 : a.bits << b.bits;
    case Opcode::ShiftRightLogical:
      return b.bits >= bits ? 0 : a.bits >> b.bits;
    case Opcode::ShiftRightArithmetic:
      return signExtend(a.bits, bits) >> std::min<std::uint64_t>(b.bits, bits - 1);
    default:
      invariantFailed("the verifier lets through only integer opcodes", __FILE__, __LINE__);
  }
}

// What real and complex numbers compute by the same formula.
template <class Number>
Number sharedArithmetic(Opcode opcode, Number x, Number y) {
  switch (opcode) {
    case Opcode::Negate:
      return -x;
    case Opcode::Add:
      return x + y;
    case Opcode::Subtract:
      return x - y;
    case Opcode::Multiply:
      return x * y;
    case Opcode::Divide:
      return x / y;
    case Opcode::Abs:
      return std::abs(x);
    case Opcode::Real:
      return std::real(x);
    case Opcode::Imag:
      return std::imag(x);
    case Opcode::Exponential:
      return std::exp(x);
    case Opcode::Log:
      return std::log(x);
    case Opcode::Logistic:
      return 1.0 / (1.0 + std::exp(-x));
    case Opcode::Sqrt:
      return std::sqrt(x);
    case Opcode::Rsqrt:
      return 1.0 / std::sqrt(x);
    case Opcode::Sine:
      return std::sin(x);
    case Opcode::Cosine:
      return std::cos(x);
    case Opcode::Tan:
      return std::tan(x);
    case Opcode::Sinh:
      return std::sinh(x);
    case Opcode::Cosh:
      return std::cosh(x);
    case Opcode::Tanh:
      return std::tanh(x);
    case Opcode::Asin:
      return std::asin(x);
    case Opcode::Acos:
      return std::acos(x);
    case Opcode::Asinh:
      return std::asinh(x);
    case Opcode::Acosh:
      return std::acosh(x);
    case Opcode::Atanh:
      return std::atanh(x);
    default:
      invariantFailed("the verifier lets through only opcodes that suit the type", __FILE__, __LINE__);
  }
}

// NaN wins, and 0 is above -0.
double maximum(double x, double y) {
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) ? x : y;
  return x > y || (x == y && !std::signbit(x)) ? x : y;
}

double realArithmetic(Opcode opcode, double x, double y) {
  switch (opcode) {
    case Opcode::Ceil:
      return std::ceil(x);
    case Opcode::Floor:
      return std::floor(x);
    case Opcode::RoundNearestAfz:
      return std::round(x);
    case Opcode::RoundNearestEven:
      return std::nearbyint(x);
    case Opcode::Sign:
      return x > 0 ? 1 : x < 0 ? -1 : x;
    case Opcode::ExponentialMinusOne:
      return std::expm1(x);
    case Opcode::LogPlusOne:
      return std::log1p(x);
    case Opcode::Erf:
      return std::erf(x);
    case Opcode::Cbrt:
      return std::cbrt(x);
    case Opcode::Maximum:
      return maximum(x, y);
    case Opcode::Minimum:
      return -maximum(-x, -y);
    case Opcode::Remainder:
      return std::fmod(x, y);
    case Opcode::Power:
      return std::pow(x, y);
    case Opcode::Atan2:
      return std::atan2(x, y);
    default:
      return sharedArithmetic(opcode, x, y);
  }
}

template <class Number>
Order orderOf(Number x, Number y) {
  return x < y ? Order::Less : x > y ? Order::Greater : x == y ? Order::Equal : Order::Unordered;
}

Order orderOf(Complex x, Complex y) {
  return x.real() == y.real() ? orderOf(x.imag(), y.imag()) : orderOf(x.real(), y.real());
}

Complex complexArithmetic(Opcode opcode, Complex x, Complex y) {
  constexpr Complex kI(0, 1);
  switch (opcode) {
    case Opcode::Sign:
      return x == 0.0 ? x : x / std::abs(x);
    case Opcode::ExponentialMinusOne:
      return std::abs(x) < 1 ? 2.0 * std::exp(x / 2.0) * std::sinh(x / 2.0) : std::exp(x) - 1.0;
    case Opcode::LogPlusOne:
      return std::abs(x) < 0.5 ? 2.0 * std::atanh(x / (2.0 + x)) : std::log(1.0 + x);
    case Opcode::Cbrt:
      return std::pow(x, 1.0 / 3);
    case Opcode::Maximum:
      return orderOf(x, y) == Order::Less ? y : x;
    case Opcode::Minimum:
      return orderOf(x, y) == Order::Greater ? y : x;
    case Opcode::Power:
      return y == 0.0 ? 1 : std::pow(x, y);
    case Opcode::Atan2:
      return -kI * std::log((y + kI * x) / std::sqrt(x * x + y * y));
    default:
      return sharedArithmetic(opcode, x, y);
  }
}

// Rounds the mantissa to nearest even, then flushes what the narrower exponent cannot hold to infinity or zero.
Element reducePrecision(Type type, Element element, std::int64_t exponentBits, std::int64_t mantissaBits) {
  if (!std::isfinite(toReal(type, element))) return element;
  if (const std::int64_t dropped = type.info->mantissaBits - mantissaBits; dropped > 0) {
    element.bits += lowBits(static_cast<int>(dropped) - 1) + ((element.bits >> dropped) & 1U);
    element.bits &= ~lowBits(static_cast<int>(dropped));
  }
  if (exponentBits >= type.info->exponentBits) return element;
  const double value = toReal(type, element);
  const int bias = (1 << (exponentBits - 1)) - 1;
  if (std::abs(value) >= std::ldexp(1.0, bias + 1)) {
    return fromReal(type, std::copysign(std::numeric_limits<double>::infinity(), value));
  }
  return std::abs(value) < std::ldexp(1.0, 1 - bias) ? fromReal(type, std::copysign(0.0, value)) : element;
}

// Away from zero if the random bits, read as a fraction, are below the value's own fraction.
double roundAtRandom(double value, std::uint64_t random, int randomBits) {
  if (!std::isfinite(value)) return value;
  const double whole = std::trunc(value);
  const auto fraction = static_cast<std::uint64_t>(std::ldexp(std::abs(value - whole), randomBits));
  return random < fraction ? whole + std::copysign(1.0, value) : whole;
}

unsigned bitOf(Order order) { return 1U << static_cast<unsigned>(order); }

unsigned acceptedOrders(absl::string_view direction) {
  if (direction == "NE") return ~bitOf(Order::Equal);
  if (direction == "EQ") return bitOf(Order::Equal);
  return bitOf(direction[0] == 'L' ? Order::Less : Order::Greater) | (direction[1] == 'E' ? bitOf(Order::Equal) : 0);
}

}  // namespace

double toReal(Type type, Element element) {
  if (type.id == ElementType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(element.bits));
  return type.id == ElementType::F64 ? std::bit_cast<double>(element.bits) : decodeFloat(type.id, element.bits);
}

Element fromReal(Type type, double value) {
  if (type.id == ElementType::F32) return {std::bit_cast<std::uint32_t>(static_cast<float>(value))};
  return {type.id == ElementType::F64 ? std::bit_cast<std::uint64_t>(value) : encodeFloat(type.id, value)};
}

Element convertElement(Type from, Type to, Element element) {
  if (from.id == to.id) return element;
  if (from.info->typeClass == TypeClass::Float) return convertReal(to, toReal(from, element));
  if (from.info->typeClass != TypeClass::Complex) return convertInteger(from, to, element);
  const Complex value = toComplex(from, element);
  return to.info->typeClass == TypeClass::Complex ? fromComplex(to, value) : convertReal(to, value.real());
}

Order compareElements(Type type, Element a, Element b, bool isTotalOrder) {
  if (type.info->typeClass == TypeClass::Complex) return orderOf(toComplex(type, a), toComplex(type, b));
  if (type.info->typeClass != TypeClass::Float) return orderOf(toInteger(type, a), toInteger(type, b));
  if (!isTotalOrder) return orderOf(toReal(type, a), toReal(type, b));
  if (type.info->specials == FloatSpecials::ExponentOnly) return orderOf(a.bits, b.bits);
  const auto rank = [bits = type.info->bits](Element element) {
    const auto magnitude = static_cast<std::int64_t>(element.bits & lowBits(bits - 1));
    return signExtend(element.bits, bits) < 0 ? -magnitude - 1 : magnitude;
  };
  return orderOf(rank(a), rank(b));
}

bool ScalarOp::covers(const Module& module, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Constant:
    case Opcode::Copy:
    case Opcode::Map:
    case Opcode::Rng:
      return false;
    case Opcode::BitcastConvert:
      return bitWidth(instruction.shape.type) == bitWidth(module.operand(instruction, 0).shape.type) &&
             instruction.shape.type != ElementType::Pred;
    default:
      return hasTrait(instruction.opcode, kElementwise);
  }
}

ScalarOp::ScalarOp(const Module& module, const Instruction& instruction)
    : opcode_(instruction.opcode),
      in_(module.operand(instruction, 0).shape.type),
      out_(instruction.shape.type),
      exponentBits_(instruction.attributes.integer(Attr::ExponentBits)),
      mantissaBits_(instruction.attributes.integer(Attr::MantissaBits)) {
  if (opcode_ == Opcode::StochasticConvert) randomBits_ = bitWidth(module.operand(instruction, 1).shape.type);
  if (opcode_ != Opcode::Compare) return;
  acceptedOrders_ = acceptedOrders(instruction.attributes.text(Attr::Direction));
  isTotalOrder_ = instruction.attributes.text(Attr::CompareType) == "TOTALORDER";
}

Element ScalarOp::arithmetic(Opcode opcode, Element a, Element b) const {
  if (in_.info->typeClass == TypeClass::Float) {
    return fromReal(out_, realArithmetic(opcode, toReal(in_, a), toReal(in_, b)));
  }
  if (in_.info->typeClass != TypeClass::Complex) return fromInteger(out_, integerArithmetic(opcode, in_, a, b));
  const Complex result = complexArithmetic(opcode, toComplex(in_, a), toComplex(in_, b));
  return out_.id == in_.id ? fromComplex(out_, result) : fromReal(out_, result.real());
}

Element ScalarOp::operator()(Element a, Element b, Element c) const {
  switch (opcode_) {
    case Opcode::BitcastConvert:
      return a;
    case Opcode::Convert:
      return convertElement(in_, out_, a);
    case Opcode::StochasticConvert:
      return truncateReal(out_, roundAtRandom(toReal(in_, a), b.bits, randomBits_));
    case Opcode::Select:
      return a.bits != 0 ? b : c;
    case Opcode::Clamp:
      return arithmetic(Opcode::Minimum, arithmetic(Opcode::Maximum, a, b), c);
    case Opcode::Compare:
      return fromBool((acceptedOrders_ & bitOf(compareElements(in_, a, b, isTotalOrder_))) != 0);
    case Opcode::IsFinite:
      return fromBool(std::isfinite(toReal(in_, a)));
    case Opcode::Complex:
      return fromComplex(out_, {toReal(in_, a), toReal(in_, b)});
    case Opcode::ReducePrecision:
      return reducePrecision(in_, a, exponentBits_, mantissaBits_);
    default:
      return arithmetic(opcode_, a, b);
  }
}

}  // namespace fusescope::interpreter
