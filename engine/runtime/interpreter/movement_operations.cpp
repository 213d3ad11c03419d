#include <algorithm>
#include <limits>

#include "engine/runtime/interpreter/operations.h"

namespace fusescope::interpreter {
namespace {

void fillFrom(const Literal& operand, const View& view, Literal& result) {
  copyBox(result.shape().dims, operand, view, result, View::of(result.shape().dims));
}

void reshape(const Call& call, Literal& result) { std::ranges::copy(call.operand(0).bytes(), result.bytes().begin()); }

// Lays the operand out as its layout says, and reads those bytes under the result's layout.
void bitcast(const Call& call, Literal& result) {
  const auto majorToMinor = [](const Shape& shape) {
    return Dims(shape.minorToMajor.rbegin(), shape.minorToMajor.rend());
  };
  const Literal memory = transposed(call.operand(0), majorToMinor(call.module.operand(call.instruction, 0).shape));
  const Dims order = majorToMinor(result.shape());
  Literal physical(Shape::array(result.type(), pick(result.shape().dims, order)));
  std::ranges::copy(memory.bytes(), physical.bytes().begin());
  fillFrom(physical, {0, pick(View::of(physical.shape().dims).strides, inverse(order))}, result);
}

void broadcast(const Call& call, Literal& result) {
  const View whole = View::of(call.operandDims(0));
  const DimSpan dims = call.attributes().dimensions();
  View view{0, Dims(result.shape().rank(), 0)};
  for (std::size_t i = 0; i < dims.size(); ++i) view.strides[dims[i]] = whole.strides[i];
  fillFrom(call.operand(0), view, result);
}

void transpose(const Call& call, Literal& result) {
  fillFrom(call.operand(0), {0, pick(View::of(call.operandDims(0)).strides, call.attributes().dimensions())}, result);
}

void reverse(const Call& call, Literal& result) {
  View view = View::of(call.operandDims(0));
  for (const std::int64_t dim : call.attributes().dimensions()) {
    view.start += (call.operandDims(0)[dim] - 1) * view.strides[dim];
    view.strides[dim] = -view.strides[dim];
  }
  fillFrom(call.operand(0), view, result);
}

void slice(const Call& call, Literal& result) {
  View view = View::of(call.operandDims(0));
  for (std::size_t dim = 0; const SliceDim& range : call.attributes().slice()) {
    view.start += range.start * view.strides[dim];
    view.strides[dim++] *= range.stride;
  }
  fillFrom(call.operand(0), view, result);
}

void concatenate(const Call& call, Literal& result) {
  const std::int64_t axis = call.attributes().dimensions()[0];
  View target = View::of(result.shape().dims);
  for (const Literal* part : call.operands) {
    const Dims& dims = part->shape().dims;
    copyBox(dims, *part, View::of(dims), result, target);
    target.start += dims[axis] * target.strides[axis];
  }
}

void pad(const Call& call, Literal& result) {
  const Dims& dims = result.shape().dims;
  fillFrom(call.operand(1), {0, Dims(dims.size(), 0)}, result);
  const absl::Span<const PadDim> padding = call.attributes().padding();
  const Reader source(call.operand(0));
  const Writer target(result);
  forEachIndex(call.operandDims(0), [&](DimSpan index, std::int64_t from) {
    std::int64_t to = 0;
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      const std::int64_t place = padding[dim].low + index[dim] * (padding[dim].interior + 1);
      if (place < 0 || place >= dims[dim]) return;
      to = to * dims[dim] + place;
    }
    target.set(to, source[from]);
  });
}

std::int64_t indexAt(const Literal& indices, std::int64_t offset) {
  const std::int64_t value = indices.integer(offset);
  return value < 0 && isUnsigned(indices.type()) ? std::numeric_limits<std::int64_t>::max() : value;
}

// The box of `sizes` in an array of `dims` whose corner the operands from `first` on give, moved to lie inside.
View clampedBox(const Call& call, std::size_t first, DimSpan dims, DimSpan sizes) {
  View view = View::of(dims);
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    view.start +=
        std::clamp<std::int64_t>(indexAt(call.operand(first + dim), 0), 0, dims[dim] - sizes[dim]) * view.strides[dim];
  }
  return view;
}

void dynamicSlice(const Call& call, Literal& result) {
  fillFrom(call.operand(0), clampedBox(call, 1, call.operandDims(0), result.shape().dims), result);
}

void dynamicUpdateSlice(const Call& call, Literal& result) {
  const Dims& sizes = call.operandDims(1);
  copyBox(sizes, call.operand(1), View::of(sizes), result, clampedBox(call, 2, result.shape().dims, sizes));
}

// A gather reads and a scatter writes one window of the operand for each index vector. `windows` are the sizes of
// the gather's result or the scatter's updates.
class Windows {
 public:
  struct Keys {
    Attr windowDims, droppedDims, indexMap, operandBatching, indicesBatching;
  };

  Windows(const Attributes& attributes, const Keys& keys, DimSpan operand, DimSpan windows)
      : attributes_(attributes), keys_(keys), windows_(windows), extents_(operand.size(), 1) {
    const DimSpan windowDims = attributes.ints(keys.windowDims);
    const Dims kept = otherDims(static_cast<int>(operand.size()), attributes.ints(keys.droppedDims),
                                attributes.ints(keys.operandBatching));
    sizes = pick(windows, windowDims);
    inOperand.strides = pick(View::of(operand).strides, kept);
    inWindows.strides = pick(View::of(windows).strides, windowDims);
    for (std::size_t i = 0; i < kept.size(); ++i) extents_[kept[i]] = sizes[i];
  }

