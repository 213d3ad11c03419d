#include <algorithm>
#include <array>
#include <limits>
#include <tuple>

#include "engine/kernel/lapack_calls.h"
#include "engine/runtime/interpreter/decompositions.h"
#include "engine/runtime/interpreter/operations.h"

namespace fusescope::interpreter {
namespace {

// One matrix of a batch, perhaps seen transposed.
struct Matrix {
  Complex* numbers;
  std::int64_t rowStep, columnStep;

  static Matrix of(Literal& batch, std::int64_t number, bool isTransposed) {
    const Dims& dims = batch.shape().dims;
    Complex* first = numbersOf<Complex>(batch) + number * dims.back() * dims[dims.size() - 2];
    return isTransposed ? Matrix{first, 1, dims.back()} : Matrix{first, dims.back(), 1};
  }
  Complex& operator()(std::int64_t row, std::int64_t column) const {
    return numbers[row * rowStep + column * columnStep];
  }
};

// Leaves the other triangle alone. Gives the number of the first step that fails, or 0.
std::int64_t factorInPlace(const Matrix& l, std::int64_t size) {
  std::int64_t failed = 0;
  for (std::int64_t j = 0; j < size; ++j) {
    for (std::int64_t i = j; i < size; ++i) {
      for (std::int64_t k = 0; k < j; ++k) l(i, j) -= l(i, k) * std::conj(l(j, k));
    }
    if (failed == 0 && !(l(j, j).real() > 0)) failed = j + 1;
    l(j, j) = failed == 0 ? std::sqrt(l(j, j).real()) : std::numeric_limits<double>::quiet_NaN();
    for (std::int64_t i = j + 1; i < size; ++i) l(i, j) /= l(j, j).real();
  }
  return failed;
}

// The other triangle is zero, and a matrix that is not positive definite gives NaNs.
void cholesky(const Call& call, Literal& result) {
  const std::int64_t size = result.shape().dims.back();
  Literal factors = converted(call.operand(0), ElementType::C128);
  for (std::int64_t number = 0; number < result.size() / (size * size); ++number) {
    const Matrix l = Matrix::of(factors, number, !call.attributes().flag(Attr::Lower));
    for (std::int64_t j = 0; j < size; ++j) {
      for (std::int64_t i = 0; i < j; ++i) l(i, j) = 0;
    }
    if (factorInPlace(l, size) != 0) std::fill_n(l.numbers, size * size, std::numeric_limits<double>::quiet_NaN());
  }
  narrowInto(factors, result);
}

// x a = b is solved as its transpose, so that the triangle is always on the left.
void solveInto(const Call& call, const Attributes& attributes, Literal& result) {
  const bool isRightSide = !attributes.flag(Attr::LeftSide);
  const bool isAdjoint = attributes.text(Attr::TransposeA) == "ADJOINT";
  const bool isTransposed = (isAdjoint || attributes.text(Attr::TransposeA) == "TRANSPOSE") != isRightSide;
  const bool isLower = attributes.flag(Attr::Lower) != isTransposed;
  const std::int64_t size = call.operandDims(0).back();
  const std::int64_t count = call.operand(0).size() / (size * size);
  Literal triangles = converted(call.operand(0), ElementType::C128);
  Literal solutions = converted(call.operand(1), ElementType::C128);
  for (std::int64_t number = 0; number < count; ++number) {
    const Matrix stored = Matrix::of(triangles, number, isTransposed);
    const auto a = [&](std::int64_t i, std::int64_t j) { return isAdjoint ? std::conj(stored(i, j)) : stored(i, j); };
    const auto inOrder = [&](std::int64_t step) { return isLower ? step : size - 1 - step; };
    const Matrix x = Matrix::of(solutions, number, isRightSide);
    for (std::int64_t column = 0; column < result.size() / (count * size); ++column) {
      for (std::int64_t step = 0; step < size; ++step) {
        const std::int64_t i = inOrder(step);
        for (std::int64_t done = 0; done < step; ++done) x(i, column) -= a(i, inOrder(done)) * x(inOrder(done), column);
        if (!attributes.flag(Attr::UnitDiagonal)) x(i, column) /= a(i, i);
      }
    }
  }
  narrowInto(solutions, result);
}

void triangularSolve(const Call& call, Literal& result) { solveInto(call, call.attributes(), result); }

double taxicab(Complex x) { return std::abs(x.real()) + std::abs(x.imag()); }

// Gives the number of the first step whose pivot is zero, or 0.
std::int64_t eliminate(const Matrix& a, std::int64_t height, std::int64_t width, Complex* exchanges) {
  std::int64_t failed = 0;
  for (std::int64_t j = 0; j < std::min(height, width); ++j) {
    std::int64_t best = j;
    for (std::int64_t i = j; i < height; ++i) best = taxicab(a(i, j)) > taxicab(a(best, j)) ? i : best;
    exchanges[j] = static_cast<double>(best + 1);
    for (std::int64_t k = 0; k < width; ++k) std::swap(a(j, k), a(best, k));
    if (failed == 0 && a(j, j) == 0.0) failed = j + 1;
    for (std::int64_t i = j + 1; i < height && a(j, j) != 0.0; ++i) {
      a(i, j) /= a(j, j);
      for (std::int64_t k = j + 1; k < width; ++k) a(i, k) -= a(i, j) * a(j, k);
    }
  }
  return failed;
}

// The same for three diagonals. An exchange fills a second diagonal above, which takes the place of `below`.
std::int64_t solveBand(absl::Span<Complex> below, absl::Span<Complex> on, absl::Span<Complex> above, const Matrix& b,
                       std::int64_t width) {
  const std::int64_t size = std::ssize(on);
  for (std::int64_t i = 0; i < size; ++i) {
    const bool hasSecond = i + 2 < size;
    std::array<Complex, 3> pivot = {on[i], above[i], 0};
    std::array<Complex, 3> next = {};
    if (i + 1 < size) next = {below[i + 1], on[i + 1], hasSecond ? above[i + 1] : 0};
    const bool exchanges = taxicab(next[0]) > taxicab(pivot[0]);
    if (exchanges) std::swap(pivot, next);
    if (pivot[0] == 0.0) return i + 1;
    if (i + 1 == size) break;
    const Complex weight = next[0] / pivot[0];
    std::tie(on[i], above[i], on[i + 1]) = std::tuple(pivot[0], pivot[1], next[1] - weight * pivot[1]);
    if (hasSecond) std::tie(below[i + 1], above[i + 1]) = std::tuple(pivot[2], next[2] - weight * pivot[2]);
    for (std::int64_t k = 0; k < width; ++k) {
      if (exchanges) std::swap(b(i, k), b(i + 1, k));
      b(i + 1, k) -= weight * b(i, k);
    }
  }
  for (std::int64_t i = size; i-- > 0;) {
    for (std::int64_t k = 0; k < width; ++k) {
      if (i + 1 < size) b(i, k) -= above[i] * b(i + 1, k);
      if (i + 2 < size) b(i, k) -= below[i + 1] * b(i + 2, k);
      b(i, k) /= on[i];
    }
  }
  return 0;
}

// Takes one matrix after the other through a routine. Operands and results are held as c128.
class LapackRun {
 public:
  LapackRun(const Call& call, const LapackCall& meant) : meant_(meant) {
    for (const Literal* operand : call.operands) operands_.push_back(converted(*operand, ElementType::C128));
    for (const ShapeLeaf& leaf : leavesOf(call.instruction.shape))
      results_.emplace_back(Shape::array(ElementType::C128, leaf.shape->dims));
    const Dims& dims = call.operandDims(meant.routine == LapackCall::Routine::TridiagonalSolve ? 3 : 0);
    height_ = dims[dims.size() - 2];
    width_ = dims.back();
    count_ = product(dims) / (height_ * width_);
  }

