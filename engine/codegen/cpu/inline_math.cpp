#include "engine/codegen/cpu/inline_math.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "engine/codegen/llvm/operations.h"

namespace fusescope::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using LlvmValue = llvm::Value*;
using ir::typeLike;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// Adding one of these rounds to a whole number, and leaves that number in the low bits.
constexpr double kFloatRounder = 0x1.8p23;
constexpr double kDoubleRounder = 0x1.8p52;
// ln 2 in two parts; the first times any exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;  // NOLINT(modernize-use-std-numbers)
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

constexpr double kHalfPiHigh = 0x1.921fb544p0;
constexpr std::int64_t kLowHalf = (std::int64_t{1} << 27) - 1;  // Of a double's mantissa.

// Minimax fits of relative error, highest power first.
// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2
constexpr std::array kExp = {0.00138825178, 0.00836653821, 0.0416672006, 0.166665435, 0.49999997};
// (ln(1 + f) - f) / f^2 for 1 + f between the square roots of 1/2 and 2
constexpr std::array kLog = {-0.0763449669, 0.127615765,  -0.131601825, 0.142017573, -0.166233569,
                             0.200012267,   -0.250008196, 0.333333313,  -0.5};
// (sin r - r) / r^3 and cos r, in r^2, for |r| <= pi / 4
constexpr std::array kSine = {-0.000195152839, 0.0083321603, -0.166666552};
constexpr std::array kCosine = {2.43835675e-05, -0.0013886682, 0.0416666195, -0.5, 1.0};
// f(x) / x as a quotient of polynomials in x^2, up to where f rounds to 1.
constexpr std::array kTanhAbove = {1.34198332e-08, 2.06612713e-05, 0.00349899661, 0.133839801, 1.0};
constexpr std::array kTanhBelow = {7.80473385e-07, 0.000329103903, 0.0258902088, 0.46717301, 1.0};
constexpr double kTanhEnd = 9;
constexpr std::array kErfAbove = {2.05388415e-06, 0.000284339389, 0.00374284619, 0.0526793338, 0.189879686, 1.12837923};
constexpr std::array kErfBelow = {3.81022874e-05, 0.00115693349, 0.0149240205, 0.113891453, 0.501609445, 1.0};
constexpr double kErfEnd = 3.92;
// e^(x^2) erfc(x) for x from 1 to 6, in (x - 3) / (x + 3), through 15 of Chebyshev's points.
constexpr std::array kWideErfc = {1.2801900862962662e-06, 2.023603179641757e-06, -8.008021319412685e-06,
                                  -1.284889451252353e-05, 6.406182073530546e-05, 4.525472635483354e-05,
                                  -0.0005970623517093284, 0.0007077464443901538, 0.004269136347508256,
                                  -0.024392499318273194,  0.07166583719774874,   -0.15011593650078744,
                                  0.24560380171233195,    -0.32623356004303716,  0.17900115118138996};
// Taylor series, for the power of floats: 2 atanh(s) / s in s^2, and e^r.
constexpr std::array kWideLog = {2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0};
constexpr std::array kWideExp = {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0};

// The coefficients of the powers from `terms - 1` down to 0.
std::vector<double> series(int terms, absl::FunctionRef<double(int power)> coefficient) {
  std::vector<double> coefficients;
  for (int power = terms; power-- > 0;) coefficients.push_back(coefficient(power));
  return coefficients;
}

double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
double alternating(int power) { return power % 2 == 0 ? 1 : -1; }
// Of (2 atanh(s) - 2 s) / s^3, in s^2.
double atanhCoefficient(int power) { return 2.0 / (2 * power + 3); }

// What differs between floats and doubles. For doubles the polynomials are Taylor's.
struct Precision {
  int mantissaBits;
  double rounder, smallestNormal, ln2High, ln2Low;
  double lowestExponent, highestExponent;  // Of e, for a normal result.
  double largestAngle;
  std::vector<double> exp, sine, cosine;
  int arcTangentTerms;
};

