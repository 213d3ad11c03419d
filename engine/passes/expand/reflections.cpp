// Householder's reflections, with LAPACK's choice of signs.
#include <algorithm>

#include "engine/passes/expand/matrices.h"

namespace fusescope::terms {
namespace {

Term squaredSize(Term x) { return realPart(x * conjugate(x)); }

Reflections reflectionsIn(const Qr& qr) {
  const Term rows = upTo(qr.factors, kRows, qr.weights.size(kRows));
  return {select(whereRowToColumn(rows, "LT"), rows, convert(whereRowToColumn(rows, "EQ"), rows.type())), qr.weights};
}

Qr qrOfPanel(Term a) {
  const std::int64_t steps = std::min(a.size(kRows), a.size(kColumns));
  const Terms last = loop(steps, {a, filled(a, a.type(), {a.size(0), steps, 1}, 0)}, [](Term step, const Terms& now) {
    const Term panel = now[0];
    const Term line = sliceAt(panel, kRows, step);
    const Reflection h = reflectionOf(line, step);
    const Term shares = fold(Opcode::Add, panel * over(conjugate(h.vectors), panel), kColumns, 0);
    const Term updated = panel - over(shares * over(conjugate(h.weights), shares), panel) * over(h.vectors, panel);
    const Term stored = select(where(line, kColumns, "LT", step), line,
                               select(where(line, kColumns, "EQ", step), over(h.length, line), h.vectors));
    return Terms{select(where(panel, kRows, "GT", step), updated,
                        select(where(panel, kRows, "EQ", step), over(stored, panel), panel)),
                 updateAt(now[1], kRows, step, h.weights)};
  });
  return {last[0], last[1]};
}

// Each reflection's share of a row follows from those before it, which is one triangular solve for all rows.
Term reflectedByBlock(const Reflections& q, Term rows, bool adjoint) {
  const Term overlaps = multiply(conjugate(q.vectors), kColumns, q.vectors, kColumns);
  const Term weights = over(conjugate(q.weights), overlaps);
  const Term mixing = solveLower(weights * overlaps, zeroIf(whereRowToColumn(weights, "NE"), weights), true);
  const Term mixed = adjoint ? multiply(mixing, kRows, q.vectors) : multiply(conjugate(mixing), kColumns, q.vectors);
  return rows - multiply(multiply(rows, kColumns, conjugate(q.vectors), kColumns), kColumns, mixed);
}

}  // namespace

Reflection reflectionOf(Term row, Term place) {
  const Term head = sliceAt(row, kColumns, place);
  const Term tail = zeroIf(where(row, kColumns, "LE", place), row);
  const Term rest = fold(Opcode::Maximum, taxicab(tail), kColumns, 0) + absolute(imaginaryPart(head));
  const Term isDone = compare(rest, "EQ", 0);
  // In this unit no square overflows, and none that matters vanishes.
  const Term unit = select(isDone, like(rest, 1), map(Opcode::Maximum, {rest, absolute(realPart(head))}));
  const Term first = head / over(unit, head);
  const Term others = tail / over(unit, tail);
  const Term size = map(Opcode::Sqrt, {squaredSize(first) + fold(Opcode::Add, squaredSize(others), kColumns, 0)});
  const Term length = select(hasMinusSign(realPart(head)), size, -size);
  const Term step = first - over(length, first);
  const Term vector = others * over(zeroIf(isDone, like(step, 1) / step), others);
  return {{select(where(row, kColumns, "EQ", place), like(row, 1), vector), zeroIf(isDone, -step / over(length, step))},
          select(isDone, realPart(head), length * unit)};
}

Term reflected(const Reflections& q, Term rows, bool adjoint) {
  if (q.vectors.size(kRows) <= kBlock) return reflectedByBlock(q, rows, adjoint);
  const std::int64_t half = firstHalf(q.vectors.size(kRows));
  const Reflections early = {upTo(q.vectors, kRows, half), upTo(q.weights, kRows, half)};
  const Reflections late = {from(from(q.vectors, kRows, half), kColumns, half), from(q.weights, kRows, half)};
  if (adjoint) rows = reflected(early, rows, true);
  rows = concatenate({upTo(rows, kColumns, half), reflected(late, from(rows, kColumns, half), adjoint)}, kColumns);
  return adjoint ? rows : reflected(early, rows, false);
}

Qr qrFactors(Term a) {
  const std::int64_t height = a.size(kRows);
  const std::int64_t width = a.size(kColumns);
  Terms panels;
  Terms belowPanels;
  Terms weights;
  for (std::int64_t done = 0; done < std::min(height, width); done += kBlock) {
    const Qr panel = qrOfPanel(upTo(a, kRows, std::min(kBlock, height - done)));
    panels.push_back(padded(panel.factors, kColumns, done, 0));
    weights.push_back(panel.weights);
    if (done + kBlock >= height) break;
    a = reflected(reflectionsIn(panel), from(a, kRows, kBlock), true);
    const std::int64_t finished = std::min(kBlock, width - done);
    belowPanels.push_back(padded(upTo(a, kColumns, finished), kRows, done + kBlock, 0));
    if (finished < width - done) a = from(a, kColumns, finished);
  }
  Term factors = concatenate(panels, kRows);
  factors = padded(factors, kRows, 0, height - factors.size(kRows));
  if (!belowPanels.empty()) {
    const Term below = assembled(concatenate(belowPanels, kColumns));
    factors = factors + padded(below, kColumns, 0, width - below.size(kColumns));
  }
  return {assembled(factors), concatenate(weights, kRows)};
}

Term basisOf(const Qr& qr, std::int64_t count) {
  const Term shape = filled(qr.factors, qr.factors.type(), {qr.factors.size(0), count, qr.factors.size(kColumns)}, 1);
  return reflected(reflectionsIn(qr), zeroIf(whereRowToColumn(shape, "NE"), shape), false);
}

}  // namespace fusescope::terms
