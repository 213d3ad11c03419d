#pragma once

#include <random>
#include <string>
#include <vector>

#include "tests/support/random_module.h"

// The inside of randomModule().
namespace fusescope::testing::generator {

// What is known of the elements of a float array. Integers and preds are always exact, and have no range.
struct Range {
  double bound = 2;    // No magnitude is above it.
  double unit = 0.25;  // Of an exact value: each element is a multiple of it.
  double error = 0;    // How far a back end may be from the true value.

  bool isExact() const { return error == 0; }
  // For elements that come from either.
  Range either(const Range& other) const;
  Range plus(const Range& other) const;
  Range times(const Range& other) const;
  // After `count` roundings to the type, none of which does anything to an exact value that fits.
  Range rounded(ElementType type, double count = 1) const;
  Range summed(ElementType type, std::int64_t terms) const;
  // Small and accurate enough to go on with.
  bool suits(ElementType type) const;
};

struct Value {
  std::string name;
  Shape shape;
  Range range;

  ElementType type() const { return shape.type; }
  const Dims& dims() const { return shape.dims; }
  bool isExact() const { return !isFloat(type()) || range.isExact(); }
};

// What all computations of a module share.
struct Context {
  std::mt19937_64 random;
  RandomModuleOptions options;
  std::string computations;  // Callees first.
  int names = 0;

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); }
  bool chance(int percent) { return below(100) < percent; }
  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  std::string newName(absl::string_view stem);
  ElementType anyType();
  Dims anyDims();
  Dims permutation(int rank);
  // Values of the default Range; integers are mostly small.
  Literal anyLiteral(const Shape& shape);
  // Writes a computation that applies `operation`, such as "add(a, b)", to two scalars.
  std::string binaryComputation(ElementType type, absl::string_view operation, ElementType result);
};

// One computation, as it is being written.
class Body {
 public:
  Body(Context& context, int depth) : context(context), depth(depth) {}

  // `attributes` follow the operands. The layout may be any.
  Value emit(ElementType type, DimSpan dims, absl::string_view opcode, const std::vector<Value>& operands,
             const Range& range = {}, absl::string_view attributes = "");
  Value emitAs(const Shape& shape, absl::string_view opcode, const std::vector<Value>& operands,
               const Range& range = {}, absl::string_view attributes = "");
  Value parameter(const Shape& shape, const Range& range = {});
  Value constant(const Literal& literal, const Range& range = {});
  Value splat(ElementType type, DimSpan dims, double value);
  Value tuple(const std::vector<Value>& elements);
  Value element(const Value& tuple, int index, const Range& range = {});

  // Offers a value to later steps, if its range suits.
  void offer(const Value& value);
  // Mostly a recent value, which makes chains, and sometimes an old one, which makes diamonds.
  Value any();
  Value anyLike(ElementType type, DimSpan dims);
  // An exact value within the default Range.
  Value anyTame(ElementType type, DimSpan dims);
  // Of s32: mostly from 0 to `limit`, and sometimes just outside.
  Value anyIndices(DimSpan dims, std::int64_t limit);
  Value withLayoutOf(const Value& value, const Shape& shape);
  Value resized(Value value, DimSpan dims);
  // The value must be exact.
  Value retyped(Value value, ElementType type);
  Value tamed(Value value);

  // Writes the computation, and gives its name.
  std::string finish(const Value& root);
  // The offered values that nothing uses.
  std::vector<Value> loose() const;
  const std::vector<Value>& parameters() const { return parameters_; }

  Context& context;
  int depth;  // 0 for the entry.

 private:
  Shape anyLayout(ElementType type, DimSpan dims);
  Value append(const Shape& shape, absl::string_view opcode, absl::string_view rest, const Range& range);

  std::vector<Value> offered_, parameters_;
  std::vector<std::string> used_, lines_;
};

std::string listOf(DimSpan values);

// Each adds one operation on some earlier value, or nothing if the value that it draws does not suit.
void addElementwise(Body& body);
void addMovement(Body& body);
void addIndexing(Body& body);
void addReduction(Body& body);
void addUpdates(Body& body);

}  // namespace fusescope::testing::generator