const Precision& precisionOf(LlvmValue x) {
  static const Precision floats = {.mantissaBits = 23,
                                   .rounder = kFloatRounder,
                                   .smallestNormal = 0x1p-126,
                                   .ln2High = kLn2High,
                                   .ln2Low = kLn2Low,
                                   .lowestExponent = -87.33654,
                                   .highestExponent = 88.72283,
                                   .largestAngle = 0x1p21,
                                   .exp = {kExp.begin(), kExp.end()},
                                   .sine = {kSine.begin(), kSine.end()},
                                   .cosine = {kCosine.begin(), kCosine.end()},
                                   .arcTangentTerms = 8};
  static const Precision doubles = {
      .mantissaBits = 52,
      .rounder = kDoubleRounder,
      .smallestNormal = 0x1p-1022,
      .ln2High = 0x1.62e42feep-1,  // NOLINT(modernize-use-std-numbers)
      .ln2Low = 0x1.a39ef35793c76p-33,
      .lowestExponent = -708.396418532264,
      .highestExponent = 709.782712893384,
      .largestAngle = 0x1p20,
      .exp = series(12, [](int power) { return 1 / factorial(power + 2); }),
      .sine = series(8, [](int power) { return -alternating(power) / factorial(2 * power + 3); }),
      .cosine = series(9, [](int power) { return alternating(power) / factorial(2 * power); }),
      .arcTangentTerms = 19};
  return x->getType()->getScalarType()->isFloatTy() ? floats : doubles;
}

class MathWriter {
 public:
  explicit MathWriter(Builder& b) : b_(b) {}

  LlvmValue write(Opcode opcode, llvm::ArrayRef<LlvmValue> operands) {
    LlvmValue x = operands.front();
    if (opcode == Opcode::Rsqrt) return inverse(sqrt(x));
    if (opcode == Opcode::Logistic)
      return inverse(b_.CreateFAdd(write(Opcode::Exponential, {b_.CreateFNeg(x)}), real(x, 1)));
    if (const llvm::APFloat* exponent = nullptr;
        opcode == Opcode::Power && llvm::PatternMatch::match(operands[1], llvm::PatternMatch::m_APFloat(exponent))) {
      if (LlvmValue result = simplePower(x, exponent->convertToDouble())) return result;
    }
    switch (opcode) {
      case Opcode::Exponential:
        return exp(x);
      case Opcode::ExponentialMinusOne:
        return expm1(x);
      case Opcode::Log:
        return log(x);
      case Opcode::LogPlusOne:
        return log1p(x);
      case Opcode::Tanh:
        return isFloat(x) ? sigmoid(x, kTanhAbove, kTanhBelow, kTanhEnd) : wideTanh(x);
      case Opcode::Erf:
        return isFloat(x) ? sigmoid(x, kErfAbove, kErfBelow, kErfEnd) : wideErf(x);
      case Opcode::Sine:
      case Opcode::Cosine:
      case Opcode::Tan:
        return circular(opcode, x);
      case Opcode::Cbrt:
        return cbrt(x);
      case Opcode::Atan2:
        return atan2(x, operands[1]);
      case Opcode::Power:
        return power(x, operands[1]);
      case Opcode::Remainder:
        return remainder(x, operands[1]);
      default:
        return callLibrary(opcode, operands);
    }
  }

