#include "engine/passes/expand/complex_terms.h"

#include <cmath>

namespace fusescope::terms {
namespace {

Term isNegative(Term x) { return compare(x, "LT", 0); }

// |x| is larger * sqrt(1 + ratio^2), which does not overflow on the way.
struct Proportions {
  Term larger, ratio;
};
Proportions proportionsOf(Complex x) {
  const Complex size = x.each(absolute);
  const Term isWide = compare(size.re, "GT", size.im);
  const Term larger = select(isWide, size.re, size.im);
  const Term ratio = select(isWide, size.im, size.re) / larger;
  return {larger, zeroIf(compare(size.re + size.im, "EQ", 0) | compare(larger, "EQ", HUGE_VAL), ratio)};
}

// Smith's rule, which divides through by the larger part of the divisor.
Complex quotient(Complex x, Complex y) {
  if (isZero(y.im)) return {x.re / y.re, x.im / y.re};
  const Term isWide = compare(absolute(y.re), "GE", absolute(y.im));
  const Term larger = select(isWide, y.re, y.im);
  const Term smaller = zeroIf(compare(absolute(larger), "EQ", HUGE_VAL), select(isWide, y.im, y.re));
  const Term ratio = zeroIf(compare(smaller, "EQ", 0), smaller / larger);
  const Term divisor = larger + smaller * ratio;
  return {select(isWide, x.re + x.im * ratio, x.re * ratio + x.im) / divisor,
          select(isWide, x.im - x.re * ratio, x.im * ratio - x.re) / divisor};
}

// In two halves, since the product may be finite where e^re is not.
Complex exponential(Complex x) {
  const Term half = map(Opcode::Exponential, {x.re * 0.5});
  return {half * map(Opcode::Cosine, {x.im}) * half,
          select(compare(x.im, "EQ", 0), x.im, half * map(Opcode::Sine, {x.im}) * half)};
}

Complex logarithm(Complex x) {
  const auto [larger, ratio] = proportionsOf(x);
  return {map(Opcode::Log, {larger}) + map(Opcode::LogPlusOne, {ratio * ratio}) * 0.5,
          map(Opcode::Atan2, {x.im, x.re})};
}

// Near zero, (e^re - 1) cos(im) + (cos(im) - 1) keeps its digits.
Complex exponentialLessOne(Complex x) {
  const Complex whole = exponential(x);
  const Term sine = map(Opcode::Sine, {x.im * 0.5});
  const Term near = map(Opcode::ExponentialMinusOne, {x.re}) * map(Opcode::Cosine, {x.im}) - sine * sine * 2;
  return {select(compare(x.re, "LT", 1), near, whole.re + -1), whole.im};
}

Complex logarithmOfOnePlus(Complex x) {
  const Complex far = logarithm({x.re + 1, x.im});
  const Term near = map(Opcode::LogPlusOne, {x.re * (x.re + 2) + x.im * x.im}) * 0.5;
  return {select(compare(absolute(x.re) + absolute(x.im), "LT", 0.5), near, far.re), far.im};
}

Complex squareRoot(Complex x) {
  const Term larger = map(Opcode::Sqrt, {magnitude(x) * 0.5 + absolute(x.re) * 0.5});
  const Term smaller = zeroIf(compare(larger, "EQ", 0), absolute(x.im) * 0.5 / larger);
  const Term im = select(isNegative(x.re), larger, smaller);
  // On the cut, the sign of zero picks the side.
  return {select(isNegative(x.re), smaller, larger), select(hasMinusSign(x.im), -im, im)};
}

Complex raised(Complex x, Complex y) {
  const Complex result = exponential(y * logarithm(x));
  const auto vanishes = [](Complex z) { return compare(z.re, "EQ", 0) & compare(z.im, "EQ", 0); };
  const Term isNothing = vanishes(x) & compare(y.re, "GT", 0);
  return {select(vanishes(y), like(y.re, 1), zeroIf(isNothing, result.re)), zeroIf(vanishes(y) | isNothing, result.im)};
}

Complex sineOrCosine(Opcode opcode, Complex x) {
  const Term up = map(Opcode::ExponentialMinusOne, {x.im}) * 0.5;
  const Term down = map(Opcode::ExponentialMinusOne, {-x.im}) * 0.5;
  const Term sine = map(Opcode::Sine, {x.re});
  const Term cosine = map(Opcode::Cosine, {x.re});
  if (opcode == Opcode::Sine) return {sine * (up + down + 1), cosine * (up - down)};
  return {cosine * (up + down + 1), sine * (down - up)};
}

Complex hyperbolicTangent(Complex x) {
  const Term exponent = absolute(x.re) * -2;
  const Term less = map(Opcode::ExponentialMinusOne, {exponent});
  const Term cosine = map(Opcode::Cosine, {x.im});
  const Term weight = map(Opcode::Exponential, {exponent}) * cosine * 4;
  const Term divisor = less * less + weight * cosine;
  const Term re = less * (less + 2) / divisor;
  return {select(isNegative(x.re), re, -re), weight * map(Opcode::Sine, {x.im}) / divisor};
}

}  // namespace

Complex operator*(Complex x, Complex y) { return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re}; }

Term magnitude(Complex x) {
  const auto [larger, ratio] = proportionsOf(x);
  return larger * map(Opcode::Sqrt, {ratio * ratio + 1});
}

bool isZero(Term x) {
  while (x.instruction().opcode == Opcode::Broadcast || x.instruction().opcode == Opcode::Reshape ||
         x.instruction().opcode == Opcode::Transpose)
    x.id = x.instruction().operands[0];
  const Literal* literal = x.instruction().literal.get();
  return literal != nullptr && literal->isSplat() && literal->real(0) == 0;
}

std::optional<Complex> functionOf(Opcode opcode, Complex x, Complex y) {
  switch (opcode) {
    case Opcode::Negate:
      return Complex{-x.re, -x.im};
    case Opcode::Add:
      return x + y;
    case Opcode::Subtract:
      return x - y;
    case Opcode::Multiply:
      return x * y;
    case Opcode::Divide:
      return quotient(x, y);
    case Opcode::Sign: {
      const Term size = magnitude(x);
      return x.each([&](Term part) { return select(compare(size, "EQ", 0), part, part / size); });
    }
    case Opcode::Exponential:
      return exponential(x);
    case Opcode::Log:
      return logarithm(x);
    case Opcode::ExponentialMinusOne:
      return exponentialLessOne(x);
    case Opcode::LogPlusOne:
      return logarithmOfOnePlus(x);
    case Opcode::Logistic: {
      const Complex power = exponential({-x.re, -x.im});
      return quotient({like(x.re, 1), like(x.re, 0)}, {power.re + 1, power.im});
    }
    case Opcode::Tan: {
      const Complex turned = hyperbolicTangent({-x.im, x.re});
      return Complex{turned.im, -turned.re};
    }
    case Opcode::Sqrt:
      return squareRoot(x);
    case Opcode::Rsqrt:
      return quotient({like(x.re, 1), like(x.re, 0)}, squareRoot(x));
    case Opcode::Power:
      return raised(x, y);
    case Opcode::Sine:
    case Opcode::Cosine:
      return sineOrCosine(opcode, x);
    case Opcode::Tanh:
      return hyperbolicTangent(x);
    default:
      return std::nullopt;
  }
}

}  // namespace fusescope::terms
