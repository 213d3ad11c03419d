#include <algorithm>
#include <cmath>

#include "engine/passes/expand/matrices.h"

namespace fusescope::terms {
namespace {

Term weightedSum(Term weights, Term rows) { return fold(Opcode::Add, spread(weights, rows.dims()) * rows, kRows, 0); }

// Exchanges column `step` with one that differs from matrix to matrix. Also gives what arrives at `step`.
std::pair<Term, Term> exchanged(Term x, Term step, Term other) {
  const Term isOther = where(x, kColumns, "EQ", other);
  const Term arriving = fold(Opcode::Add, select(isOther, x, like(x, 0)), kColumns, 0);
  const Term left = select(isOther, spread(sliceAt(x, kColumns, step), x.dims()), x);
  return {select(where(x, kColumns, "EQ", step), spread(arriving, x.dims()), left), arriving};
}

// It works on the transpose, whose rows are long.
Lu factorPanel(Term a) {
  const Term order = iota(a, {a.size(0), 1, a.size(kRows)}, kColumns);
  const Term exchanges = filled(a, ElementType::S32, {a.size(0), 1, a.size(kColumns)}, 0);
  const Terms last = loop(a.size(kColumns), {transposed(a), exchanges, order}, [](Term step, const Terms& state) {
    const Term line = sliceAt(state[0], kRows, step);
    const Term sizes = select(where(line, kColumns, "GE", step), taxicab(line), like(realPart(line), -1));
    const Term isLargest = compare(sizes, "EQ", spread(fold(Opcode::Maximum, sizes, kColumns, 0), line.dims()));
    const Term places = numbers(line, kColumns);
    const auto end = static_cast<double>(line.size(kColumns) - 1);
    const Term best = fold(Opcode::Minimum, select(isLargest, places, like(places, end)), kColumns, end);

    const auto [panel, pivots] = exchanged(state[0], step, best);
    const Term pivot = sliceAt(pivots, kRows, step);
    const Term divisor = spread(select(compare(pivot, "EQ", 0), like(pivot, 1), pivot), line.dims());
    const Term weights = spread(exchanged(line, step, best).first / divisor, panel.dims());
    const Term updated =
        select(where(panel, kRows, "EQ", step), weights, panel - weights * spread(pivots, panel.dims()));
    return Terms{select(where(panel, kRows, "GE", step) & where(panel, kColumns, "GT", step), updated, panel),
                 updateAt(state[1], kColumns, step, best), exchanged(state[2], step, best).first};
  });
  return {transposed(last[0]), last[1], last[2]};
}

}  // namespace

Term multiply(Term x, int summedOfX, Term y, int summedOfY) {
  const Dims dims = {x.size(0), x.size(kRows + kColumns - summedOfX), y.size(kRows + kColumns - summedOfY)};
  return apply(Opcode::Dot, Shape::array(x.type(), dims), {x, y},
               Attributes()
                   .setInts(Attr::LhsBatchDims, {0})
                   .setInts(Attr::RhsBatchDims, {0})
                   .setInts(Attr::LhsContractingDims, {summedOfX})
                   .setInts(Attr::RhsContractingDims, {summedOfY}));
}

Term solveLower(Term a, Term b, bool unitDiagonal) {
  const std::int64_t size = a.size(kRows);
  if (size > kBlock) {
    const std::int64_t half = firstHalf(size);
    const Term left = upTo(a, kColumns, half);
    const Term top = solveLower(upTo(left, kRows, half), upTo(b, kRows, half), unitDiagonal);
    const Term rest = from(b, kRows, half) - multiply(from(left, kRows, half), kColumns, top);
    return concatenate({top, solveLower(from(from(a, kColumns, half), kRows, half), rest, unitDiagonal)}, kRows);
  }
  return loop(size, {like(b, 0), a, b}, [&](Term step, Terms state) {
    const Term weights = reshape(sliceAt(state[1], kRows, step), {a.size(0), size, 1});
    const Term earlier = select(where(weights, kRows, "LT", step), weights, like(weights, 0));
    Term row = sliceAt(state[2], kRows, step) - weightedSum(earlier, state[0]);
    if (!unitDiagonal) row = row / spread(sliceAt(weights, kRows, step), row.dims());
    state[0] = updateAt(state[0], kRows, step, row);
    return state;
  })[0];
}

Term solveTriangular(Term a, Term b, const Attributes& attributes) {
  const bool onRight = !attributes.flag(Attr::LeftSide);
  const absl::string_view transposition = attributes.text(Attr::TransposeA);
  const bool transposes = (transposition == "TRANSPOSE" || transposition == "ADJOINT") != onRight;
  const bool backwards = attributes.flag(Attr::Lower) == transposes;
  if (transposition == "ADJOINT") a = conjugate(a);
  if (transposes) a = transposed(a);
  if (onRight) b = transposed(b);
  if (backwards) {
    a = reverse(reverse(a, kRows), kColumns);
    b = reverse(b, kRows);
  }
  Term x = solveLower(a, b, attributes.flag(Attr::UnitDiagonal));
  if (backwards) x = reverse(x, kRows);
  return onRight ? transposed(x) : x;
}

// Given only the first rows, it gives as many.
Term choleskyFactor(Term a) {
  const std::int64_t size = a.size(kRows);
  if (size > kBlock) {
    const std::int64_t half = firstHalf(size);
    const Term top = choleskyFactor(upTo(a, kRows, half));
    const Term right = from(top, kColumns, half);
    const Term bottom = choleskyFactor(from(from(a, kRows, half), kColumns, half) -
                                       multiply(conjugate(upTo(right, kColumns, size - half)), kRows, right));
    const Term zeros = filled(a, a.type(), {a.size(0), size - half, half}, 0);
    return concatenate({top, concatenate({zeros, bottom}, kColumns)}, kRows);
  }
  return loop(size, {like(a, 0), a}, [](Term step, Terms state) {
    const Term weights = conjugate(sliceAt(state[0], kColumns, step));
    const Term row = sliceAt(state[1], kRows, step) - weightedSum(weights, state[0]);
    const Term pivot = realPart(sliceAt(row, kColumns, step));
    const Term root = over(select(compare(pivot, "GT", 0), map(Opcode::Sqrt, {pivot}), like(pivot, NAN)), row);
    const Term scaled = select(where(row, kColumns, "EQ", step), root, row / root);
    state[0] = updateAt(state[0], kRows, step, zeroIf(where(row, kColumns, "LT", step), scaled));
    return state;
  })[0];
}

Lu luFactors(Term a) {
  const std::int64_t height = a.size(kRows);
  const std::int64_t width = a.size(kColumns);
  if (width <= std::min(height, kBlock)) return factorPanel(a);
  const std::int64_t half = width > height ? height : firstHalf(width);
  const Lu left = luFactors(upTo(a, kColumns, half));
  const Term right = rowsOf(from(a, kColumns, half), left.order);
  const Term corner = upTo(left.factors, kRows, half);
  const Term solved = solveLower(corner, upTo(right, kRows, half), true);
  const Term top = concatenate({corner, solved}, kColumns);
  if (half == height) return {top, left.exchanges, left.order};

  const Term below = from(left.factors, kRows, half);
  const Lu rest = luFactors(from(right, kRows, half) - multiply(below, kColumns, solved));
  const Term later = transposed(rowsOf(transposed(from(left.order, kColumns, half)), rest.order));
  return {concatenate({top, concatenate({rowsOf(below, rest.order), rest.factors}, kColumns)}, kRows),
          concatenate({left.exchanges, rest.exchanges + static_cast<double>(half)}, kColumns),
          concatenate({upTo(left.order, kColumns, half), later}, kColumns)};
}

// Gaussian elimination, which takes the larger of the two rows that can be the pivot.
Terms solveTridiagonal(Term below, Term diagonal, Term above, Term b) {
  const std::int64_t size = b.size(kRows);
  const auto byStep = [](Term x) { return transpose(x, {kRows, 0, kColumns}); };
  // For each step: the three numbers of its row, and its right-hand sides. A last row of zeros is never the pivot.
  Terms state = {asColumn(below), asColumn(diagonal),
                 zeroIf(compare(numbers(asColumn(above), kRows), "EQ", static_cast<double>(size - 1)), asColumn(above)),
                 b};
  for (Term& part : state) part = padded(byStep(part), 0, 0, 1);
  const Terms first = {upTo(state[1], 0, 1), upTo(state[2], 0, 1), upTo(state[3], 0, 1)};
  for (int i = 0; i < 4; ++i) state.push_back(like(state[i], 0));
  state.insert(state.end(), first.begin(), first.end());
  state = loop(size, state, [](Term step, Terms now) {
    const Terms left = {now[8], now[9], like(now[9], 0), now[10]};
    Terms next;
    for (int i = 0; i < 4; ++i) next.push_back(sliceAt(now[i], 0, step + 1));
    const Term exchanges = compare(taxicab(next[0]), "GT", taxicab(left[0]));
    const auto pick = [&](Term x, Term y) { return select(spread(exchanges, x.dims()), x, y); };
    const Term weight = pick(left[0], next[0]) / pick(next[0], left[0]);
    for (int i = 0; i < 4; ++i) {
      const Term pivot = pick(next[i], left[i]);
      now[4 + i] = updateAt(now[4 + i], 0, step, pivot);
      if (i > 0) now[7 + i] = pick(left[i], next[i]) - over(weight, pivot) * pivot;
    }
    return now;
  });
  const Term none = like(first[2], 0);
  const Term x = loop(size, {state[4], state[5], state[6], state[7], none, none}, [&](Term counter, Terms now) {
    const Term step = like(counter, static_cast<double>(size - 1)) - counter;
    const auto at = [&](int i) { return over(sliceAt(now[i], 0, step), now[4]); };
    const Term found = (at(3) - at(1) * now[4] - at(2) * now[5]) / at(0);
    return Terms{now[0], now[1], now[2], updateAt(now[3], 0, step, found), found, now[4]};
  })[3];
  const auto row = [&](Term steps) { return asRow(byStep(upTo(steps, 0, size))); };
  const Term places = numbers(below, kColumns);
  const Term isLast = compare(places, "EQ", static_cast<double>(size - 1));
  return {select(isLast | compare(places, "EQ", 0), below, row(padded(state[6], 0, 1, 0))), row(state[4]),
          select(isLast, above, row(state[5])), byStep(upTo(x, 0, size))};
}

}  // namespace fusescope::terms