 private:
  static bool isFloat(LlvmValue x) { return x->getType()->getScalarType()->isFloatTy(); }
  static LlvmValue real(LlvmValue like, double value) { return llvm::ConstantFP::get(like->getType(), value); }
  static LlvmValue integer(LlvmValue like, std::int64_t value) {
    return llvm::ConstantInt::getSigned(like->getType(), value);
  }
  LlvmValue bitsOf(LlvmValue x) {
    return b_.CreateBitCast(x, typeLike(x, b_.getIntNTy(x->getType()->getScalarSizeInBits())));
  }
  LlvmValue abs(LlvmValue x) { return b_.CreateUnaryIntrinsic(intrinsic::fabs, x); }
  LlvmValue sqrt(LlvmValue x) { return b_.CreateUnaryIntrinsic(intrinsic::sqrt, x); }
  LlvmValue withSignOf(LlvmValue sign, LlvmValue x) { return b_.CreateBinaryIntrinsic(intrinsic::copysign, x, sign); }
  LlvmValue inverse(LlvmValue x) { return b_.CreateFDiv(real(x, 1), x); }
  LlvmValue mulAdd(LlvmValue x, LlvmValue y, LlvmValue z) {
    return b_.CreateIntrinsic(intrinsic::fmuladd, {x->getType()}, {x, y, z});
  }
  LlvmValue equals(LlvmValue x, double value) { return b_.CreateFCmpOEQ(x, real(x, value)); }
  // Both let NaN through.
  LlvmValue atMost(LlvmValue x, double limit) {
    return b_.CreateSelect(b_.CreateFCmpOLT(real(x, limit), x), real(x, limit), x);
  }
  LlvmValue atLeast(LlvmValue x, double limit) {
    return b_.CreateSelect(b_.CreateFCmpOGT(real(x, limit), x), real(x, limit), x);
  }

  LlvmValue polynomial(LlvmValue x, absl::Span<const double> coefficients) {
    LlvmValue sum = real(x, coefficients.front());
    for (const double coefficient : coefficients.subspan(1)) sum = mulAdd(sum, x, real(x, coefficient));
    return sum;
  }

  LlvmValue callLibrary(Opcode opcode, llvm::ArrayRef<LlvmValue> operands) {
    llvm::Type* type = operands.front()->getType()->getScalarType();
    const std::string name = absl::StrCat(ir::libraryName(opcode), type->isFloatTy() ? "f" : "");
    auto* signature = llvm::FunctionType::get(type, llvm::SmallVector<llvm::Type*, 2>(operands.size(), type), false);
    const llvm::FunctionCallee function = b_.GetInsertBlock()->getModule()->getOrInsertFunction(name, signature);
    const int lanes = ir::lanesOf(operands.front());
    if (lanes == 1) return b_.CreateCall(function, operands);
    std::vector<Local> arrays;
    for (LlvmValue operand : operands) arrays.emplace_back(b_, operand);
    writeFor(b_, b_.getInt64(0), b_.getInt64(lanes), b_.getInt64(1), [&](LlvmValue lane) {
      ir::LlvmValues arguments;
      for (const Local& array : arrays)
        arguments.push_back(b_.CreateLoad(type, b_.CreateGEP(type, array.address(), lane)));
      LlvmValue result = b_.CreateCall(function, arguments);
      b_.CreateStore(result, b_.CreateGEP(type, arrays.front().address(), lane));
    });
    return arrays.front().get();
  }

  // The library is called only if some lane is `hard`.
  LlvmValue orLibrary(LlvmValue usual, LlvmValue hard, Opcode opcode, llvm::ArrayRef<LlvmValue> operands) {
    const Local result(b_, usual);
    writeIf(b_, ir::lanesOf(hard) > 1 ? b_.CreateOrReduce(hard) : hard,
            [&] { result.set(b_.CreateSelect(hard, callLibrary(opcode, operands), usual)); });
    return result.get();
  }

  // e^x = 2^n (1 + rest)
  struct Exponential {
    LlvmValue shiftedN, rest;
  };
  // Of x + low, if that is given.
  Exponential splitExponential(LlvmValue x, LlvmValue low = nullptr) {
    const Precision& precision = precisionOf(x);
    LlvmValue rounded = mulAdd(x, real(x, std::numbers::log2e), real(x, precision.rounder));
    LlvmValue n = b_.CreateFSub(rounded, real(x, precision.rounder));
    LlvmValue r = mulAdd(n, real(x, -precision.ln2High), x);
    r = low == nullptr ? mulAdd(n, real(x, -precision.ln2Low), r)
                       : b_.CreateFAdd(r, mulAdd(n, real(x, -precision.ln2Low), low));
    LlvmValue square = b_.CreateFMul(r, r);
    LlvmValue rest = mulAdd(polynomial(r, precision.exp), square, r);
    return {b_.CreateShl(bitsOf(rounded), precision.mantissaBits), rest};
  }

