#pragma once

#include "engine/hlo/editor.h"

// Writes instructions as formulas. Each goes into the computation of its first operand, and is row-major.
namespace fusescope::terms {

// The instruction that is being written anew.
struct Origin {
  Editor& edit;
  InstrId id;
};

struct Term {
  const Origin* origin = nullptr;
  InstrId id = InstrId::None;

  const Instruction& instruction() const { return origin->edit[id]; }
  const Shape& shape() const { return instruction().shape; }
  Dims dims() const { return shape().dims; }
  ElementType type() const { return shape().type; }
  int rank() const { return shape().rank(); }
  // A negative dimension counts from the last.
  int axis(int dimension) const { return dimension < 0 ? rank() + dimension : dimension; }
  std::int64_t size(int dimension) const { return shape().dims[axis(dimension)]; }
  // Adds the instruction to this one's computation.
  Term beside(Instruction instruction) const;
};
using Terms = std::vector<Term>;

Term apply(Opcode opcode, Shape shape, const Terms& operands, Attributes attributes = {});
// With the shape of its last operand.
Term map(Opcode opcode, const Terms& operands);
Term scalar(Term place, ElementType type, double value);
Term filled(Term place, ElementType type, DimSpan dims, double value);
inline Term like(Term x, double value) { return filled(x, x.type(), x.dims(), value); }
Term iota(Term place, DimSpan dims, int dimension);

inline Term operator-(Term x) { return map(Opcode::Negate, {x}); }
inline Term operator+(Term x, Term y) { return map(Opcode::Add, {x, y}); }
inline Term operator-(Term x, Term y) { return map(Opcode::Subtract, {x, y}); }
inline Term operator*(Term x, Term y) { return map(Opcode::Multiply, {x, y}); }
inline Term operator/(Term x, Term y) { return map(Opcode::Divide, {x, y}); }
inline Term operator&(Term x, Term y) { return map(Opcode::And, {x, y}); }
inline Term operator|(Term x, Term y) { return map(Opcode::Or, {x, y}); }
inline Term operator+(Term x, double y) { return x + like(x, y); }
inline Term operator*(Term x, double y) { return x * like(x, y); }
// `direction` is as HLO writes it: "LT".
Term compare(Term x, const char* direction, Term y);
inline Term compare(Term x, const char* direction, double y) { return compare(x, direction, like(x, y)); }
inline Term select(Term condition, Term ifTrue, Term ifFalse) {
  return map(Opcode::Select, {condition, ifTrue, ifFalse});
}
inline Term zeroIf(Term condition, Term x) { return select(condition, like(x, 0), x); }
Term convert(Term x, ElementType type);
// These take real numbers too.
Term absolute(Term x);
Term realPart(Term x);
Term imaginaryPart(Term x);
Term conjugate(Term x);
// Minus zero counts.
Term hasMinusSign(Term x);

Term reshape(Term x, DimSpan dims);
Term transpose(Term x, DimSpan order);
Term broadcast(Term x, DimSpan dims, DimSpan places);
// Repeats a scalar, or an array along its dimensions of size 1.
Term spread(Term x, DimSpan dims);
Term slice(Term x, int dimension, std::int64_t start, std::int64_t limit, std::int64_t stride = 1);
Term reverse(Term x, int dimension);
Term concatenate(const Terms& parts, int dimension);
// One position along a dimension, which stays with size 1.
Term sliceAt(Term x, int dimension, Term position);
Term updateAt(Term x, int dimension, Term position, Term update);
// Zeros before and after.
Term padded(Term x, int dimension, std::int64_t low, std::int64_t high);
// From each matrix of a batch, the rows that its own row of `numbers` names.
Term rowsOf(Term x, Term numbers);
// Of two scalars; the second alone if the opcode is Parameter.
CompId addCombiner(Term place, Opcode opcode, ElementType type);
// The dimension stays, with size 1.
Term fold(Opcode opcode, Term x, int dimension, double start);

Term tuple(const Terms& parts);
Term element(Term tuple, std::int64_t index);
Terms elements(Term tuple);
// The body gets the parameter and gives the root.
CompId addComputation(Term place, absl::string_view name, const Shape& parameter, absl::FunctionRef<Term(Term)> body);
// Takes the state through `body` for each counter below `trips`.
Terms loop(std::int64_t trips, Terms state, absl::FunctionRef<Terms(Term counter, Terms state)> body);

// With a copy of each array whose layout differs.
Term inLayoutOf(Term x, const Shape& shape);
// Gives the uses of the origin to `result`, in the origin's layout.
void replaceOrigin(Term result);

}  // namespace fusescope::terms
