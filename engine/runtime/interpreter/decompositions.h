#pragma once

#include <valarray>
#include <vector>

#include "engine/runtime/interpreter/scalar.h"

// QR, eigenvalues and singular values of one matrix, by the plainest methods. kernel/lapack_calls.h has the signs.
namespace fusescope::interpreter {

using Vector = std::valarray<Complex>;
using Columns = std::vector<Vector>;

// Leaves R and Householder's vectors in `a`, and gives their weights.
Vector factorByReflections(Columns& a);
Columns firstColumnsOfQ(const Columns& factors, const Vector& weights, std::size_t count);

struct Decomposition {
  Vector values;
  Columns left, right;
};
// Of a Hermitian matrix; only `right` is set.
Decomposition eigenvaluesOf(Columns a);
// Of a matrix that is at least as tall as wide, with `count` left vectors.
Decomposition singularValuesOf(Columns a, std::size_t count);

}  // namespace fusescope::interpreter