  LlvmValue scaled(LlvmValue x, LlvmValue shiftedExponent) {
    return b_.CreateBitCast(b_.CreateAdd(bitsOf(x), shiftedExponent), x->getType());
  }

  // What would be subnormal is 0, as in XLA.
  LlvmValue exp(LlvmValue x) {
    const auto [n, rest] = splitExponential(x);
    LlvmValue result = scaled(b_.CreateFAdd(rest, real(x, 1)), n);
    result = b_.CreateSelect(b_.CreateFCmpOLT(x, real(x, precisionOf(x).lowestExponent)), real(x, 0), result);
    LlvmValue huge = b_.CreateFAdd(x, real(x, kInfinity));
    return b_.CreateSelect(b_.CreateFCmpUGT(x, real(x, precisionOf(x).highestExponent)), huge, result);
  }

  // Halved and doubled, so that 2^n is a float for every n.
  LlvmValue expm1(LlvmValue x) {
    const Precision& precision = precisionOf(x);
    const auto [n, rest] = splitExponential(atLeast(atMost(x, std::ceil(precision.highestExponent)), -40));
    LlvmValue half = scaled(real(x, 0.5), n);
    LlvmValue result = b_.CreateFMul(mulAdd(half, rest, b_.CreateFSub(half, real(x, 0.5))), real(x, 2));
    return b_.CreateSelect(b_.CreateFCmpULT(abs(x), real(x, std::ldexp(1.0, -2 - precision.mantissaBits))), x, result);
  }

  LlvmValue wideTanh(LlvmValue x) {
    LlvmValue less = expm1(b_.CreateFMul(atMost(abs(x), 20), real(x, 2)));
    return withSignOf(x, b_.CreateFDiv(less, b_.CreateFAdd(less, real(x, 2))));
  }

  LlvmValue wideErf(LlvmValue x) {
    const auto coefficient = [](int power) {
      return 2 * std::numbers::inv_sqrtpi * alternating(power) / factorial(power) / (2 * power + 1) -
             (power == 0 ? 1 : 0);
    };
    LlvmValue size = atMost(abs(x), 6);
    LlvmValue square = b_.CreateFMul(size, size);
    LlvmValue near = mulAdd(polynomial(square, series(18, coefficient)), size, size);
    LlvmValue share =
        polynomial(b_.CreateFDiv(b_.CreateFSub(size, real(x, 3)), b_.CreateFAdd(size, real(x, 3))), kWideErfc);
    LlvmValue far = mulAdd(b_.CreateFNeg(share), exp(b_.CreateFNeg(square)), real(x, 1));
    return withSignOf(x, b_.CreateSelect(b_.CreateFCmpULT(size, real(x, 1)), near, far));
  }

  // One of Newton's steps takes away the error that the logarithm's size puts in.
  LlvmValue cbrt(LlvmValue x) {
    LlvmValue root = withSignOf(x, exp(b_.CreateFMul(log(abs(x)), real(x, 1.0 / 3))));
    LlvmValue excess = b_.CreateFSub(root, b_.CreateFDiv(x, b_.CreateFMul(root, root)));
    return b_.CreateSelect(b_.CreateFCmpORD(excess, excess), mulAdd(excess, real(x, -1.0 / 3), root), x);
  }

