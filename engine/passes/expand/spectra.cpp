// Eigenvalues and singular values, both by way of a tridiagonal matrix.
#include <algorithm>
#include <numbers>
#include <ranges>

#include "engine/passes/expand/matrices.h"

namespace fusescope::terms {
namespace {

struct Tridiagonal {
  Terms diagonal, links;
  std::vector<Reflections> stages;  // Each is for the last rows and columns, as many as its vectors are long.
};

// A loop cannot shrink its arrays, so each stage takes a quarter of the steps, and hands on what is left.
void reduceToTridiagonal(Term a, Tridiagonal& made) {
  const std::int64_t size = a.size(kRows);
  const bool isLast = size <= kBlock + kBlock / 2;
  // Complex numbers take a further step, which makes the last link real.
  const std::int64_t steps =
      isLast ? std::max<std::int64_t>(1, size - (isComplex(a.type()) ? 1 : 2)) : roundUp(size / 4, kBlock);
  const Terms empty = {a, like(upTo(a, kRows, steps), 0), filled(a, a.type(), {a.size(0), steps, 1}, 0)};
  const Terms last = loop(steps, empty, [](Term step, const Terms& now) {
    const Term rest = now[0];
    const Reflection h = reflectionOf(conjugate(sliceAt(rest, kRows, step)), step + 1);
    const Term v = h.vectors;
    const Term image = asRow(fold(Opcode::Add, rest * over(v, rest), kColumns, 0)) * over(h.weights, v);
    const Term w = image - v * over(fold(Opcode::Add, conjugate(image) * v, kColumns, 0) * h.weights * 0.5, v);
    const auto outer = [&](Term x, Term y) { return over(asColumn(x), rest) * over(conjugate(y), rest); };
    return Terms{rest - (outer(v, w) + outer(w, v)), updateAt(now[1], kRows, step, v),
                 updateAt(now[2], kRows, step, h.weights)};
  });
  const Term finished = realPart(upTo(last[0], kColumns, isLast ? size : steps));
  made.diagonal.push_back(diagonalOf(finished));
  made.links.push_back(diagonalOf(padded(finished, kRows, -1, 1)));
  made.stages.push_back({last[1], last[2]});
  if (!isLast) reduceToTridiagonal(from(from(last[0], kRows, steps), kColumns, steps), made);
}

Term withUsualSigns(Term vectors) {
  const Term places =
      convert(iota(vectors, {vectors.size(0), 1, vectors.size(kColumns)}, kColumns), componentType(vectors.type()));
  const Term sums =
      fold(Opcode::Add, vectors * over(like(places, 1) / (places + std::numbers::pi), vectors), kColumns, 0);
  return vectors * over(select(compare(sums, "EQ", 0), like(sums, 1), conjugate(map(Opcode::Sign, {sums}))), vectors);
}

// For each matrix, a power of two that leaves room for its sums: 1 unless it is near the end of its type's range.
Term headroomOf(Term a) {
  const Term largest = fold(Opcode::Maximum, fold(Opcode::Maximum, taxicab(a), kColumns, 0), kRows, 0);
  const Term isHuge = compare(largest, "GT", largest.type() == ElementType::F32 ? 0x1p100 : 0x1p1000);
  return select(isHuge, like(largest, 0x1p-24), like(largest, 1));
}

Term notNegative(Term x) { return map(Opcode::Maximum, {x, like(x, 0)}); }

// The squares lose half of the digits, which f64 has to spare.
Spectrum rightVectorsOfSingles(Term a) {
  const Term wide = convert(a, isComplex(a.type()) ? ElementType::C128 : ElementType::F64);
  const Spectrum squares = spectrumOf(-multiply(conjugate(wide), kColumns, wide, kColumns));
  return {convert(map(Opcode::Sqrt, {notNegative(-squares.values)}), componentType(a.type())),
          convert(squares.vectors, a.type())};
}

// [0 R*; R 0] has the singular values with both signs. Near zero their vectors mix, so these are made orthogonal anew.
Spectrum rightVectorsOfDoubles(Term a) {
  const std::int64_t size = a.size(kRows);
  Term r = a;
  if (a.size(kColumns) > size) {
    r = upTo(qrFactors(a).factors, kColumns, size);
    r = zeroIf(whereRowToColumn(r, "LT"), r);
  }
  const Spectrum both = spectrumOf(
      -concatenate({padded(conjugate(r), kColumns, size, 0), padded(transposed(r), kColumns, 0, size)}, kRows));
  return {notNegative(-upTo(both.values, kColumns, size)),
          withUsualSigns(basisOf(qrFactors(upTo(upTo(both.vectors, kRows, size), kColumns, size)), size))};
}

}  // namespace

Spectrum spectrumOf(Term a) {
  Tridiagonal made;
  const Term scale = headroomOf(a);
  reduceToTridiagonal(a * over(scale, a), made);
  const Spectrum found = spectrumOfTridiagonal(concatenate(made.diagonal, kColumns), concatenate(made.links, kColumns));
  Term vectors = convert(found.vectors, a.type());
  for (const Reflections& stage : made.stages | std::views::reverse) {
    const std::int64_t before = a.size(kRows) - stage.vectors.size(kColumns);
    const Term tail = reflected(stage, from(vectors, kColumns, before), false);
    vectors = before == 0 ? tail : concatenate({upTo(vectors, kColumns, before), tail}, kColumns);
  }
  return {found.values / over(scale, found.values), withUsualSigns(vectors)};
}

// The left vectors come from a QR factorisation, so they are orthogonal even where a singular value is zero.
Svd singularValuesOf(Term a, std::int64_t count) {
  const std::int64_t size = a.size(kRows);
  const Term scale = headroomOf(a);
  a = a * over(scale, a);
  const Spectrum right =
      componentType(a.type()) == ElementType::F32 ? rightVectorsOfSingles(a) : rightVectorsOfDoubles(a);
  const Qr images = qrFactors(multiply(right.vectors, kColumns, a));
  const Term lengths = asColumn(diagonalOf(realPart(upTo(images.factors, kColumns, size))));
  const Term left = basisOf(images, count);
  return {select(spread(compare(padded(lengths, kRows, 0, count - size), "LT", 0), left.dims()), -left, left),
          right.values / over(scale, right.values), right.vectors};
}

}  // namespace fusescope::terms
