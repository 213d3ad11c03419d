#pragma once

#include <optional>

#include "engine/hlo/module.h"

namespace fusescope {

// A custom-call by which JAX reaches LAPACK on a CPU.
struct LapackCall {
  enum class Routine : std::uint8_t {
    Cholesky,          // potrf: the factor, laid over its own triangle of the operand, and the status
    TriangularSolve,   // trsm
    Lu,                // getrf: both factors, the row that each step exchanged, counted from 1, and the status
    TridiagonalSolve,  // gtsv: the three diagonals as elimination leaves them, the solution, and the status
    Qr,                // geqrf: R with Householder's vectors under it, and their weights
    QrBasis,           // orgqr: the first columns of Q
    Eigenvalues,       // syevd: the vectors, the values in ascending order, and the status
    SingularValues,    // gesdd: scratch, the values in descending order, U, the adjoint of V, and the status
  };

  Routine routine;
  Attributes attributes;  // As HLO's own instruction has them.
};

// LAPACK leaves open the sign of an eigenvector, and of a pair of singular vectors. Here sum(v[i] / (i + pi)) is real
// and not negative, for each eigenvector and for the shorter of each pair, or the right one if they are equally long.

inline bool isLapackType(ElementType type) {
  return componentType(type) == ElementType::F32 || componentType(type) == ElementType::F64;
}

// Nothing unless its routine, settings and shapes are all understood. A status is 0, or the number of the first step
// that failed.
std::optional<LapackCall> lapackCallOf(const Module& module, const Instruction& instruction);

}  // namespace fusescope
