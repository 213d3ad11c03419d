#include <algorithm>
#include <cmath>
#include <limits>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "tests/support/random_values.h"

namespace fusescope::testing::generator {
namespace {

// Of a library function whose slope is at most `slope`; generated code may be a few units off in the last place.
Range approximated(const Value& x, double bound, double slope) {
  const bool isNarrow = bitWidth(x.type()) < 32;
  return Range{bound, 0, slope * x.range.error}.rounded(x.type(), isNarrow ? 2 : 32);
}

Value apply(Body& body, absl::string_view opcode, const std::vector<Value>& operands, const Range& range = {}) {
  return body.emit(operands[0].type(), operands[0].dims(), opcode, operands, range);
}

// |x| + 1, on which logarithms, roots and quotients are well behaved.
Value atLeastOne(Body& body, const Value& x) {
  const Value one = body.splat(x.type(), x.dims(), 1);
  return apply(body, "add", {apply(body, "abs", {x}, x.range), one}, x.range.plus(one.range).rounded(x.type()));
}

Value floatUnary(Body& body, const Value& x) {
  Context& context = body.context;
  const double bound = x.range.bound;
  if (x.isExact() && context.chance(25)) {
    const char* opcode = context.oneOf({"floor", "ceil", "sign", "round-nearest-even", "round-nearest-afz"});
    return apply(body, opcode, {x}, {std::max(std::ceil(bound), 1.0), 1});
  }
  if (context.chance(25)) return apply(body, context.oneOf({"negate", "abs", "copy"}), {x}, x.range);
  if (bound <= 3 && context.chance(30)) {
    const char* opcode = context.oneOf({"exponential", "exponential", "exponential-minus-one"});
    return apply(body, opcode, {x}, approximated(x, std::exp(bound), 1.2 * std::exp(bound)));
  }
  if (context.chance(35)) {
    const Value positive = atLeastOne(body, x);
    const char* opcode = context.oneOf({"log", "log-plus-one", "sqrt", "rsqrt"});
    return apply(body, opcode, {positive}, approximated(positive, std::sqrt(bound + 1), 1.2));
  }
  const char* opcode = context.oneOf({"tanh", "tanh", "logistic", "erf", "sine", "cosine"});
  return apply(body, opcode, {x}, approximated(x, 1, 1.2));
}

Value floatBinary(Body& body, const Value& x, const Value& y) {
  Context& context = body.context;
  if (context.chance(20)) return apply(body, context.oneOf({"maximum", "minimum"}), {x, y}, x.range.either(y.range));
  if (context.chance(55)) {
    return apply(body, context.oneOf({"add", "add", "subtract"}), {x, y}, x.range.plus(y.range).rounded(x.type()));
  }
  if (context.chance(75)) return apply(body, "multiply", {x, y}, x.range.times(y.range).rounded(x.type()));
  const Value divisor = atLeastOne(body, y);
  return apply(body, "divide", {x, divisor}, x.range.times({1, 0, 1.3 * divisor.range.error}).rounded(x.type(), 3));
}

Value integerOperation(Body& body, const Value& x) {
  Context& context = body.context;
  const bool isPred = x.type() == ElementType::Pred;
  if (context.chance(25)) {
    const char* ofSigned = isSigned(x.type()) ? context.oneOf({"abs", "sign"}) : "not";
    return apply(body, isPred ? "not" : context.oneOf({"negate", "not", "popcnt", "count-leading-zeros", ofSigned}),
                 {x});
  }
  const Value y = body.anyLike(x.type(), x.dims());
  if (isPred || context.chance(25)) return apply(body, context.oneOf({"and", "or", "xor"}), {x, y});
  return apply(body,
               context.oneOf({"add", "add", "subtract", "multiply", "divide", "remainder", "maximum", "minimum",
                              "shift-left", "shift-right-logical", "shift-right-arithmetic"}),
               {x, y});
}

Value comparison(Body& body, const Value& x) {
  const std::string direction = body.context.oneOf({"EQ", "NE", "LT", "LE", "GT", "GE"});
  return body.emit(ElementType::Pred, x.dims(), "compare", {x, body.anyTame(x.type(), x.dims())}, {},
                   "direction=" + direction);
}

Value conversion(Body& body, const Value& x) {
  const ElementType type = body.context.anyType();
  if (isFloat(x.type()) && isFloat(type)) return body.emit(type, x.dims(), "convert", {x}, x.range.rounded(type));
  return x.isExact() ? body.retyped(x, type) : x;
}

Dims withSize(Dims dims, std::int64_t dim, std::int64_t size) {
  dims[dim] = size;
  return dims;
}

Value transpose(Body& body, const Value& x) {
  const Dims order = body.context.permutation(x.shape.rank());
  Dims dims;
  for (const std::int64_t dim : order) dims.push_back(x.dims()[dim]);
  return body.emit(x.type(), dims, "transpose", {x}, x.range, "dimensions=" + listOf(order));
}

// Deals the prime factors of the size out among new dimensions.
Value reshape(Body& body, const Value& x) {
  Dims dims(1 + body.context.below(3), 1);
  for (std::int64_t rest = x.shape.elementCount(), factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) dims[body.context.below(std::ssize(dims))] *= factor;
  }
  return body.emit(x.type(), dims, "reshape", {x}, x.range);
}

Value broadcast(Body& body, const Value& x) {
  const std::int64_t added = body.context.below(x.shape.rank() + 1);
  Dims dims = x.dims();
  dims.insert(dims.begin() + added, body.context.oneOf({1, 2, 3, 8, 17}));
  Dims mapping;
  for (int dim = 0; dim < x.shape.rank(); ++dim) mapping.push_back(dim < added ? dim : dim + 1);
  return body.emit(x.type(), dims, "broadcast", {x}, x.range, "dimensions=" + listOf(mapping));
}

Value slice(Body& body, const Value& x) {
  Dims dims;
  std::vector<std::string> ranges;
  for (const std::int64_t size : x.dims()) {
    const std::int64_t start = body.context.below((size + 1) / 2);
    const std::int64_t limit = size - body.context.below((size - start + 1) / 2);
    const std::int64_t stride = body.context.oneOf({1, 1, 1, 2, 3});
    dims.push_back((limit - start + stride - 1) / stride);
    ranges.push_back(absl::StrCat("[", start, ":", limit, ":", stride, "]"));
  }
  return body.emit(x.type(), dims, "slice", {x}, x.range, absl::StrCat("slice={", absl::StrJoin(ranges, ", "), "}"));
}

Value pad(Body& body, const Value& x) {
  Dims dims;
  std::vector<std::string> padding;
  for (const std::int64_t size : x.dims()) {
    const std::int64_t low = body.context.oneOf({0, 0, 1, 2, size > 2 ? -1 : 0});
    const std::int64_t high = body.context.oneOf({0, 0, 1, 3, size > 2 ? -1 : 0});
    const std::int64_t interior = body.context.oneOf({0, 0, 0, 1, 2});
    dims.push_back(low + size + (size - 1) * interior + high);
    padding.push_back(absl::StrCat(low, "_", high, "_", interior));
  }
  const Value filler = body.anyLike(x.type(), {});
  return body.emit(x.type(), dims, "pad", {x, filler}, x.range.either(filler.range),
                   "padding=" + absl::StrJoin(padding, "x"));
}

Value concatenate(Body& body, const Value& x, std::int64_t axis) {
  std::vector<Value> parts = {x};
  Dims dims = x.dims();
  Range range = x.range;
  for (std::int64_t more = 1 + body.context.below(2); more > 0; --more) {
    const auto size = body.context.oneOf<std::int64_t>({x.dims()[axis], 1, 3});
    const Value part = body.anyLike(x.type(), withSize(x.dims(), axis, size));
    parts.insert(parts.begin() + body.context.below(std::ssize(parts) + 1), part);
    dims[axis] += size;
    range = range.either(part.range);
  }
  return body.emit(x.type(), dims, "concatenate", parts, range, "dimensions=" + listOf({axis}));
}

Value iota(Body& body, const Value& like, std::int64_t axis) {
  const auto size = static_cast<double>(like.dims()[axis]);
  const ElementType type = size <= 100 && like.type() != ElementType::Pred ? like.type() : ElementType::S32;
  return body.emit(type, like.dims(), "iota", {}, {size, 1}, absl::StrCat("iota_dimension=", axis));
}

Dims anyBoxIn(Body& body, const Value& x) {
  Dims sizes;
  for (const std::int64_t size : x.dims())
    sizes.push_back(body.context.chance(40) ? size : 1 + body.context.below(size));
  return sizes;
}

void addStartIndices(Body& body, const Value& x, DimSpan sizes, std::vector<Value>& operands) {
  for (int dim = 0; dim < x.shape.rank(); ++dim) {
    const std::int64_t room = x.dims()[dim] - sizes[dim];
    operands.push_back(room == 0 ? body.splat(ElementType::S32, {}, 0) : body.anyIndices({}, room));
  }
}

Value dynamicSlice(Body& body, const Value& x, DimSpan sizes) {
  std::vector<Value> operands = {x};
  addStartIndices(body, x, sizes, operands);
  return body.emit(x.type(), sizes, "dynamic-slice", operands, x.range, "dynamic_slice_sizes=" + listOf(sizes));
}

Value dynamicUpdateSlice(Body& body, const Value& x, const Value& update) {
  std::vector<Value> operands = {x, update};
  addStartIndices(body, x, update.dims(), operands);
  return body.emitAs(x.shape, "dynamic-update-slice", operands, x.range.either(update.range));
}

// The windows that a gather reads or a scatter writes: one for each index, which moves it along `axis`.
struct Windows {
  Windows(Body& body, const Value& x)
      : axis(body.context.below(x.shape.rank())), count(body.context.oneOf({1, 3, 6})), sizes(anyBoxIn(body, x)) {
    if (body.context.chance(65)) {
      sizes[axis] = 1;
      dropped = {axis};
    }
    dims = sizes;
    if (!dropped.empty()) dims.erase(dims.begin() + axis);
    const std::int64_t batchDim = body.context.below(std::ssize(dims) + 1);
    for (std::int64_t dim = 0; dim < std::ssize(dims); ++dim) windowDims.push_back(dim < batchDim ? dim : dim + 1);
    dims.insert(dims.begin() + batchDim, count);
    indices = body.anyIndices(body.context.chance(50) ? Dims{count} : Dims{count, 1}, x.dims()[axis] - sizes[axis]);
  }
  std::int64_t axis, count;
  Dims sizes, dropped, dims, windowDims;
  Value indices;
};

Value gather(Body& body, const Value& x) {
  const Windows w(body, x);
  return body.emit(x.type(), w.dims, "gather", {x, w.indices}, x.range,
                   absl::StrCat("offset_dims=", listOf(w.windowDims), ", collapsed_slice_dims=", listOf(w.dropped),
                                ", start_index_map={", w.axis, "}, index_vector_dim=1, slice_sizes=", listOf(w.sizes)));
}

// An operation whose order does not matter, and its identity.
struct Reducer {
  Reducer(Body& body, ElementType type, const Range& element, std::int64_t terms) : range(element) {
    const Range sum = element.summed(type, terms);
    std::string opcode = type == ElementType::Pred ? "or" : "add";
    Literal start(Shape::scalar(type));
    if (isFloat(type) && (!sum.suits(type) || body.context.chance(35))) {
      opcode = body.context.oneOf({"maximum", "minimum"});
      start.setReal(0, (opcode == "maximum" ? -1 : 1) * std::numeric_limits<double>::infinity());
    } else {
      range = sum;
    }
    identity = body.constant(start);
    attribute = "to_apply=" + body.context.binaryComputation(type, opcode + "(a, b)", type);
  }
  Range range;
  Value identity;
  std::string attribute;
};

Value scatter(Body& body, const Value& x) {
  const Windows w(body, x);
  const Value updates = body.anyLike(x.type(), w.dims);
  const Reducer reducer(body, x.type(), x.range.either(updates.range), w.count + 1);
  return body.emitAs(
      x.shape, "scatter", {x, w.indices, updates}, reducer.range,
      absl::StrCat("update_window_dims=", listOf(w.windowDims), ", inserted_window_dims=", listOf(w.dropped),
                   ", scatter_dims_to_operand_dims={", w.axis, "}, index_vector_dim=1, ", reducer.attribute));
}

// Half the time the result is spread back over the operand, as in a softmax.
void reduce(Body& body, const Value& x, std::int64_t axis) {
  Dims reduced;
  Dims kept;
  Dims dims;
  for (int dim = 0; dim < x.shape.rank(); ++dim) {
    (dim == axis || body.context.chance(25) ? reduced : kept).push_back(dim);
  }
  for (const std::int64_t dim : kept) dims.push_back(x.dims()[dim]);
  const Reducer reducer(body, x.type(), x.range, x.shape.elementCount() / product(dims));
  const Value result = body.emit(x.type(), dims, "reduce", {x, reducer.identity}, reducer.range,
                                 absl::StrCat("dimensions=", listOf(reduced), ", ", reducer.attribute));
  body.offer(result);
  if (!isFloat(x.type()) || body.context.chance(50)) return;
  const Value spread = body.emit(x.type(), x.dims(), "broadcast", {result}, result.range, "dimensions=" + listOf(kept));
  body.offer(apply(body, "subtract", {x, spread}, x.range.plus(spread.range).rounded(x.type())));
}

// The largest element along an axis and its first position.
void argmax(Body& body, const Value& x, std::int64_t axis) {
  constexpr ElementType kIndex = ElementType::S32;
  Body reducer(body.context, body.depth + 1);
  const Value a = reducer.parameter(Shape::scalar(x.type()));
  const Value i = reducer.parameter(Shape::scalar(kIndex));
  const Value b = reducer.parameter(a.shape);
  const Value j = reducer.parameter(i.shape);
  const auto compare = [&](const Value& left, const char* direction, const Value& right) {
    return reducer.emit(ElementType::Pred, {}, "compare", {left, right}, {}, absl::StrCat("direction=", direction));
  };
  const Value first =
      apply(reducer, "or", {compare(a, "GT", b), apply(reducer, "and", {compare(a, "EQ", b), compare(i, "LT", j)})});
  const std::string name = reducer.finish(reducer.tuple(
      {reducer.emitAs(a.shape, "select", {first, a, b}), reducer.emitAs(i.shape, "select", {first, i, j})}));

  Dims dims = x.dims();
  dims.erase(dims.begin() + axis);
  const Value both =
      body.emitAs(Shape::tuple({Shape::array(x.type(), dims), Shape::array(kIndex, dims)}), "reduce",
                  {x, body.emit(kIndex, x.dims(), "iota", {}, {}, absl::StrCat("iota_dimension=", axis)),
                   body.splat(x.type(), {}, -std::numeric_limits<double>::infinity()), body.splat(kIndex, {}, 1e6)},
                  {}, absl::StrCat("dimensions={", axis, "}, to_apply=", name));
  body.offer(body.element(both, 0, x.range));
  body.offer(body.element(both, 1));
}

// Every window holds an element, so that the identity of a maximum never shows.
Value reduceWindow(Body& body, const Value& x) {
  Dims sizes;
  Dims strides;
  Dims dims;
  std::vector<std::string> padding;
  for (const std::int64_t size : x.dims()) {
    sizes.push_back(1 + body.context.below(std::min<std::int64_t>(size, 3)));
    strides.push_back(1 + body.context.below(2));
    const std::int64_t low = body.context.below(sizes.back());
    const std::int64_t high = body.context.below(sizes.back());
    padding.push_back(absl::StrCat(low, "_", high));
    dims.push_back((low + size + high - sizes.back()) / strides.back() + 1);
  }
  const Reducer reducer(body, x.type(), x.range, product(sizes));
  return body.emit(x.type(), dims, "reduce-window", {x, reducer.identity}, reducer.range,
                   absl::StrCat("window={size=", absl::StrJoin(sizes, "x"), " stride=", absl::StrJoin(strides, "x"),
                                " pad=", absl::StrJoin(padding, "x"), "}, ", reducer.attribute));
}

Value dot(Body& body, const Value& x, std::int64_t axis) {
  const bool isBatched = axis > 0 && body.context.chance(40);
  const bool isTransposed = body.context.chance(40);
  const std::int64_t depth = x.dims()[axis];
  const std::int64_t width = body.context.oneOf({1, 3, 8, 9});
  Dims right = isTransposed ? Dims{width, depth} : Dims{depth, width};
  if (isBatched) right.insert(right.begin(), x.dims()[0]);
  const Value y = body.anyLike(x.type(), right);
  Dims dims = x.dims();
  dims.erase(dims.begin() + axis);
  dims.push_back(width);
  return body.emit(x.type(), dims, "dot", {x, y}, x.range.times(y.range).rounded(x.type()).summed(x.type(), depth),
                   absl::StrCat(isBatched ? "lhs_batch_dims={0}, rhs_batch_dims={0}, " : "", "lhs_contracting_dims={",
                                axis, "}, rhs_contracting_dims={", right.size() - (isTransposed ? 1 : 2), "}"));
}

Value sort(Body& body, const Value& x, std::int64_t axis) {
  const std::string less = body.context.binaryComputation(x.type(), "compare(a, b), direction=LT", ElementType::Pred);
  return body.emitAs(x.shape, "sort", {x}, x.range, absl::StrCat("dimensions={", axis, "}, to_apply=", less));
}

}  // namespace

