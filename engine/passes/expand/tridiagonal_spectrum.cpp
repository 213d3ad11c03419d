// Cuppen's division into halves, with Gu and Eisenstat's weights, which keep the vectors orthogonal. It has no branch:
// where they set a pole aside, this moves it or its weight by a rounding error, so that every root is a simple one.
#include <cmath>

#include "engine/passes/expand/matrices.h"

namespace fusescope::terms {
namespace {

// All of these go with a matrix whose largest element is 1.
constexpr double kLeastCoupling = 0x1p-60;
constexpr double kLeastGap = 0x1p-70;
constexpr double kLeastValue = 0x1p-58;  // Those gaps may add up to this, where the value is zero.
constexpr double kAboveTheSpectrum = 4;
// A product of two larger numbers is not subnormal in f32, which would be slow.
constexpr double kLeastComponent = 0x1p-62;

// The roots of 1 + sum(weight / (pole - root)). Poles run down a column, and roots along a row. A root is kept as its
// offset from the nearest pole, so that its distance from each pole is accurate however small it is.
struct Secular {
  Term poles, weights, origins;

  Term distances(Term offsets) const {
    const Dims dims = {poles.size(0), poles.size(kRows), poles.size(kRows)};
    return (spread(poles, dims) - spread(origins, dims)) - spread(offsets, dims);
  }
  std::pair<Term, Term> valueAndSlope(Term offsets) const {
    const Term all = distances(offsets);
    const Term inverses = like(all, 1) / all;
    const Term terms = over(weights, all) * inverses;
    return {fold(Opcode::Add, terms, kRows, 0) + 1, fold(Opcode::Add, terms * inverses, kRows, 0)};
  }