  // x = 2^exponent mantissa, with the mantissa between the square roots of 1/2 and 2. For normal numbers above 0.
  std::pair<LlvmValue, LlvmValue> splitLogarithm(LlvmValue x) {
    const unsigned shift = precisionOf(x).mantissaBits;
    LlvmValue bits = bitsOf(x);
    LlvmValue exponent = b_.CreateAShr(b_.CreateSub(bits, bitsOf(real(x, 1 / std::numbers::sqrt2))), shift);
    LlvmValue mantissa = b_.CreateBitCast(b_.CreateSub(bits, b_.CreateShl(exponent, shift)), x->getType());
    return {b_.CreateSIToFP(b_.CreateTrunc(exponent, typeLike(x, b_.getInt32Ty())), x->getType()), mantissa};
  }

  LlvmValue withLogarithmsEdges(LlvmValue x, LlvmValue result) {
    result = b_.CreateSelect(b_.CreateFCmpULT(x, real(x, 0)), real(x, kNan), result);
    result = b_.CreateSelect(equals(x, 0), real(x, -kInfinity), result);
    return b_.CreateSelect(equals(x, kInfinity), x, result);
  }

  // (ln(1 + f) - f) / f^2, from the series of 2 atanh(s) with s = f / (2 + f).
  LlvmValue wideLogRest(LlvmValue f) {
    LlvmValue share = inverse(b_.CreateFAdd(f, real(f, 2)));
    LlvmValue s = b_.CreateFMul(f, share);
    LlvmValue sum = polynomial(b_.CreateFMul(s, s), series(10, atanhCoefficient));
    return mulAdd(s, mulAdd(b_.CreateFMul(share, share), sum, real(f, 0.5)), real(f, -0.5));
  }

  LlvmValue log(LlvmValue x) {
    const Precision& precision = precisionOf(x);
    LlvmValue tiny = b_.CreateFCmpOLT(x, real(x, precision.smallestNormal));
    LlvmValue normal =
        b_.CreateFMul(x, b_.CreateSelect(tiny, real(x, std::ldexp(1.0, precision.mantissaBits)), real(x, 1)));
    auto [exponent, mantissa] = splitLogarithm(normal);
    exponent = b_.CreateFSub(exponent, b_.CreateSelect(tiny, real(x, precision.mantissaBits), real(x, 0)));
    LlvmValue f = b_.CreateFSub(mantissa, real(x, 1));
    LlvmValue square = b_.CreateFMul(f, f);
    LlvmValue low = b_.CreateFMul(exponent, real(x, precision.ln2Low));
    LlvmValue small = b_.CreateFAdd(mulAdd(isFloat(x) ? polynomial(f, kLog) : wideLogRest(f), square, low), f);
    return withLogarithmsEdges(x, mulAdd(exponent, real(x, precision.ln2High), small));
  }

  // The second term makes up for the rounding of 1 + x.
  LlvmValue log1p(LlvmValue x) {
    LlvmValue sum = b_.CreateFAdd(x, real(x, 1));
    LlvmValue lost = b_.CreateFDiv(b_.CreateFSub(x, b_.CreateFSub(sum, real(x, 1))), sum);
    lost = b_.CreateSelect(b_.CreateFCmpORD(lost, lost), lost, real(x, 0));
    LlvmValue result = b_.CreateFAdd(log(sum), lost);
    return b_.CreateSelect(equals(sum, 1), x, result);
  }

  // An odd function that reaches 1 at `end`. Beyond that only x grows, and the clamp makes the result exact.
  LlvmValue sigmoid(LlvmValue x, absl::Span<const double> above, absl::Span<const double> below, double end) {
    LlvmValue square = atMost(b_.CreateFMul(x, x), end * end);
    LlvmValue dividend = b_.CreateFMul(polynomial(square, above), x);
    return atLeast(atMost(b_.CreateFDiv(dividend, polynomial(square, below)), 1), -1);
  }