  // Moves `inWindows` to each window in turn, and gives the window's corner in the operand, as the indices have it.
  void forEach(const Literal& indices, absl::FunctionRef<void(Dims& corner)> visit) {
    const std::int64_t vectorDim = attributes_.integer(Attr::IndexVectorDim);
    const DimSpan indexMap = attributes_.ints(keys_.indexMap);
    const DimSpan operandBatching = attributes_.ints(keys_.operandBatching);
    const DimSpan indicesBatching = attributes_.ints(keys_.indicesBatching);
    const int rank = indices.shape().rank();
    const Dims indexStrides = View::of(indices.shape().dims).strides;
    const View vectors{0, pick(indexStrides, otherDims(rank, {vectorDim}))};
    const std::int64_t vectorStep = vectorDim < rank ? indexStrides[vectorDim] : 0;
    const Dims batchDims = otherDims(static_cast<int>(windows_.size()), attributes_.ints(keys_.windowDims));
    const View batches{0, pick(View::of(windows_).strides, batchDims)};
    Dims corner(extents_.size());
    forEachIndex(pick(windows_, batchDims), [&](DimSpan batch, std::int64_t /*number*/) {
      std::ranges::fill(corner, 0);
      for (std::int64_t i = 0; i < std::ssize(indexMap); ++i) {
        corner[indexMap[i]] = indexAt(indices, vectors.offsetOf(batch) + i * vectorStep);
      }
      for (std::size_t i = 0; i < operandBatching.size(); ++i) {
        corner[operandBatching[i]] = batch[indicesBatching[i] - (indicesBatching[i] > vectorDim ? 1 : 0)];
      }
      inWindows.start = batches.offsetOf(batch);
      visit(corner);
    });
  }

  // Of a window along a dimension of the operand.
  std::int64_t extent(std::size_t dim) const { return extents_[dim]; }

  Dims sizes;
  View inOperand, inWindows;

 private:
  const Attributes& attributes_;
  Keys keys_;
  DimSpan windows_;
  Dims extents_;
};

void gather(const Call& call, Literal& result) {
  const Dims& dims = call.operandDims(0);
  const View whole = View::of(dims);
  Windows windows(call.attributes(),
                  {Attr::OffsetDims, Attr::CollapsedSliceDims, Attr::StartIndexMap, Attr::OperandBatchingDims,
                   Attr::StartIndicesBatchingDims},
                  dims, result.shape().dims);
  windows.forEach(call.operand(1), [&](Dims& corner) {
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      corner[dim] = std::clamp<std::int64_t>(corner[dim], 0, dims[dim] - windows.extent(dim));
    }
    windows.inOperand.start = whole.offsetOf(corner);
    copyBox(windows.sizes, call.operand(0), windows.inOperand, result, windows.inWindows);
  });
}

// A window that does not lie wholly inside the operand is dropped.
void scatter(const Call& call, Literal& result) {
  const std::vector<Literal*> targets = result.leaves();
  const std::size_t count = targets.size();
  if (call.operand(count + 1).size() == 0) return;
  const Dims& dims = targets[0]->shape().dims;
  const View whole = View::of(dims);
  ScalarFunction combine = call.function(Attr::ToApply);
  Windows windows(call.attributes(),
                  {Attr::UpdateWindowDims, Attr::InsertedWindowDims, Attr::ScatterDimsToOperandDims,
                   Attr::InputBatchingDims, Attr::ScatterIndicesBatchingDims},
                  dims, call.operandDims(count + 1));
  const auto update = [&](DimSpan index, std::int64_t /*number*/) {
    const std::int64_t to = windows.inOperand.offsetOf(index);
    for (std::size_t i = 0; i < count; ++i) {
      combine.argument(i) = Reader(*targets[i])[to];
      combine.argument(count + i) = Reader(call.operand(count + 1 + i))[windows.inWindows.offsetOf(index)];
    }
    combine.call();
    for (std::size_t i = 0; i < count; ++i) Writer(*targets[i]).set(to, combine.result(i));
  };
  windows.forEach(call.operand(count), [&](const Dims& corner) {
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      if (corner[dim] < 0 || corner[dim] > dims[dim] - windows.extent(dim)) return;
    }
    windows.inOperand.start = whole.offsetOf(corner);
    forEachIndex(windows.sizes, update);
  });
}

}  // namespace

Operation movementOperation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Reshape:
      return reshape;
    case Opcode::Bitcast:
      return bitcast;
    case Opcode::Broadcast:
      return broadcast;
    case Opcode::Transpose:
      return transpose;
    case Opcode::Reverse:
      return reverse;
    case Opcode::Slice:
      return slice;
    case Opcode::Concatenate:
      return concatenate;
    case Opcode::Pad:
      return pad;
    case Opcode::DynamicSlice:
      return dynamicSlice;
    case Opcode::DynamicUpdateSlice:
      return dynamicUpdateSlice;
    case Opcode::Gather:
      return gather;
    case Opcode::Scatter:
      return scatter;
    default:
      return nullptr;
  }
}

}  // namespace fusescope::interpreter
