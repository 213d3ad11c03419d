#include "tests/support/random_values.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace fusescope::testing::generator {

Range Range::either(const Range& other) const {
  return {std::max(bound, other.bound), std::min(unit, other.unit), std::max(error, other.error)};
}

Range Range::plus(const Range& other) const {
  return {bound + other.bound, std::min(unit, other.unit), error + other.error};
}

Range Range::times(const Range& other) const {
  return {bound * other.bound, unit * other.unit, bound * other.error + (other.bound + other.error) * error};
}

Range Range::rounded(ElementType type, double count) const {
  if (!isFloat(type)) return {};
  const double epsilon = std::ldexp(1.0, -typeInfo(type).mantissaBits - 1);
  // The smallest normal f16 is 2^-14.
  if (isExact() && bound * epsilon <= unit && unit >= 0x1p-14) return *this;
  return {bound, unit, error + count * epsilon * std::max(bound, 1.0)};
}

Range Range::summed(ElementType type, std::int64_t terms) const {
  const auto count = static_cast<double>(terms);
  return Range{bound * count, unit, error * count}.rounded(type, count);
}

bool Range::suits(ElementType type) const {
  return !isFloat(type) || (bound <= 1024 && 2 * error <= randomModuleTolerance(type).absolute);
}

std::string Context::newName(absl::string_view stem) { return absl::StrCat(stem, ".", ++names); }

ElementType Context::anyType() {
  using enum ElementType;
  if (chance(45)) return F32;
  return chance(50) ? oneOf({F16, BF16, F64}) : oneOf({Pred, S8, U8, S16, U16, S32, S32, U32, S64, U64});
}

