#include "engine/passes/expand/terms.h"

#include <algorithm>

#include "engine/kernel/rounding.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope::terms {
namespace {

Dims resized(Term x, int dimension, std::int64_t size) {
  Dims dims = x.dims();
  dims[x.axis(dimension)] = size;
  return dims;
}

Attributes withDimensions(DimSpan dimensions) { return Attributes().setInts(Attr::Dimensions, dimensions); }

Terms withStarts(Terms operands, int dimension, Term position) {
  const Term array = operands.front();
  for (int d = 0; d < array.rank(); ++d)
    operands.push_back(d == array.axis(dimension) ? position : scalar(array, position.type(), 0));
  return operands;
}

}  // namespace

Term Term::beside(Instruction instruction) const {
  return {origin, origin->edit.add(origin->edit[id].parent, std::move(instruction), {origin->id})};
}

Term apply(Opcode opcode, Shape shape, const Terms& operands, Attributes attributes) {
  Instruction made = makeInstruction(opcode, std::move(shape));
  for (const Term operand : operands) made.operands.push_back(operand.id);
  made.attributes = std::move(attributes);
  return operands.front().beside(std::move(made));
}

Term map(Opcode opcode, const Terms& operands) {
  return apply(opcode, Shape::array(operands.back().type(), operands.back().dims()), operands);
}

Term scalar(Term place, ElementType type, double value) {
  return place.beside(makeConstant(Literal::scalar(type, value)));
}

Term filled(Term place, ElementType type, DimSpan dims, double value) {
  return spread(scalar(place, type, value), dims);
}

Term iota(Term place, DimSpan dims, int dimension) {
  Instruction made = makeInstruction(Opcode::Iota, Shape::array(ElementType::S32, dims));
  made.attributes.setInteger(Attr::IotaDimension, dimension < 0 ? std::ssize(dims) + dimension : dimension);
  return place.beside(std::move(made));
}

Term compare(Term x, const char* direction, Term y) {
  return apply(Opcode::Compare, Shape::array(ElementType::Pred, x.dims()), {x, y},
               Attributes().setText(Attr::Direction, direction));
}

Term convert(Term x, ElementType type) {
  return x.type() == type ? x : apply(Opcode::Convert, Shape::array(type, x.dims()), {x});
}

Term absolute(Term x) { return apply(Opcode::Abs, Shape::array(componentType(x.type()), x.dims()), {x}); }

Term realPart(Term x) {
  return isComplex(x.type()) ? apply(Opcode::Real, Shape::array(componentType(x.type()), x.dims()), {x}) : x;
}

Term imaginaryPart(Term x) {
  return isComplex(x.type()) ? apply(Opcode::Imag, Shape::array(componentType(x.type()), x.dims()), {x}) : like(x, 0);
}

Term conjugate(Term x) {
  if (!isComplex(x.type())) return x;
  return apply(Opcode::Complex, Shape::array(x.type(), x.dims()), {realPart(x), -imaginaryPart(x)});
}

Term hasMinusSign(Term x) { return compare(x, "LT", 0) | compare(like(x, 1) / x, "LT", 0); }

Term reshape(Term x, DimSpan dims) {
  return x.dims() == dims ? x : apply(Opcode::Reshape, Shape::array(x.type(), dims), {x});
}

Term transpose(Term x, DimSpan order) {
  Dims dims;
  for (const std::int64_t d : order) dims.push_back(x.shape().dims[d]);
  return apply(Opcode::Transpose, Shape::array(x.type(), dims), {x}, withDimensions(order));
}

Term broadcast(Term x, DimSpan dims, DimSpan places) {
  return apply(Opcode::Broadcast, Shape::array(x.type(), dims), {x}, withDimensions(places));
}

Term spread(Term x, DimSpan dims) {
  if (x.dims() == dims) return x;
  Dims places;
  Dims sizes;
  for (int d = 0; d < x.rank(); ++d) {
    if (x.size(d) == 1) continue;
    places.push_back(d);
    sizes.push_back(x.size(d));
  }
  return broadcast(reshape(x, sizes), dims, places);
}

Term slice(Term x, int dimension, std::int64_t start, std::int64_t limit, std::int64_t stride) {
  const Dims dims = resized(x, dimension, ceilDiv(limit - start, stride));
  if (dims == x.dims()) return x;
  std::vector<SliceDim> ranges;
  for (const std::int64_t size : x.dims()) ranges.push_back({0, size});
  ranges[x.axis(dimension)] = {start, limit, stride};
  return apply(Opcode::Slice, Shape::array(x.type(), dims), {x}, Attributes().set(Attr::Slice, ranges));
}

Term reverse(Term x, int dimension) {
  return apply(Opcode::Reverse, Shape::array(x.type(), x.dims()), {x}, withDimensions({x.axis(dimension)}));
}

Term concatenate(const Terms& parts, int dimension) {
  const Term first = parts.front();
  if (parts.size() == 1) return first;
  std::int64_t size = 0;
  for (const Term part : parts) size += part.size(dimension);
  return apply(Opcode::Concatenate, Shape::array(first.type(), resized(first, dimension, size)), parts,
               withDimensions({first.axis(dimension)}));
}