  // Sine, cosine or tangent. The angle is reduced in double precision, by a pi whose leading parts are short.
  LlvmValue circular(Opcode opcode, LlvmValue x) {
    const Precision& precision = precisionOf(x);
    LlvmValue wide = b_.CreateFPCast(x, typeLike(x, b_.getDoubleTy()));
    LlvmValue rounded = mulAdd(wide, real(wide, 2 / std::numbers::pi), real(wide, kDoubleRounder));
    LlvmValue n = b_.CreateFSub(rounded, real(wide, kDoubleRounder));
    for (const double part : isFloat(x) ? std::vector{kHalfPiHigh, 0x1.0b4611a626331p-34}
                                        : std::vector{kHalfPiHigh, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69})
      wide = mulAdd(n, real(wide, -part), wide);
    LlvmValue r = b_.CreateFPCast(wide, x->getType());
    LlvmValue quadrant = b_.CreateTrunc(bitsOf(rounded), bitsOf(x)->getType());
    LlvmValue square = b_.CreateFMul(r, r);
    LlvmValue sine = withSignOf(r, mulAdd(polynomial(square, precision.sine), b_.CreateFMul(square, r), r));
    LlvmValue cosine = polynomial(square, precision.cosine);
    const auto sineAfter = [&](int quarters) {
      LlvmValue turn = b_.CreateAdd(quadrant, integer(quadrant, quarters));
      LlvmValue size = bitsOf(b_.CreateSelect(b_.CreateTrunc(turn, typeLike(x, b_.getInt1Ty())), cosine, sine));
      LlvmValue sign = b_.CreateShl(b_.CreateAnd(turn, 2), x->getType()->getScalarSizeInBits() - 2);
      return b_.CreateBitCast(b_.CreateXor(size, sign), x->getType());
    };
    LlvmValue result = sineAfter(opcode == Opcode::Cosine ? 1 : 0);
    if (opcode == Opcode::Tan) result = b_.CreateFDiv(result, sineAfter(1));
    return orLibrary(result, b_.CreateFCmpOGT(abs(x), real(x, precision.largestAngle)), opcode, {x});
  }

  // The angle is folded to within pi / 8 of 0 or of pi / 4, where Taylor's series is short enough.
  LlvmValue atan2(LlvmValue y, LlvmValue x) {
    LlvmValue steep = b_.CreateFCmpOGT(abs(y), abs(x));
    LlvmValue larger = b_.CreateSelect(steep, abs(y), abs(x));
    LlvmValue smaller = b_.CreateSelect(steep, abs(x), abs(y));
    LlvmValue diagonal = b_.CreateFCmpOGT(smaller, b_.CreateFMul(larger, real(x, std::numbers::sqrt2 - 1)));
    LlvmValue sum = b_.CreateFAdd(smaller, larger);
    LlvmValue t = b_.CreateFDiv(b_.CreateSelect(diagonal, b_.CreateFSub(smaller, larger), smaller),
                                b_.CreateSelect(diagonal, sum, larger));
    t = b_.CreateSelect(equals(sum, 0), sum, t);
    LlvmValue square = b_.CreateFMul(t, t);
    const auto coefficient = [](int power) { return -alternating(power) / (2 * power + 3); };
    LlvmValue angle =
        mulAdd(polynomial(square, series(precisionOf(x).arcTangentTerms, coefficient)), b_.CreateFMul(square, t), t);
    angle = b_.CreateSelect(diagonal, b_.CreateFAdd(angle, real(x, std::numbers::pi / 4)), angle);
    angle = b_.CreateSelect(steep, b_.CreateFSub(real(x, std::numbers::pi / 2), angle), angle);
    angle = b_.CreateSelect(b_.CreateIsNeg(bitsOf(x)), b_.CreateFSub(real(x, std::numbers::pi), angle), angle);
    return orLibrary(withSignOf(y, angle), equals(sum, kInfinity), Opcode::Atan2, {y, x});
  }