  // Each lies between its bound and 2^-122 of that. Halving the exponent finds it to 9%. No pole is nearer than the
  // origin, so from there each of Newton's steps squares the relative error.
  Term offsetsWithin(Term bounds) const {
    const Terms narrowed = loop(9, {poles, weights, origins, bounds, scalar(bounds, bounds.type(), 0x1p-64)},
                                [](Term /*step*/, Terms now) {
                                  const Term nearer = now[3] * over(now[4], now[3]);
                                  const Term value = Secular{now[0], now[1], now[2]}.valueAndSlope(nearer).first;
                                  now[3] = select(compare(value * nearer, "GE", 0), nearer, now[3]);
                                  now[4] = map(Opcode::Sqrt, {now[4]});
                                  return now;
                                });
    const Terms last =
        loop(4, {poles, weights, origins, narrowed[3], like(bounds, 0.917)}, [](Term /*step*/, Terms now) {
          const auto [value, slope] = Secular{now[0], now[1], now[2]}.valueAndSlope(now[3] * now[4]);
          now[4] = map(Opcode::Clamp, {like(value, 0.84), now[4] - value / (slope * now[3]), like(value, 1)});
          return now;
        });
    return last[3] * last[4];
  }
};

Term withoutTinyComponents(Term x) { return zeroIf(compare(absolute(x), "LT", kLeastComponent), x); }

// Of diag(given) + z z', from two columns. Here the vectors are columns too.
Spectrum spectrumOfUpdate(Term given, Term z) {
  const std::int64_t size = given.size(kRows);
  const Term down = spread(given, {given.size(0), size, size});
  const Term along = over(asRow(given), down);
  const Term precedes = compare(down, "LT", along) | (compare(down, "EQ", along) & whereRowToColumn(down, "LT"));
  const Term ranks = asColumn(fold(Opcode::Add, convert(precedes, down.type()), kRows, 0));
  const Term ahead = convert(numbers(down, kColumns), down.type()) - over(ranks, down);
  const Term pushed = down + ahead * over(absolute(given) * 0x1p-51 + kLeastGap, down);
  const Term sorted =
      fold(Opcode::Maximum, select(compare(ahead, "LT", 0), like(down, -HUGE_VAL), pushed), kRows, -HUGE_VAL);
  const Term poles = fold(Opcode::Add, zeroIf(compare(ahead, "NE", 0), over(sorted, down)), kColumns, 0);
  const Term weights = map(Opcode::Maximum, {z * z, like(z, kLeastCoupling * kLeastCoupling)});

  const Term next = from(sorted, kColumns, 1);
  const Term halfGaps = concatenate(
      {(next - upTo(sorted, kColumns, size - 1)) * 0.5, fold(Opcode::Add, weights, kRows, 0) * 2}, kColumns);
  const Term isInFirstHalf = compare(Secular{poles, weights, sorted}.valueAndSlope(halfGaps).first, "GE", 0);
  const Secular equation{poles, weights, select(isInFirstHalf, sorted, padded(next, kColumns, 0, 1))};
  const Term offsets = equation.offsetsWithin(select(isInFirstHalf, halfGaps, -halfGaps));

  // The z for which these roots are exact.
  const Term distances = equation.distances(offsets);
  const Term divisors = select(compare(ahead, "EQ", 0), like(down, -1), over(poles, down) - over(sorted, down));
  const Term sizes = map(Opcode::Sqrt, {fold(Opcode::Multiply, distances / divisors, kColumns, 1)});
  const Term vectors = over(select(compare(z, "LT", 0), -sizes, sizes), down) / distances;
  const Term inverseLengths = map(Opcode::Rsqrt, {fold(Opcode::Add, vectors * vectors, kRows, 0)});
  return {equation.origins + offsets, withoutTinyComponents(vectors * over(inverseLengths, down))};
}

// Both halves go into one batch. If the second is shorter it gets `filler`, which comes back as its last eigenvalue.
Spectrum spectrumByHalves(Term diagonal, Term links, ElementType vectorType, double filler) {
  const std::int64_t batch = diagonal.size(0);
  const std::int64_t size = diagonal.size(kColumns);
  if (size == 1) return {diagonal, filled(diagonal, vectorType, diagonal.dims(), 1)};
  const std::int64_t half = ceilDiv(size, 2);
  const Term places = numbers(diagonal, kColumns);
  const auto isAt = [&](std::int64_t place) { return compare(places, "EQ", static_cast<double>(place)); };
  const auto stacked = [&](Term row, double last) {
    if (size % 2 == 1) row = concatenate({row, filled(row, row.type(), {batch, 1, 1}, last)}, kColumns);
    return concatenate({upTo(row, kColumns, half), from(row, kColumns, half)}, 0);
  };
  const Term link = slice(links, kColumns, half - 1, half);
  const Term torn = select(isAt(half - 1) | isAt(half), diagonal - over(absolute(link), diagonal), diagonal);
  const Spectrum both =
      spectrumByHalves(stacked(torn, filler), stacked(zeroIf(isAt(size - 1), links), 0), vectorType, filler + 1);
  const Term first = upTo(both.vectors, 0, batch);
  const Term second = upTo(upTo(from(both.vectors, 0, batch), kRows, size - half), kColumns, size - half);

  const Term root = map(Opcode::Sqrt, {absolute(link)});
  const auto times = [](Term ends, Term factor) {
    ends = convert(ends, factor.type());
    return ends * over(factor, ends);
  };
  const Term z = concatenate({times(from(first, kColumns, half - 1), root),
                              times(upTo(second, kColumns, 1), select(compare(link, "LT", 0), -root, root))},
                             kRows);
  const Term poles =
      concatenate({upTo(both.values, 0, batch), upTo(from(both.values, 0, batch), kColumns, size - half)}, kColumns);
  const Spectrum joined = spectrumOfUpdate(asColumn(poles), z);
  const Term turns = convert(joined.vectors, vectorType);
  return {joined.values, withoutTinyComponents(concatenate({multiply(upTo(turns, kRows, half), kRows, first),
                                                            multiply(from(turns, kRows, half), kRows, second)},
                                                           kColumns))};
}

}  // namespace

Spectrum spectrumOfTridiagonal(Term diagonal, Term links) {
  const Term sizes = convert(map(Opcode::Maximum, {absolute(diagonal), absolute(links)}), ElementType::F64);
  const Term unit = over(fold(Opcode::Maximum, sizes, kColumns, 0), sizes);
  const auto scaled = [&](Term row) { return zeroIf(compare(unit, "EQ", 0), convert(row, ElementType::F64) / unit); };
  const Spectrum found = spectrumByHalves(scaled(diagonal), scaled(links), diagonal.type(), kAboveTheSpectrum);
  const Term values = zeroIf(compare(absolute(found.values), "LT", kLeastValue), found.values);
  return {convert(values * unit, diagonal.type()), found.vectors};
}

}  // namespace fusescope::terms
