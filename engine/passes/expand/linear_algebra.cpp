#include <algorithm>
#include <cmath>

#include "engine/kernel/lapack_calls.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/expand/matrices.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace terms {
namespace {

// The number, from 1, of the first element of a row that is flagged, or 0.
Term firstFlagged(Term row) {
  const Term places = numbers(row, kColumns);
  const auto none = static_cast<double>(row.size(kColumns) + 1);
  const Term first = fold(Opcode::Minimum, select(row, places + 1, like(places, none)), kColumns, none);
  return zeroIf(compare(first, "EQ", none), first);
}

Term success(Term a) { return filled(a, ElementType::S32, {a.size(0)}, 0); }

// As LAPACK gives it if it has a status, and else as HLO's instruction does.
Terms cholesky(Term a, bool lower, bool hasStatus) {
  const Term upper = assembled(choleskyFactor(lower ? transposed(a) : a));
  const Term diagonal = diagonalOf(upper);
  const Term status = firstFlagged(compare(diagonal, "NE", diagonal));
  const Term factor = lower ? transposed(upper) : upper;
  if (!hasStatus) return {select(spread(compare(status, "EQ", 0), a.dims()), factor, like(a, NAN))};
  return {select(whereRowToColumn(a, lower ? "GE" : "LE"), factor, a), status};
}

Terms eigenvalues(Term a, bool lower) {
  const Term whole = select(whereRowToColumn(a, lower ? "GT" : "LT"), a, conjugate(transposed(a)));
  const Spectrum found = spectrumOf(select(whereRowToColumn(a, "EQ"), convert(realPart(a), a.type()), whole));
  return {transposed(found.vectors), found.values, success(a)};
}

Terms singularValues(Term a, const Shape& results) {
  const bool isTall = a.size(kRows) >= a.size(kColumns);
  const std::int64_t count = isTall ? results.elements[2].dims.back() : results.elements[3].dims.rbegin()[1];
  const Svd found = singularValuesOf(isTall ? transposed(a) : conjugate(a), count);
  return {like(a, 0), found.values, transposed(isTall ? found.left : found.right),
          conjugate(isTall ? found.right : found.left), success(a)};
}

// Each has the elements of one of the instruction's arrays.
Terms resultsOf(const Origin& origin, const LapackCall& call) {
  const Instruction it = origin.edit[origin.id];
  const auto matrices = [&](int slot) {
    const Term x{&origin, it.operands[slot]};
    return reshape(x, {product(x.dims()) / x.size(-2) / x.size(-1), x.size(-2), x.size(-1)});
  };
  const auto row = [&](int slot) {
    const Term x{&origin, it.operands[slot]};
    return reshape(x, {product(x.dims()) / x.size(-1), 1, x.size(-1)});
  };
  switch (call.routine) {
    case LapackCall::Routine::Cholesky:
      return cholesky(matrices(0), call.attributes.flag(Attr::Lower), it.shape.isTuple());
    case LapackCall::Routine::TriangularSolve:
      return {solveTriangular(matrices(0), matrices(1), call.attributes)};
    case LapackCall::Routine::Lu: {
      Lu lu = luFactors(matrices(0));
      lu.factors = assembled(lu.factors);
      const Term diagonal = upTo(diagonalOf(lu.factors), kColumns, lu.exchanges.size(kColumns));
      return {lu.factors, lu.exchanges + 1, firstFlagged(compare(diagonal, "EQ", 0))};
    }
    case LapackCall::Routine::TridiagonalSolve: {
      Terms results = solveTridiagonal(row(0), row(1), row(2), matrices(3));
      results.push_back(firstFlagged(compare(results[1], "EQ", 0)));
      return results;
    }
    case LapackCall::Routine::Qr: {
      const Qr qr = qrFactors(transposed(matrices(0)));
      return {transposed(qr.factors), qr.weights};
    }
    case LapackCall::Routine::QrBasis:
      return {transposed(basisOf({transposed(matrices(0)), asColumn(row(1))}, it.shape.dims.back()))};
    case LapackCall::Routine::Eigenvalues:
      return eigenvalues(matrices(0), call.attributes.flag(Attr::Lower));
    case LapackCall::Routine::SingularValues:
      return singularValues(matrices(0), it.shape);
  }
  return {};
}

std::optional<LapackCall> routineOf(const Editor& edit, const Instruction& it) {
  if (it.opcode != Opcode::Cholesky && it.opcode != Opcode::TriangularSolve) return lapackCallOf(edit.module(), it);
  const auto isAlike = [&](InstrId id) {
    return edit[id].shape.type == it.shape.type && edit[id].shape.dynamicDims == 0;
  };
  if (!isPlain(edit, it) || !isLapackType(it.shape.type) || it.shape.elementCount() == 0 ||
      !std::ranges::all_of(it.operands, isAlike))
    return std::nullopt;
  return LapackCall{
      it.opcode == Opcode::Cholesky ? LapackCall::Routine::Cholesky : LapackCall::Routine::TriangularSolve,
      it.attributes};
}

}  // namespace
}  // namespace terms

absl::Status expandLinearAlgebra(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& instruction) {
    const std::optional<LapackCall> call = terms::routineOf(edit, instruction);
    if (!call) return;
    const terms::Origin origin{edit, instruction.id};
    const Shape shape = instruction.shape;
    terms::Terms results = terms::resultsOf(origin, *call);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = terms::reshape(results[i], (shape.isTuple() ? shape.elements[i] : shape).dims);
    // JAX copies the call's sharding rule to what takes its results apart, so no later pass would look through those.
    for (const InstrId user : std::vector(edit.users(origin.id).begin(), edit.users(origin.id).end())) {
      if (edit[user].opcode == Opcode::GetTupleElement)
        edit.update(user, [](Instruction& part) { part.attributes.erase(Attr::FrontendAttributes); });
    }
    terms::replaceOrigin(shape.isTuple() ? terms::tuple(results) : results.front());
  });
}

}  // namespace fusescope
