#include "engine/analysis/index_expr.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

namespace fusescope {
namespace {

using Kind = IndexExpr::Kind;
using Term = IndexExpr::Term;

// Far beyond any array, with room to add two. A bound that reaches it is no bound.
constexpr std::int64_t kFar = std::int64_t{1} << 61;
constexpr Range kAnything = {-kFar, kFar};

// a + factor * b
Range addScaled(Range a, Range b, std::int64_t factor) {
  std::int64_t low = 0;
  std::int64_t high = 0;
  if (a == kAnything || b == kAnything || __builtin_mul_overflow(b.low, factor, &low) ||
      __builtin_mul_overflow(b.high, factor, &high)) {
    return kAnything;
  }
  if (factor < 0) std::swap(low, high);
  if (!Range{low, high}.within(kAnything)) return kAnything;
  const Range result = {a.low + low, a.high + high};
  return result.within(kAnything) ? result : kAnything;
}

// As generated code does. Only indices that are never used can get that large.
std::int64_t wrappingAdd(std::int64_t a, std::int64_t b, std::int64_t factor) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) +
                                   static_cast<std::uint64_t>(b) * static_cast<std::uint64_t>(factor));
}

}  // namespace

struct IndexPool::Table {
  absl::flat_hash_map<absl::InlinedVector<std::int64_t, 10>, Index> ids;
};

IndexPool::IndexPool() : table_(std::make_unique<Table>()) {}
IndexPool::IndexPool(IndexPool&& other) noexcept = default;
IndexPool& IndexPool::operator=(IndexPool&& other) noexcept = default;
IndexPool::~IndexPool() = default;

void unite(Variables& into, const Variables& others) {
  if (std::ranges::includes(into, others)) return;
  Variables both;
  std::ranges::set_union(into, others, std::back_inserter(both));
  into = std::move(both);
}

std::int64_t floorDivide(std::int64_t a, std::int64_t divisor) { return a / divisor - (a % divisor < 0 ? 1 : 0); }

Dims rowMajorStrides(DimSpan dims) {
  Dims strides(dims.size(), 1);
  for (std::size_t d = dims.size(); d > 1; --d) strides[d - 2] = strides[d - 1] * dims[d - 1];
  return strides;
}

Index IndexPool::intern(IndexExpr expression) {
  absl::InlinedVector<std::int64_t, 10> key = {static_cast<std::int64_t>(expression.kind)};
  if (expression.kind == Kind::Sum) {
    key.push_back(expression.constant);
    for (const Term& term : expression.terms) key.insert(key.end(), {static_cast<int>(term.atom), term.coefficient});
  } else {
    key.insert(key.end(), {static_cast<int>(expression.variable), static_cast<int>(expression.operand),
                           expression.divisor, expression.limits.low, expression.limits.high});
  }
  const auto [entry, added] = table_->ids.try_emplace(std::move(key), static_cast<Index>(expressions_.size()));
  if (added) {
    if (expression.kind != Kind::Sum) expression.terms = {{entry->second, 1}};
    expressions_.push_back(std::move(expression));
  }
  return entry->second;
}

Index IndexPool::sum(IndexExpr expression) {
  if (expression.constant == 0 && expression.terms.size() == 1 && expression.terms[0].coefficient == 1) {
    return expression.terms[0].atom;
  }
  expression.range = {expression.constant, expression.constant};
  for (const Term& term : expression.terms) {
    expression.range = addScaled(expression.range, (*this)[term.atom].range, term.coefficient);
    unite(expression.variables, (*this)[term.atom].variables);
  }
  return intern(std::move(expression));
}

Variable IndexPool::addVariable(Range range) {
  const auto variable = static_cast<Variable>(variables_.size());
  variables_.push_back(
      range.low == range.high
          ? constant(range.low)
          : intern({.kind = Kind::Variable, .variable = variable, .range = range, .variables = {variable}}));
  return variable;
}

Index IndexPool::constant(std::int64_t value) { return sum({.constant = value}); }

