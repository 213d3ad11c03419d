#include <algorithm>
#include <optional>

#include "engine/passes/simplify/algebra_rules.h"

namespace fusescope {
namespace {

// Element i of the result is outer[inner[i]].
Dims compose(DimSpan outer, DimSpan inner) {
  Dims composed;
  for (const std::int64_t i : inner) composed.push_back(outer[i]);
  return composed;
}

// Where a reshape puts each of `dims`, if it neither splits nor merges any of them.
std::optional<Dims> dimsAfterReshape(const Shape& from, const Shape& to, DimSpan dims) {
  if (from.elementCount() == 0) return std::nullopt;
  Dims places;
  std::int64_t place = 0;
  for (const std::int64_t dim : dims) {
    const std::int64_t outer = product(DimSpan(from.dims).first(dim));
    while (place < to.rank() && (to.dims[place] != from.dims[dim] || product(DimSpan(to.dims).first(place)) != outer))
      ++place;
    if (place == to.rank()) return std::nullopt;
    places.push_back(place++);
  }
  return places;
}

Dims allDims(const Shape& shape) {
  Dims dims = rowMajorOrder(shape.rank());
  std::ranges::reverse(dims);
  return dims;
}

bool becomesIota(Rewrite& r, std::int64_t dimension) {
  return r.becomes(Opcode::Iota, {}, Attributes().setInteger(Attr::IotaDimension, dimension));
}

bool simplifyBroadcast(Rewrite& r) {
  const DimSpan dims = r.it().attributes.dimensions();
  const Instruction& operand = r.operand(0);
  // Other rules know a broadcast scalar when they see one, so that form stays.
  const bool spreadsScalar = dims.empty() && r.it().shape.rank() > 0;
  if (!spreadsScalar && std::ranges::is_sorted(dims) && operand.shape.elementCount() == r.it().shape.elementCount()) {
    return r.becomes(Opcode::Reshape, {operand.id});
  }
  if (const Instruction* inner = r.operandAs(0, Opcode::Broadcast)) {
    return r.becomesBroadcast(inner->operands[0], compose(dims, inner->attributes.dimensions()));
  }
  if (const Instruction* iota = r.operandAs(0, Opcode::Iota)) {
    const std::int64_t dim = iota->attributes.integer(Attr::IotaDimension);
    return operand.shape.dims[dim] == r.it().shape.dims[dims[dim]] && becomesIota(r, dims[dim]);
  }
  if (const Instruction* reshape = r.operandAs(0, Opcode::Reshape)) {
    const Shape& source = r[reshape->operands[0]].shape;
    if (const std::optional<Dims> places = dimsAfterReshape(source, reshape->shape, allDims(source))) {
      return r.becomesBroadcast(reshape->operands[0], compose(dims, *places));
    }
  }
  return false;
}

bool simplifyReshape(Rewrite& r) {
  const Shape& from = r.operand(0).shape;
  if (from.dims == r.it().shape.dims && r.becomes(r.it().operands[0])) return true;
  if (const Instruction* inner = r.operandAs(0, Opcode::Reshape)) return r.becomes(Opcode::Reshape, inner->operands);
  if (const Instruction* broadcast = r.operandAs(0, Opcode::Broadcast)) {
    const DimSpan dims = broadcast->attributes.dimensions();
    const std::optional<Dims> places =
        std::ranges::is_sorted(dims) ? dimsAfterReshape(from, r.it().shape, dims) : std::nullopt;
    return places && r.becomesBroadcast(broadcast->operands[0], *places);
  }
  if (const Instruction* iota = r.operandAs(0, Opcode::Iota)) {
    const std::optional<Dims> places =
        dimsAfterReshape(from, r.it().shape, {iota->attributes.integer(Attr::IotaDimension)});
    return places && becomesIota(r, places->front());
  }
  return false;
}

bool simplifyTranspose(Rewrite& r) {
  const DimSpan order = r.it().attributes.dimensions();
  const Shape& from = r.operand(0).shape;
  Dims moved;
  std::ranges::copy_if(order, std::back_inserter(moved), [&](std::int64_t dim) { return from.dims[dim] != 1; });
  if (std::ranges::is_sorted(moved)) return r.becomes(Opcode::Reshape, r.it().operands);
  if (const Instruction* inner = r.operandAs(0, Opcode::Transpose)) {
    return r.becomes(Opcode::Transpose, inner->operands,
                     Attributes().setInts(Attr::Dimensions, compose(inner->attributes.dimensions(), order)));
  }
  if (const Instruction* broadcast = r.operandAs(0, Opcode::Broadcast)) {
    Dims places;
    for (const std::int64_t dim : broadcast->attributes.dimensions())
      places.push_back(std::ranges::find(order, dim) - order.begin());
    return std::ranges::is_sorted(places) && r.becomesBroadcast(broadcast->operands[0], places);
  }
  return false;
}

bool becomesSlice(Rewrite& r, InstrId operand, std::vector<SliceDim> slice) {
  return r.becomes(Opcode::Slice, {operand}, Attributes().set(Attr::Slice, std::move(slice)));
}

bool sliceOnePart(Rewrite& r, const Instruction& concatenate, std::vector<SliceDim> slice) {
  const std::int64_t dim = concatenate.attributes.dimensions()[0];
  for (const InstrId part : concatenate.operands) {
    const std::int64_t size = r[part].shape.dims[dim];
    if (slice[dim].start < size) return slice[dim].limit <= size && becomesSlice(r, part, std::move(slice));
    slice[dim].start -= size;
    slice[dim].limit -= size;
  }
  return false;
}

bool simplifySlice(Rewrite& r) {
  const Shape& shape = r.it().shape;
  if (r.operand(0).shape.dims == shape.dims) return r.becomes(r.it().operands[0]);
  if (shape.elementCount() == 0) return false;
  std::vector<SliceDim> slice(r.it().attributes.slice().begin(), r.it().attributes.slice().end());
  if (const Instruction* inner = r.operandAs(0, Opcode::Slice)) {
    for (int dim = 0; dim < shape.rank(); ++dim) {
      const SliceDim& first = inner->attributes.slice()[dim];
      const std::int64_t start = first.start + slice[dim].start * first.stride;
      const std::int64_t stride = shape.dims[dim] == 1 ? 1 : first.stride * slice[dim].stride;
      slice[dim] = {start, start + (shape.dims[dim] - 1) * stride + 1, stride};
    }
    return becomesSlice(r, inner->operands[0], std::move(slice));
  }
  if (const Instruction* broadcast = r.operandAs(0, Opcode::Broadcast)) {
    const DimSpan dims = broadcast->attributes.dimensions();
    const auto isWhole = [&](std::int64_t dim) { return shape.dims[dim] == broadcast->shape.dims[dim]; };
    return std::ranges::all_of(dims, isWhole) && r.becomesBroadcast(broadcast->operands[0], dims);
  }
  const Instruction* concatenate = r.operandAs(0, Opcode::Concatenate);
  return concatenate != nullptr && sliceOnePart(r, *concatenate, std::move(slice));
}

bool simplifyDynamicSlice(Rewrite& r) {
  const Shape& from = r.operand(0).shape;
  std::vector<SliceDim> slice;
  for (int dim = 0; dim < from.rank(); ++dim) {
    const std::int64_t size = r.it().shape.dims[dim];
    const std::int64_t lastStart = from.dims[dim] - size;
    const Literal* index = r.uniformOperand(dim + 1);
    if (index == nullptr && lastStart > 0) return false;
    const auto start =
        static_cast<std::int64_t>(index == nullptr ? 0 : std::clamp<double>(index->real(0), 0, lastStart));
    slice.push_back({start, start + size});
  }
  return from.rank() == 0 ? r.becomes(r.it().operands[0]) : becomesSlice(r, r.it().operands[0], std::move(slice));
}

bool simplifyConcatenate(Rewrite& r) {
  const std::int64_t dim = r.it().attributes.dimensions()[0];
  Operands parts;
  std::ranges::copy_if(r.it().operands, std::back_inserter(parts),
                       [&](InstrId part) { return r[part].shape.dims[dim] > 0; });
  if (parts.size() == 1 && r.becomes(parts[0])) return true;
  return !parts.empty() && parts.size() < r.it().operands.size() &&
         r.becomes(Opcode::Concatenate, parts, r.it().attributes);
}

// A broadcast takes no memory, and fuses into its users.
bool simplifyConstant(Rewrite& r) {
  const Literal* literal = r.it().literal.get();
  if (literal == nullptr || literal->size() <= 1 || !literal->isSplat()) return false;
  Literal scalar(Shape::scalar(literal->type()));
  std::ranges::copy(literal->bytes().first(scalar.bytes().size()), scalar.bytes().begin());
  return r.becomesBroadcast(r.add(makeConstant(std::move(scalar))), {});
}

}  // namespace

bool simplifyMovement(Rewrite& rewrite) {
  const Instruction& it = rewrite.it();
  const auto hasSizeOne = [&](std::int64_t dim) { return it.shape.dims[dim] == 1; };
  switch (it.opcode) {
    case Opcode::Constant:
      return simplifyConstant(rewrite);
    case Opcode::Broadcast:
      return simplifyBroadcast(rewrite);
    case Opcode::Reshape:
      return simplifyReshape(rewrite);
    case Opcode::Transpose:
      return simplifyTranspose(rewrite);
    case Opcode::Slice:
      return simplifySlice(rewrite);
    case Opcode::DynamicSlice:
      return simplifyDynamicSlice(rewrite);
    case Opcode::DynamicUpdateSlice:
      return rewrite.becomes(it.operands[1]);
    case Opcode::Concatenate:
      return simplifyConcatenate(rewrite);
    case Opcode::Pad:
      return std::ranges::count(it.attributes.padding(), PadDim()) == it.shape.rank() &&
             rewrite.becomes(it.operands[0]);
    case Opcode::Reverse:
      return std::ranges::all_of(it.attributes.dimensions(), hasSizeOne) && rewrite.becomes(it.operands[0]);
    case Opcode::Copy:
    case Opcode::Bitcast:
    case Opcode::BitcastConvert:
      return rewrite.becomes(it.operands[0]);
    default:
      return false;
  }
}

}  // namespace fusescope