void addElementwise(Body& body) {
  const Value x = body.any();
  const std::int64_t draw = body.context.below(100);
  if (draw < 14) {
    body.offer(conversion(body, x));
  } else if (draw < 28) {
    const Value choice = x.isExact() ? comparison(body, x) : body.anyLike(ElementType::Pred, x.dims());
    const Value y = body.anyLike(x.type(), x.dims());
    if (draw < 18) body.offer(choice);
    body.offer(body.emit(x.type(), x.dims(), "select", {choice, x, y}, x.range.either(y.range)));
  } else if (!isFloat(x.type())) {
    body.offer(integerOperation(body, x));
  } else {
    body.offer(draw < 55 ? floatUnary(body, x) : floatBinary(body, x, body.anyLike(x.type(), x.dims())));
  }
}

void addMovement(Body& body) {
  const Value x = body.any();
  const int rank = x.shape.rank();
  const std::int64_t axis = rank == 0 ? 0 : body.context.below(rank);
  switch (rank == 0 ? 0 : body.context.below(9)) {
    case 0:
      body.offer(rank < 4 ? broadcast(body, x) : reshape(body, x));
      break;
    case 1:
      body.offer(reshape(body, x));
      break;
    case 2:
      body.offer(body.emit(x.type(), x.dims(), "reverse", {x}, x.range, "dimensions=" + listOf({axis})));
      break;
    case 3:
      body.offer(slice(body, x));
      break;
    case 4:
      body.offer(pad(body, x));
      break;
    case 5:
      body.offer(concatenate(body, x, axis));
      break;
    case 6:
      body.offer(iota(body, x, axis));
      break;
    default:
      body.offer(transpose(body, x));
  }
}