  void into(Literal& result) {
    for (number_ = 0; number_ < count_; ++number_) runOne();
    for (std::size_t i = 0; i < results_.size(); ++i)
      narrowInto(results_[i], result.shape().isTuple() ? result.elements()[i] : result);
  }

 private:
  absl::Span<Complex> shareOf(Literal& array) const {
    return {numbersOf<Complex>(array) + number_ * (array.size() / count_),
            static_cast<std::size_t>(array.size() / count_)};
  }
  Matrix matrixOf(Literal& array, bool isTransposed = false) const { return Matrix::of(array, number_, isTransposed); }
  void setStatus(std::int64_t step) { shareOf(results_.back())[0] = static_cast<double>(step); }
  void store(const Vector& numbers, Literal& array) const { std::ranges::copy(numbers, shareOf(array).begin()); }

  // With `isAdjoint`, they are the columns of the matrix's adjoint.
  Columns load(bool isAdjoint = false) {
    const Matrix a = matrixOf(operands_[0], isAdjoint);
    Columns columns(isAdjoint ? height_ : width_, Vector(isAdjoint ? width_ : height_));
    for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
      for (std::int64_t i = 0; i < std::ssize(columns[j]); ++i)
        columns[j][i] = isAdjoint ? std::conj(a(i, j)) : a(i, j);
    }
    return columns;
  }
  void store(const Columns& columns, Literal& array, bool isAdjoint = false) const {
    const Matrix a = matrixOf(array, isAdjoint);
    for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
      for (std::int64_t i = 0; i < std::ssize(columns[j]); ++i)
        a(i, j) = isAdjoint ? std::conj(columns[j][i]) : columns[j][i];
    }
  }