Index IndexPool::assume(Index a, Range range) {
  Range& known = expressions_[static_cast<std::size_t>(a)].range;
  if (range == kAnything || known.misses(range)) return a;
  known = {std::max(known.low, range.low), std::min(known.high, range.high)};
  return known.low == known.high ? constant(known.low) : a;
}

Index IndexPool::add(Index a, Index b, std::int64_t factor) {
  const IndexExpr& left = (*this)[a];
  const IndexExpr& right = (*this)[b];
  IndexExpr result{.terms = left.terms, .constant = wrappingAdd(left.constant, right.constant, factor)};
  for (const Term& term : right.terms) {
    auto* place = std::ranges::lower_bound(result.terms, term.atom, {}, &Term::atom);
    if (place == result.terms.end() || place->atom != term.atom) place = result.terms.insert(place, {term.atom, 0});
    place->coefficient = wrappingAdd(place->coefficient, term.coefficient, factor);
    if (place->coefficient == 0) result.terms.erase(place);
  }
  // The parts may know more than the terms do: a remainder is small, though its two terms are not.
  return assume(sum(std::move(result)), addScaled(left.range, right.range, factor));
}

Index IndexPool::floorDiv(Index a, std::int64_t divisor) {
  if (divisor == 1) return a;
  const IndexExpr& dividend = (*this)[a];
  const Range quotients = dividend.range == kAnything ? kAnything
                                                      : Range{floorDivide(dividend.range.low, divisor),
                                                              floorDivide(dividend.range.high, divisor)};
  if (quotients.low == quotients.high) return constant(quotients.low);

  IndexExpr whole{.constant = floorDivide(dividend.constant, divisor)};
  IndexExpr rest{.constant = dividend.constant - whole.constant * divisor};
  for (const Term& term : dividend.terms) {
    if (term.coefficient % divisor == 0) {
      whole.terms.push_back({term.atom, term.coefficient / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  const Index wholePart = sum(std::move(whole));
  return assume(add(wholePart, divideRest(sum(std::move(rest)), divisor)), quotients);
}

// No coefficient of `rest` is a multiple of the divisor.
Index IndexPool::divideRest(Index rest, std::int64_t divisor) {
  const IndexExpr& dividend = (*this)[rest];
  if (dividend.range == kAnything) {
    return intern({.kind = Kind::FloorDiv,
                   .operand = rest,
                   .divisor = divisor,
                   .range = kAnything,
                   .variables = dividend.variables});
  }
  const Range quotients = {floorDivide(dividend.range.low, divisor), floorDivide(dividend.range.high, divisor)};
  if (quotients.low == quotients.high) return constant(quotients.low);

  // (g * x + y) div (g * c) is x div c when y stays below g.
  auto bySize = dividend.terms;
  std::ranges::stable_sort(bySize, std::greater{}, [](const Term& term) { return std::abs(term.coefficient); });
  std::int64_t factor = divisor;
  for (const Term& term : bySize) {
    factor = std::gcd(factor, term.coefficient);
    if (factor == 1) break;
    Range small = {dividend.constant, dividend.constant};
    for (const Term& other : bySize) {
      if (other.coefficient % factor != 0) small = addScaled(small, (*this)[other.atom].range, other.coefficient);
    }
    if (floorDivide(small.low, factor) == floorDivide(small.high, factor)) {
      return floorDiv(floorDiv(rest, factor), divisor / factor);
    }
  }

  // (x div a + y) div c is (x + a * y) div (a * c).
  for (const Term& term : dividend.terms) {
    const IndexExpr& atom = (*this)[term.atom];
    if (atom.kind != Kind::FloorDiv || term.coefficient != 1 || atom.divisor > kFar / divisor) continue;
    const Index others = subtract(rest, term.atom);
    if (constantValue(others)) return floorDiv(add(atom.operand, others, atom.divisor), atom.divisor * divisor);
  }
  return intern({.kind = Kind::FloorDiv,
                 .operand = rest,
                 .divisor = divisor,
                 .range = quotients,
                 .variables = dividend.variables});
}

Index IndexPool::mod(Index a, std::int64_t divisor) {
  return assume(add(a, floorDiv(a, divisor), -divisor), {0, divisor - 1});
}

Index IndexPool::clamp(Index a, Range limits) {
  const IndexExpr& operand = (*this)[a];
  if (operand.range.within(limits)) return a;
  const Range range = {std::clamp(operand.range.low, limits.low, limits.high),
                       std::clamp(operand.range.high, limits.low, limits.high)};
  if (range.low == range.high) return constant(range.low);
  return intern({.kind = Kind::Clamp, .operand = a, .limits = limits, .range = range, .variables = operand.variables});
}

Index IndexPool::linearize(IndexSpan index, DimSpan strides) {
  Index position = constant(0);
  for (std::size_t d = 0; d < index.size(); ++d) position = add(position, index[d], strides[d]);
  return position;
}

Indices IndexPool::delinearize(Index position, DimSpan dims) {
  const Dims strides = rowMajorStrides(dims);
  Indices index;
  bool outermost = true;
  for (std::size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] == 1) {
      index.push_back(constant(0));
      continue;
    }
    const Index quotient = floorDiv(position, strides[d]);
    index.push_back(outermost ? quotient : mod(quotient, dims[d]));
    outermost = false;
  }
  return index;
}

std::optional<std::int64_t> IndexPool::constantValue(Index index) const {
  return (*this)[index].terms.empty() ? std::optional((*this)[index].constant) : std::nullopt;
}

bool IndexPool::uses(Index index, Variable variable) const {
  return std::ranges::binary_search((*this)[index].variables, variable);
}

std::optional<std::int64_t> IndexPool::stride(Index index, Variable variable) const {
  std::int64_t result = 0;
  for (const Term& term : (*this)[index].terms) {
    if ((*this)[term.atom].variable == variable) {
      result = term.coefficient;
    } else if (uses(term.atom, variable)) {
      return std::nullopt;
    }
  }
  return result;
}

std::int64_t IndexPool::granule(Index index) const {
  std::int64_t result = std::abs((*this)[index].constant);
  for (const Term& term : (*this)[index].terms) result = std::gcd(result, term.coefficient);
  return result;
}

std::int64_t IndexPool::evaluate(Index index, DimSpan values) const {
  const IndexExpr& expression = (*this)[index];
  switch (expression.kind) {
    case Kind::Variable:
      return values[static_cast<std::size_t>(expression.variable)];
    case Kind::FloorDiv:
      return floorDivide(evaluate(expression.operand, values), expression.divisor);
    case Kind::Clamp:
      return std::clamp(evaluate(expression.operand, values), expression.limits.low, expression.limits.high);
    case Kind::Sum:
      break;
  }
  std::int64_t result = expression.constant;
  for (const Term& term : expression.terms) result = wrappingAdd(result, evaluate(term.atom, values), term.coefficient);
  return result;
}

std::string IndexPool::toString(Index index) const {
  const IndexExpr& expression = (*this)[index];
  switch (expression.kind) {
    case Kind::Variable:
      return absl::StrCat("i", static_cast<int>(expression.variable));
    case Kind::FloorDiv:
      return absl::StrCat("div(", toString(expression.operand), ", ", expression.divisor, ")");
    case Kind::Clamp:
      return absl::StrCat("clamp(", toString(expression.operand), ", ", expression.limits.low, ", ",
                          expression.limits.high, ")");
    case Kind::Sum:
      break;
  }
  std::string text;
  for (const Term& term : expression.terms) {
    if (!text.empty()) text += " + ";
    if (term.coefficient != 1) absl::StrAppend(&text, term.coefficient, "*");
    text += toString(term.atom);
  }
  if (text.empty() || expression.constant != 0) absl::StrAppend(&text, text.empty() ? "" : " + ", expression.constant);
  return text;
}

}  // namespace fusescope
