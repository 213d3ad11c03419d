#include "engine/runtime/interpreter/decompositions.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace fusescope::interpreter {
namespace {

Complex innerProduct(const Vector& x, const Vector& y) {
  Complex sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += std::conj(x[i]) * y[i];
  return sum;
}

double lengthOf(const Vector& x, std::size_t first = 0) {
  double length = 0;
  for (std::size_t i = first; i < x.size(); ++i) length = std::hypot(length, std::abs(x[i]));
  return length;
}

double lengthOf(const Columns& a) {
  double length = 0;
  for (const Vector& column : a) length = std::hypot(length, lengthOf(column));
  return length;
}

Columns unitColumns(std::size_t count, std::size_t height) {
  Columns columns(count, Vector(height));
  for (std::size_t i = 0; i < count; ++i) columns[i][i] = 1;
  return columns;
}

void reflect(const Columns& factors, std::size_t step, Complex weight, Vector& x) {
  Vector v = factors[step];
  std::fill_n(std::begin(v), step, 0);
  v[step] = 1;
  x -= weight * innerProduct(v, x) * v;
}

// One of Jacobi's rotations. False if the two columns are orthogonal already.
bool rotate(Columns& a, Columns& turns, std::size_t i, std::size_t j) {
  const double first = innerProduct(a[i], a[i]).real();
  const double second = innerProduct(a[j], a[j]).real();
  const Complex shared = innerProduct(a[i], a[j]);
  if (!(std::abs(shared) > 4e-16 * std::sqrt(first * second * static_cast<double>(a[i].size())) + 1e-100)) return false;
  const double angle = std::atan(2 * std::abs(shared) / (second - first)) / 2;
  const Complex cosine = std::cos(angle);
  const Complex sine = std::sin(angle) * shared / std::abs(shared);
  for (Columns* columns : {&a, &turns}) {
    const Vector former = (*columns)[i];
    (*columns)[i] = cosine * former - std::conj(sine) * (*columns)[j];
    (*columns)[j] = sine * former + cosine * (*columns)[j];
  }
  return true;
}

// `left` is the matrix times `right`, in units of the matrix's length, with orthogonal columns.
Decomposition orthogonalised(Columns a) {
  constexpr int kMostSweeps = 60;
  const double unit = lengthOf(a);
  if (!std::isfinite(unit)) {
    const Complex unknown(NAN, NAN);
    return {Vector(unknown, a.size()), Columns(a.size(), Vector(unknown, a[0].size())),
            Columns(a.size(), Vector(unknown, a.size()))};
  }
  for (Vector& column : a) column /= unit == 0 ? 1 : unit;
  Columns turns = unitColumns(a.size(), a.size());
  bool turned = true;
  for (int sweep = 0; sweep < kMostSweeps && std::exchange(turned, false); ++sweep) {
    for (std::size_t j = 0; j < a.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) turned = rotate(a, turns, i, j) || turned;
    }
  }
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) order.emplace_back(-lengthOf(a[i]), i);
  std::ranges::sort(order);
  Decomposition made{.values = Vector(a.size())};
  for (const auto& [length, i] : order) {
    Complex sum = 0;
    for (std::size_t k = 0; k < a.size(); ++k) sum += turns[i][k] / (static_cast<double>(k) + std::numbers::pi);
    const Complex phase = sum == 0.0 ? 1 : std::conj(sum) / std::abs(sum);
    made.values[made.right.size()] = -length * unit;
    made.left.emplace_back(a[i] * phase);
    made.right.emplace_back(turns[i] * phase);
  }
  return made;
}

}  // namespace

Vector factorByReflections(Columns& a) {
  Vector weights(std::min(a.size(), a[0].size()));
  for (std::size_t step = 0; step < weights.size(); ++step) {
    Vector& column = a[step];
    if (lengthOf(column, step + 1) == 0 && column[step].imag() == 0) continue;
    // What is left of a column that depends on the earlier ones may be subnormal, with too few digits for a length.
    const double unit = lengthOf(column, step);
    for (std::size_t i = step; i < column.size(); ++i) column[i] /= unit;
    const Complex head = column[step];
    const double length = -std::copysign(lengthOf(column, step), head.real());
    weights[step] = (length - head) / length;
    for (std::size_t i = step + 1; i < column.size(); ++i) column[i] /= head - length;
    column[step] = length * unit;
    for (std::size_t later = step + 1; later < a.size(); ++later) reflect(a, step, std::conj(weights[step]), a[later]);
  }
  return weights;
}

Columns firstColumnsOfQ(const Columns& factors, const Vector& weights, std::size_t count) {
  Columns q = unitColumns(count, factors[0].size());
  for (Vector& column : q) {
    for (std::size_t step = weights.size(); step-- > 0;) reflect(factors, step, weights[step], column);
  }
  return q;
}

// Shifted so that it is negative definite, the matrix has singular vectors that are its eigenvectors.
Decomposition eigenvaluesOf(Columns a) {
  const Columns given = a;
  const double unit = lengthOf(a);
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] /= unit == 0 ? 1 : unit;
    a[i][i] -= 2;
  }
  Decomposition made = orthogonalised(a);
  for (std::size_t k = 0; k < a.size(); ++k) {
    Complex quotient = 0;
    for (std::size_t i = 0; i < a.size(); ++i) quotient += innerProduct(made.right[k], given[i]) * made.right[k][i];
    made.values[k] = quotient.real();
  }
  // Those that are equal but for rounding may have changed places.
  if (std::isfinite(unit)) std::ranges::sort(made.values, {}, [](Complex value) { return value.real(); });
  return made;
}

Decomposition singularValuesOf(Columns a, std::size_t count) {
  Decomposition made = orthogonalised(std::move(a));
  Columns factors = made.left;
  const Vector weights = factorByReflections(factors);
  made.left = firstColumnsOfQ(factors, weights, count);
  for (std::size_t i = 0; i < factors.size(); ++i) made.left[i] *= factors[i][i].real() < 0 ? -1 : 1;
  return made;
}

}  // namespace fusescope::interpreter