  // Exact, since a short quotient times either half of the divisor is a double. The first half is rounded up, so
  // that what it leaves is no longer than the divisor.
  LlvmValue remainder(LlvmValue x, LlvmValue y) {
    llvm::Type* wide = typeLike(x, b_.getDoubleTy());
    LlvmValue quotient = b_.CreateUnaryIntrinsic(intrinsic::trunc, b_.CreateFDiv(abs(x), abs(y)));
    LlvmValue times = b_.CreateFPCast(b_.CreateFNeg(quotient), wide);
    LlvmValue divisor = b_.CreateFPCast(abs(y), wide);
    LlvmValue rest = b_.CreateFPCast(abs(x), wide);
    if (isFloat(x)) {
      rest = mulAdd(times, divisor, rest);
    } else {
      LlvmValue bits = bitsOf(divisor);
      LlvmValue high = b_.CreateBitCast(b_.CreateAnd(b_.CreateAdd(bits, integer(bits, kLowHalf)), ~kLowHalf), wide);
      rest = mulAdd(times, b_.CreateFSub(divisor, high), mulAdd(times, high, rest));
    }
    rest = b_.CreateFPCast(rest, x->getType());
    // The division may have rounded up to a whole number.
    rest = b_.CreateSelect(b_.CreateFCmpOLT(rest, real(x, 0)), b_.CreateFAdd(rest, abs(y)), rest);
    LlvmValue hard = b_.CreateOr(b_.CreateFCmpUGE(quotient, real(x, 0x1p23)), b_.CreateFCmpUGE(abs(rest), abs(y)));
    return orLibrary(withSignOf(x, rest), hard, Opcode::Remainder, {x, y});
  }

  // Small multiples of one half; null for any other exponent.
  LlvmValue simplePower(LlvmValue x, double exponent) {
    const double size = std::abs(exponent);
    if (size > 3 || size == 0 || std::floor(2 * size) != 2 * size) return nullptr;
    LlvmValue result = nullptr;
    if (size != std::floor(size)) {
      // Unlike a square root, such a power takes -0 and minus infinity for their opposites.
      x = b_.CreateSelect(equals(x, -kInfinity), real(x, kInfinity), b_.CreateFAdd(x, real(x, 0)));
      result = sqrt(x);
    }
    for (int factor = 1; factor <= size; ++factor) result = result == nullptr ? x : b_.CreateFMul(result, x);
    return exponent < 0 ? inverse(result) : result;
  }

  LlvmValue isWhole(LlvmValue x) { return b_.CreateFCmpOEQ(b_.CreateUnaryIntrinsic(intrinsic::trunc, x), x); }

  // The product of two such doubles is exact.
  LlvmValue leadingHalf(LlvmValue x) { return b_.CreateBitCast(b_.CreateAnd(bitsOf(x), ~kLowHalf), x->getType()); }

  // e^(y ln |x|), with the logarithm and the product each as a sum of two doubles. The library takes the edges of the
  // range, and whole numbers, whose powers should be exact.
  LlvmValue widePowerOfSize(LlvmValue x, LlvmValue y) {
    const Precision& precision = precisionOf(x);
    const auto less = [&](LlvmValue from, LlvmValue factor, LlvmValue other) {
      return mulAdd(b_.CreateFNeg(factor), other, from);
    };
    LlvmValue size = abs(x);
    const auto [exponent, mantissa] = splitLogarithm(size);
    LlvmValue above = b_.CreateFSub(mantissa, real(x, 1));
    LlvmValue sum = b_.CreateFAdd(mantissa, real(x, 1));
    LlvmValue share = inverse(sum);
    LlvmValue sumHigh = leadingHalf(sum);
    LlvmValue sumLow = b_.CreateFSub(mantissa, b_.CreateFSub(sumHigh, real(x, 1)));
    LlvmValue high = leadingHalf(b_.CreateFMul(above, share));
    LlvmValue low = b_.CreateFMul(less(less(above, high, sumHigh), high, sumLow), share);
    LlvmValue s = b_.CreateFAdd(high, low);
    LlvmValue square = b_.CreateFMul(s, s);
    LlvmValue tail = mulAdd(b_.CreateFMul(square, s), polynomial(square, series(11, atanhCoefficient)),
                            mulAdd(exponent, real(x, precision.ln2Low), b_.CreateFAdd(low, low)));
    LlvmValue twos = b_.CreateFMul(exponent, real(x, precision.ln2High));
    LlvmValue logHigh = leadingHalf(b_.CreateFAdd(mulAdd(high, real(x, 2), twos), tail));
    LlvmValue logLow = b_.CreateFAdd(mulAdd(high, real(x, 2), b_.CreateFSub(twos, logHigh)), tail);
    LlvmValue z = b_.CreateFMul(leadingHalf(y), logHigh);
    const auto [n, rest] =
        splitExponential(z, mulAdd(b_.CreateFSub(y, leadingHalf(y)), logHigh, b_.CreateFMul(y, logLow)));

    LlvmValue hard = b_.CreateOr({b_.CreateFCmpULT(size, real(x, precision.smallestNormal)), equals(size, kInfinity),
                                  b_.CreateFCmpUGT(abs(y), real(x, 128)), b_.CreateFCmpUGT(abs(z), real(x, 700)),
                                  b_.CreateAnd(isWhole(x), isWhole(y))});
    return orLibrary(scaled(b_.CreateFAdd(rest, real(x, 1)), n), hard, Opcode::Power, {size, y});
  }