void addIndexing(Body& body) {
  const Value x = body.any();
  if (x.shape.isScalar() || x.shape.rank() > 4) return;
  switch (body.context.below(4)) {
    case 0:
      body.offer(gather(body, x));
      break;
    case 1:
      body.offer(scatter(body, x));
      break;
    case 2:
      body.offer(dynamicSlice(body, x, anyBoxIn(body, x)));
      break;
    default:
      body.offer(dynamicUpdateSlice(body, x, body.anyLike(x.type(), anyBoxIn(body, x))));
  }
}

void addReduction(Body& body) {
  const Value x = body.any();
  if (x.shape.isScalar()) return;
  const std::int64_t axis = body.context.chance(40) ? x.shape.rank() - 1 : body.context.below(x.shape.rank());
  const std::int64_t draw = body.context.below(100);
  if (draw < 15) {
    body.offer(reduceWindow(body, x));
  } else if (draw < 20) {
    body.offer(sort(body, x, axis));
  } else if (draw < 45 && x.type() != ElementType::Pred) {
    body.offer(dot(body, x, axis));
  } else if (draw < 60 && isFloat(x.type()) && x.isExact()) {
    argmax(body, x, axis);
  } else {
    reduce(body, x, axis);
  }
}

void addUpdates(Body& body) {
  std::vector<Value> versions = {body.any()};
  if (versions[0].shape.isScalar()) return;
  const auto anyVersion = [&] { return versions[body.context.below(std::ssize(versions))]; };
  for (std::int64_t more = 2 + body.context.below(3); more > 0; --more) {
    const Value target = body.context.chance(70) ? versions.back() : anyVersion();
    const Dims box = anyBoxIn(body, target);
    const Value next = body.context.chance(25)
                           ? scatter(body, target)
                           : dynamicUpdateSlice(body, target,
                                                body.context.chance(60) ? dynamicSlice(body, anyVersion(), box)
                                                                        : body.anyLike(target.type(), box));
    body.offer(versions.emplace_back(next));
  }
}

}  // namespace fusescope::testing::generator