  void runOne() {
    using enum LapackCall::Routine;
    Columns a = meant_.routine == TridiagonalSolve ? Columns() : load();
    switch (meant_.routine) {
      case Cholesky:
        store(a, results_[0]);
        return setStatus(factorInPlace(matrixOf(results_[0], !meant_.attributes.flag(Attr::Lower)), width_));
      case Lu:
        store(a, results_[0]);
        return setStatus(eliminate(matrixOf(results_[0]), height_, width_, shareOf(results_[1]).data()));
      case TridiagonalSolve:
        for (std::size_t i = 0; i < operands_.size(); ++i)
          std::ranges::copy(shareOf(operands_[i]), shareOf(results_[i]).begin());
        return setStatus(
            solveBand(shareOf(results_[0]), shareOf(results_[1]), shareOf(results_[2]), matrixOf(results_[3]), width_));
      case Qr:
        store(factorByReflections(a), results_[1]);
        return store(a, results_[0]);
      case QrBasis:
        return store(firstColumnsOfQ(a, Vector(shareOf(operands_[1]).data(), shareOf(operands_[1]).size()), a.size()),
                     results_[0]);
      case Eigenvalues:
        return findEigenvalues(std::move(a));
      case SingularValues:
        return findSingularValues();
      case TriangularSolve:
        return;
    }
  }

  void findEigenvalues(Columns a) {
    for (std::size_t j = 0; j < a.size(); ++j) {
      a[j][j] = a[j][j].real();
      for (std::size_t i = 0; i < a.size(); ++i) {
        if ((i < j) == meant_.attributes.flag(Attr::Lower)) a[j][i] = std::conj(a[i][j]);
      }
    }
    const Decomposition found = eigenvaluesOf(std::move(a));
    store(found.right, results_[0]);
    store(found.values, results_[1]);
  }

  void findSingularValues() {
    const bool isWide = width_ > height_;
    const std::size_t count = shareOf(results_[isWide ? 3 : 2]).size() / std::max(height_, width_);
    const Decomposition found = singularValuesOf(load(isWide), count);
    store(found.values, results_[1]);
    store(isWide ? found.right : found.left, results_[2]);
    store(isWide ? found.left : found.right, results_[3], true);
  }

  const LapackCall& meant_;
  std::vector<Literal> operands_, results_;
  std::int64_t height_ = 0, width_ = 0, count_ = 0, number_ = 0;
};

void lapack(const Call& call, Literal& result) {
  const LapackCall meant = *lapackCallOf(call.module, call.instruction);
  if (meant.routine == LapackCall::Routine::TriangularSolve) return solveInto(call, meant.attributes, result);
  LapackRun(call, meant).into(result);
}

}  // namespace

Operation matrixOperation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Cholesky:
      return cholesky;
    case Opcode::TriangularSolve:
      return triangularSolve;
    case Opcode::CustomCall:
      return lapack;
    default:
      return nullptr;
  }
}

}  // namespace fusescope::interpreter