  // e^(y ln |x|) in double precision, as the product magnifies the logarithm's error.
  LlvmValue powerOfSize(LlvmValue x, LlvmValue y) {
    llvm::Type* wide = typeLike(x, b_.getDoubleTy());
    LlvmValue size = b_.CreateFPExt(abs(x), wide);
    const auto [exponent, mantissa] = splitLogarithm(size);
    LlvmValue above = b_.CreateFSub(mantissa, real(size, 1));
    LlvmValue s = b_.CreateFDiv(above, b_.CreateFAdd(mantissa, real(size, 1)));
    LlvmValue logarithm =
        mulAdd(exponent, real(size, std::numbers::ln2), b_.CreateFMul(polynomial(b_.CreateFMul(s, s), kWideLog), s));
    logarithm = withLogarithmsEdges(size, logarithm);
    LlvmValue z = atLeast(atMost(b_.CreateFMul(logarithm, b_.CreateFPExt(y, wide)), 100), -120);
    LlvmValue rounded = mulAdd(z, real(z, std::numbers::log2e), real(z, kDoubleRounder));
    LlvmValue r = mulAdd(b_.CreateFSub(rounded, real(z, kDoubleRounder)), real(z, -std::numbers::ln2), z);
    LlvmValue scale = scaled(real(z, 1), b_.CreateShl(bitsOf(rounded), 52));
    return b_.CreateFPTrunc(b_.CreateFMul(polynomial(r, kWideExp), scale), x->getType());
  }

  LlvmValue power(LlvmValue x, LlvmValue y) {
    LlvmValue result = isFloat(x) ? powerOfSize(x, y) : widePowerOfSize(x, y);
    LlvmValue whole = isWhole(y);
    LlvmValue odd = b_.CreateAnd(whole, b_.CreateNot(isWhole(b_.CreateFMul(y, real(y, 0.5)))));
    result = b_.CreateSelect(odd, b_.CreateBinaryIntrinsic(intrinsic::copysign, result, x), result);
    LlvmValue negative = b_.CreateFCmpOLT(x, real(x, 0));
    negative = b_.CreateAnd(negative, b_.CreateNot(equals(x, -kInfinity)));
    result = b_.CreateSelect(b_.CreateAnd(negative, b_.CreateNot(whole)), real(x, kNan), result);
    LlvmValue one = equals(x, -1);
    one = b_.CreateAnd(one, equals(abs(y), kInfinity));
    one = b_.CreateOr(one, equals(x, 1));
    return b_.CreateSelect(b_.CreateOr(one, equals(y, 0)), real(x, 1), result);
  }

  Builder& b_;
};

}  // namespace

llvm::Value* writeMath(Builder& b, Opcode opcode, llvm::ArrayRef<llvm::Value*> operands) {
  return MathWriter(b).write(opcode, operands);
}

}  // namespace fusescope::cpu
