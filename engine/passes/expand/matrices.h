#pragma once

#include <algorithm>

#include "engine/kernel/rounding.h"
#include "engine/passes/expand/terms.h"

// LAPACK's routines as dots and loops. All arrays here are batches of real or complex matrices, with three dimensions.
// A routine halves its matrix until a block is left, which a loop takes row by row. So most of the work is dots.
namespace fusescope::terms {

inline constexpr std::int64_t kBlock = 32;
inline constexpr int kRows = 1;
inline constexpr int kColumns = 2;

inline std::int64_t firstHalf(std::int64_t size) { return roundUp(size / 2, kBlock); }
inline Term upTo(Term x, int dimension, std::int64_t limit) { return slice(x, dimension, 0, limit); }
inline Term from(Term x, int dimension, std::int64_t start) { return slice(x, dimension, start, x.size(dimension)); }
inline Term transposed(Term x) { return transpose(x, {0, kColumns, kRows}); }
inline Term asRow(Term x) { return reshape(x, {x.size(0), 1, x.size(kRows) * x.size(kColumns)}); }
inline Term asColumn(Term x) { return reshape(x, {x.size(0), x.size(kRows) * x.size(kColumns), 1}); }
inline Term numbers(Term x, int dimension) { return iota(x, x.dims(), dimension); }
// Repeats a row, a column or one number for each matrix, so that it can be combined with `other`.
inline Term over(Term x, Term other) { return spread(convert(x, other.type()), other.dims()); }
// Compares each element's row or column with a scalar, or with one number for each matrix.
inline Term where(Term x, int dimension, const char* direction, Term position) {
  return compare(numbers(x, dimension), direction, spread(position, x.dims()));
}
inline Term whereRowToColumn(Term x, const char* direction) {
  return compare(numbers(x, kRows), direction, numbers(x, kColumns));
}
// As a row.
inline Term diagonalOf(Term x) { return fold(Opcode::Add, zeroIf(whereRowToColumn(x, "NE"), x), kRows, 0); }
// A matrix that is joined from many blocks is slow to read in any order but theirs, so nothing may fuse with that.
inline Term assembled(Term x) {
  return std::min(x.size(kRows), x.size(kColumns)) > 2 * kBlock ? apply(Opcode::OptBarrier, x.shape(), {x}) : x;
}
// The size by which LAPACK compares numbers.
inline Term taxicab(Term x) {
  return isComplex(x.type()) ? absolute(realPart(x)) + absolute(imaginaryPart(x)) : absolute(x);
}
Term multiply(Term x, int summedOfX, Term y, int summedOfY = kRows);

// Reads only the lower triangle.
Term solveLower(Term a, Term b, bool unitDiagonal);
// With the attributes of a triangular-solve.
Term solveTriangular(Term a, Term b, const Attributes& attributes);
// The upper factor. From a step that fails on, its rows hold NaN.
Term choleskyFactor(Term a);

struct Lu {
  Term factors;
  Term exchanges;  // A row of them, counted from 0.
  Term order;      // A row: where each row of the factors was in the matrix.
};
Lu luFactors(Term a);

// The first three are rows: below, on and above the diagonal. Gives what LAPACK leaves in all four.
Terms solveTridiagonal(Term below, Term diagonal, Term above, Term b);

// From here on a vector is a row, so a routine takes and gives the transposes of LAPACK's matrices.

// Q is the product of I - weight v v*, over the rows v. Each is zero before the diagonal.
struct Reflections {
  Term vectors;
  Term weights;  // A column.
};
// The one that leaves only `length` of the row from `place` on, when its adjoint is applied.
struct Reflection : Reflections {
  Term length;
};
Reflection reflectionOf(Term row, Term place);
// Q, or its adjoint, times each row.
Term reflected(const Reflections& q, Term rows, bool adjoint);

struct Qr {
  Term factors;  // R up to the diagonal, and the rest of each reflection's vector behind it.
  Term weights;
};
Qr qrFactors(Term a);
// The first `count` vectors of Q.
Term basisOf(const Qr& qr, std::int64_t count);

struct Spectrum {
  Term values;  // A row, ascending.
  Term vectors;
};
// Of real symmetric matrices with that diagonal, and beside it all but the last of `links`. Both are rows.
Spectrum spectrumOfTridiagonal(Term diagonal, Term links);
// Of Hermitian matrices, given whole. Signs are as kernel/lapack_calls.h says.
Spectrum spectrumOf(Term a);

struct Svd {
  Term left, values, right;
};
// Of matrices with no more rows than columns. It gives `count` of the left vectors, which are the long ones.
Svd singularValuesOf(Term a, std::int64_t count);

}  // namespace fusescope::terms
