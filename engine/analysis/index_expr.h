#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/hlo/shape.h"

namespace fusescope {

// An integer expression in an IndexPool. Expressions that simplify alike have the same id.
enum class Index : std::int32_t { None = -1 };
enum class Variable : std::int32_t { None = -1 };
using Indices = absl::InlinedVector<Index, 4>;
using IndexSpan = absl::Span<const Index>;
using Variables = absl::InlinedVector<Variable, 4>;  // Sorted.

// Both ends included.
struct Range {
  std::int64_t low = 0, high = 0;
  bool within(Range other) const { return low >= other.low && high <= other.high; }
  bool misses(Range other) const { return high < other.low || low > other.high; }
  bool operator==(const Range&) const = default;
};

// A constant plus multiples of atoms. There is no remainder atom: x mod c is x - c * (x div c), so that a reshape
// and its inverse cancel by addition alone.
struct IndexExpr {
  struct Term {
    Index atom;
    std::int64_t coefficient;
    bool operator==(const Term&) const = default;
  };
  enum class Kind : std::uint8_t { Sum, Variable, FloorDiv, Clamp };

  Kind kind = Kind::Sum;
  absl::InlinedVector<Term, 4> terms;  // In order of id. An atom has itself as its one term.
  std::int64_t constant = 0;
  Variable variable = Variable::None;
  Index operand = Index::None;  // Of FloorDiv and Clamp.
  std::int64_t divisor = 1;
  Range limits;  // Of Clamp.

  Range range;  // No value lies outside it.
  Variables variables;
};

// Makes index expressions, and simplifies them with the ranges of their variables as it goes.
class IndexPool {
 public:
  IndexPool();
  IndexPool(IndexPool&& other) noexcept;
  IndexPool& operator=(IndexPool&& other) noexcept;
  ~IndexPool();

  const IndexExpr& operator[](Index index) const { return expressions_[static_cast<std::size_t>(index)]; }
  std::size_t variableCount() const { return variables_.size(); }

  Variable addVariable(Range range);
  // A variable with one possible value is that constant.
  Index of(Variable variable) const { return variables_[static_cast<std::size_t>(variable)]; }
  Index constant(std::int64_t value);
  // a + factor * b
  Index add(Index a, Index b, std::int64_t factor = 1);
  Index subtract(Index a, Index b) { return add(a, b, -1); }
  // factor * a + offset
  Index affine(Index a, std::int64_t factor, std::int64_t offset = 0) { return add(constant(offset), a, factor); }
  // The divisor is positive.
  Index floorDiv(Index a, std::int64_t divisor);
  Index mod(Index a, std::int64_t divisor);
  Index clamp(Index a, Range limits);
  // Records what the caller knows to hold for all values of the variables.
  Index assume(Index a, Range range);

  Index linearize(IndexSpan index, DimSpan strides);
  // The inverse of row-major order. No dimension may be empty.
  Indices delinearize(Index position, DimSpan dims);

  std::optional<std::int64_t> constantValue(Index index) const;
  bool uses(Index index, Variable variable) const;
  // By how much the index grows with the variable, if that is always the same.
  std::optional<std::int64_t> stride(Index index, Variable variable) const;
  // The greatest number that is sure to divide it; 0 for the constant 0.
  std::int64_t granule(Index index) const;
  // `values` is indexed by variable.
  std::int64_t evaluate(Index index, DimSpan values) const;
  std::string toString(Index index) const;

 private:
  struct Table;

  Index intern(IndexExpr expression);
  Index sum(IndexExpr expression);
  Index divideRest(Index rest, std::int64_t divisor);

  std::deque<IndexExpr> expressions_;
  std::vector<Index> variables_;
  std::unique_ptr<Table> table_;
};

void unite(Variables& into, const Variables& others);
std::int64_t floorDivide(std::int64_t a, std::int64_t divisor);
Dims rowMajorStrides(DimSpan dims);

}  // namespace fusescope