Dims Context::anyDims() {
  Dims dims;
  for (int rank = oneOf({0, 1, 1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
    const std::int64_t size = oneOf({1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 67});
    dims.insert(dims.begin(), product(dims) * size <= 600 ? size : 1);
  }
  return dims;
}

Dims Context::permutation(int rank) {
  Dims order;
  for (int i = 0; i < rank; ++i) order.insert(order.begin() + below(i + 1), i);
  return order;
}

Literal Context::anyLiteral(const Shape& shape) {
  Literal literal(shape);
  for (std::int64_t i = 0, size = literal.size(); i < size; ++i) {
    if (isFloat(shape.type)) {
      literal.setReal(i, static_cast<double>(below(17) - 8) / 4);
    } else {
      literal.setBits(i, shape.type == ElementType::Pred ? below(2) : chance(5) ? random() : below(19) - 6);
    }
  }
  return literal;
}

std::string Context::binaryComputation(ElementType type, absl::string_view operation, ElementType result) {
  std::string name = newName("combine");
  absl::StrAppend(&computations, name, " {\n  a = ", typeName(type), "[] parameter(0)\n  b = ", typeName(type),
                  "[] parameter(1)\n  ROOT c = ", typeName(result), "[] ", operation, "\n}\n\n");
  return name;
}

std::string listOf(DimSpan values) { return absl::StrCat("{", absl::StrJoin(values, ","), "}"); }

Shape Body::anyLayout(ElementType type, DimSpan dims) {
  Shape shape = Shape::array(type, dims);
  if (context.options.layouts && context.chance(12)) shape.minorToMajor = context.permutation(shape.rank());
  return shape;
}

Value Body::append(const Shape& shape, absl::string_view opcode, absl::string_view rest, const Range& range) {
  Value value{context.newName(opcode), shape, range};
  lines_.push_back(absl::StrCat(value.name, " = ", toString(shape, Layouts::Print), " ", opcode, rest));
  return value;
}

Value Body::emit(ElementType type, DimSpan dims, absl::string_view opcode, const std::vector<Value>& operands,
                 const Range& range, absl::string_view attributes) {
  return emitAs(anyLayout(type, dims), opcode, operands, range, attributes);
}

Value Body::emitAs(const Shape& shape, absl::string_view opcode, const std::vector<Value>& operands, const Range& range,
                   absl::string_view attributes) {
  std::string list;
  for (const Value& operand : operands) {
    absl::StrAppend(&list, list.empty() ? "" : ", ", operand.name);
    used_.push_back(operand.name);
  }
  return append(shape, opcode, absl::StrCat("(", list, ")", attributes.empty() ? "" : ", ", attributes), range);
}

Value Body::parameter(const Shape& shape, const Range& range) {
  return parameters_.emplace_back(append(shape, "parameter", absl::StrCat("(", parameters_.size(), ")"), range));
}

Value Body::constant(const Literal& literal, const Range& range) {
  return append(literal.shape(), "constant", absl::StrCat("(", toString(literal), ")"), range);
}

Value Body::splat(ElementType type, DimSpan dims, double value) {
  const Range range{std::abs(value), value == std::trunc(value) ? 1 : 0.25};
  const Value scalar = constant(Literal::scalar(type, value), range);
  return dims.empty() ? scalar : emit(type, dims, "broadcast", {scalar}, range, "dimensions={}");
}

Value Body::tuple(const std::vector<Value>& elements) {
  Shape shape;
  for (const Value& element : elements) shape.elements.push_back(element.shape);
  return emitAs(shape, "tuple", elements);
}

Value Body::element(const Value& tuple, int index, const Range& range) {
  return emitAs(tuple.shape.elements[index], "get-tuple-element", {tuple}, range, absl::StrCat("index=", index));
}

void Body::offer(const Value& value) {
  if (value.range.suits(value.type()) && value.shape.elementCount() <= 2000) offered_.push_back(value);
}

Value Body::any() {
  if (offered_.empty() || (depth == 0 && context.chance(8))) {
    const ElementType type = context.anyType();
    offer(parameter(anyLayout(type, context.anyDims())));
    return offered_.back();
  }
  const std::int64_t count = std::ssize(offered_);
  return offered_[count - 1 - context.below(context.chance(65) ? std::min<std::int64_t>(count, 2) : count)];
}

Value Body::anyLike(ElementType type, DimSpan dims) {
  std::vector<Value> alike;
  for (const Value& value : offered_) {
    if (value.type() == type && DimSpan(value.dims()) == dims) alike.push_back(value);
  }
  if (context.chance(alike.size() > 1 ? 70 : 20) && !alike.empty()) return alike[context.below(std::ssize(alike))];
  if (context.chance(15)) return splat(type, dims, context.oneOf({0.0, 1.0, 2.0, isFloat(type) ? -0.5 : 3.0}));
  if (context.chance(15) && product(dims) <= 12) return constant(context.anyLiteral(anyLayout(type, dims)));
  if (const Value other = any(); context.chance(depth == 0 ? 50 : 100) && (other.type() == type || other.isExact())) {
    return resized(retyped(other, type), dims);
  }
  if (depth > 0) return splat(type, dims, 1);
  offer(parameter(anyLayout(type, dims)));
  return parameters_.back();
}

Value Body::anyTame(ElementType type, DimSpan dims) {
  Value value = anyLike(type, dims);
  while (!value.isExact()) value = anyLike(type, dims);
  return tamed(value);
}

Value Body::anyIndices(DimSpan dims, std::int64_t limit) {
  constexpr ElementType kType = ElementType::S32;
  return emit(kType, dims, "remainder", {anyLike(kType, dims), splat(kType, dims, static_cast<double>(limit + 2))});
}

Value Body::withLayoutOf(const Value& value, const Shape& shape) {
  return value.shape == shape ? value : emitAs(shape, "copy", {value}, value.range);
}

Value Body::resized(Value value, DimSpan dims) {
  if (DimSpan(value.dims()) == dims) return value;
  const ElementType type = value.type();
  const std::int64_t have = value.shape.elementCount();
  // Either all of the elements, or one row or column of them to broadcast.
  Dims kept;
  std::int64_t need = product(dims);
  const bool spreads = !dims.empty() && (have < need || context.chance(30));
  if (spreads) {
    kept = {context.below(std::ssize(dims))};
    if (dims[kept[0]] > have) kept.clear();
    need = kept.empty() ? 1 : dims[kept[0]];
  }
  if (have > need) {
    if (value.shape.rank() != 1) value = emit(type, {have}, "reshape", {value}, value.range);
    const std::int64_t start = context.below(have - need + 1);
    value = emit(type, {need}, "slice", {value}, value.range, absl::StrCat("slice={[", start, ":", start + need, "]}"));
  }
  const Dims target = spreads ? Dims(kept.size(), need) : Dims(dims.begin(), dims.end());
  if (value.dims() != target) value = emit(type, target, "reshape", {value}, value.range);
  return spreads ? emit(type, dims, "broadcast", {value}, value.range, "dimensions=" + listOf(kept)) : value;
}

Value Body::retyped(Value value, ElementType type) {
  if (value.type() == type) return value;
  if (!isFloat(value.type())) {
    if (isFloat(type) && isInteger(value.type())) {
      value = emit(value.type(), value.dims(), "remainder", {value, splat(value.type(), value.dims(), 3)});
    }
    value.range = {2, 1};
  }
  if (!value.range.rounded(type).isExact()) value = tamed(value);
  return emit(type, value.dims(), "convert", {value}, value.range.rounded(type));
}

Value Body::tamed(Value value) {
  const Range tame;
  if (!isFloat(value.type())) return value;
  if (value.range.unit < tame.unit)
    value = emit(value.type(), value.dims(), "floor", {value}, {value.range.bound + 1, 1});
  if (value.range.bound <= tame.bound) return value;
  return emit(value.type(), value.dims(), "clamp",
              {splat(value.type(), {}, -tame.bound), value, splat(value.type(), {}, tame.bound)});
}

std::string Body::finish(const Value& root) {
  std::string name = depth == 0 ? "main" : context.newName("computation");
  absl::StrAppend(&context.computations, depth == 0 ? "ENTRY " : "", name, " {\n");
  for (const std::string& line : lines_) {
    absl::StrAppend(&context.computations, line.starts_with(root.name + " ") ? "  ROOT " : "  ", line, "\n");
  }
  context.computations += "}\n\n";
  return name;
}

std::vector<Value> Body::loose() const {
  std::vector<Value> values = offered_;
  std::erase_if(values, [this](const Value& value) { return std::ranges::count(used_, value.name) > 0; });
  return values;
}

}  // namespace fusescope::testing::generator