Term sliceAt(Term x, int dimension, Term position) {
  const Dims dims = resized(x, dimension, 1);
  return apply(Opcode::DynamicSlice, Shape::array(x.type(), dims), withStarts({x}, dimension, position),
               Attributes().setInts(Attr::DynamicSliceSizes, dims));
}

Term updateAt(Term x, int dimension, Term position, Term update) {
  return apply(Opcode::DynamicUpdateSlice, x.shape(), withStarts({x, update}, dimension, position));
}

Term padded(Term x, int dimension, std::int64_t low, std::int64_t high) {
  if (low == 0 && high == 0) return x;
  std::vector<PadDim> padding(x.rank());
  padding[x.axis(dimension)] = {low, high};
  return apply(Opcode::Pad, Shape::array(x.type(), resized(x, dimension, low + x.size(dimension) + high)),
               {x, scalar(x, x.type(), 0)}, Attributes().set(Attr::Padding, padding));
}

Term rowsOf(Term x, Term numbers) {
  return apply(Opcode::Gather, Shape::array(x.type(), resized(x, 1, numbers.size(-1))),
               {x, reshape(numbers, {x.size(0), numbers.size(-1)})},
               Attributes()
                   .setInts(Attr::OffsetDims, {2})
                   .setInts(Attr::CollapsedSliceDims, {1})
                   .setInts(Attr::StartIndexMap, {1})
                   .setInts(Attr::OperandBatchingDims, {0})
                   .setInts(Attr::StartIndicesBatchingDims, {0})
                   .setInteger(Attr::IndexVectorDim, 2)
                   .setInts(Attr::SliceSizes, {1, 1, x.size(2)}));
}

CompId addCombiner(Term place, Opcode opcode, ElementType type) {
  Editor& edit = place.origin->edit;
  const CompId combiner = edit.addComputation(opcodeInfo(opcode).name);
  const Term first{place.origin, edit.add(combiner, makeParameter(0, Shape::scalar(type)), {place.origin->id})};
  const Term second = first.beside(makeParameter(1, Shape::scalar(type)));
  edit.setRoot(combiner, opcode == Opcode::Parameter ? second.id : map(opcode, {first, second}).id);
  return combiner;
}

Term fold(Opcode opcode, Term x, int dimension, double start) {
  Dims dims = x.dims();
  dims.erase(dims.begin() + x.axis(dimension));
  const Term folded =
      apply(Opcode::Reduce, Shape::array(x.type(), dims), {x, scalar(x, x.type(), start)},
            withDimensions({x.axis(dimension)}).setComputation(Attr::ToApply, addCombiner(x, opcode, x.type())));
  return reshape(folded, resized(x, dimension, 1));
}

Term tuple(const Terms& parts) {
  Shape shape;
  for (const Term part : parts) shape.elements.push_back(part.shape());
  return apply(Opcode::Tuple, std::move(shape), parts);
}

Term element(Term tuple, std::int64_t index) {
  if (tuple.instruction().opcode == Opcode::Tuple) return {tuple.origin, tuple.instruction().operands[index]};
  return tuple.beside(makeGetTupleElement(tuple.instruction(), index));
}

Terms elements(Term tuple) {
  Terms parts;
  while (parts.size() < tuple.shape().elements.size()) parts.push_back(element(tuple, std::ssize(parts)));
  return parts;
}

CompId addComputation(Term place, absl::string_view name, const Shape& parameter, absl::FunctionRef<Term(Term)> body) {
  Editor& edit = place.origin->edit;
  const CompId made = edit.addComputation(name);
  edit.setRoot(made, body({place.origin, edit.add(made, makeParameter(0, parameter), {place.origin->id})}).id);
  return made;
}

Terms loop(std::int64_t trips, Terms state, absl::FunctionRef<Terms(Term counter, Terms state)> body) {
  state.push_back(scalar(state.front(), ElementType::S32, 0));
  const Term first = tuple(state);
  const Shape& shape = first.shape();
  const std::string name = first.origin->edit[first.origin->id].name;
  const CompId test = addComputation(first, name + ".condition", shape, [&](Term now) {
    return compare(element(now, std::ssize(state) - 1), "LT", static_cast<double>(trips));
  });
  const CompId step = addComputation(first, name + ".body", shape, [&](Term now) {
    const Terms parts = elements(now);
    Terms next = body(parts.back(), {parts.begin(), parts.end() - 1});
    next.push_back(parts.back() + 1);
    return tuple(next);
  });
  state = elements(apply(Opcode::While, shape, {first},
                         Attributes().setComputation(Attr::Condition, test).setComputation(Attr::Body, step)));
  state.pop_back();
  return state;
}

Term inLayoutOf(Term x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (!shape.isTuple()) return apply(Opcode::Copy, shape, {x});
  Terms parts = elements(x);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = inLayoutOf(parts[i], shape.elements[i]);
  return tuple(parts);
}

void replaceOrigin(Term result) {
  const Origin& origin = *result.origin;
  replaceAndPrune(origin.edit, origin.id, inLayoutOf(result, Shape(origin.edit[origin.id].shape)).id);
}

}  // namespace fusescope::terms
