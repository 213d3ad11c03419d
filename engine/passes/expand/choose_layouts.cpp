// A layout follows from an array's dimensions alone, so the arrays that meet in a kernel or in a loop's state agree.
#include <algorithm>
#include <optional>

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "engine/hlo/graph.h"
#include "engine/kernel/schedule/digits.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/expand/terms.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace {

constexpr std::int64_t kShortestFullRow = 16;
constexpr std::int64_t kFewestElementsToLayOut = 512;
// Of the elements in the short dimensions at an array's end. From the first on, they fill enough of a vector to be
// worth keeping together where they move as one.
constexpr std::int64_t kUsefulTail = 8;
constexpr std::int64_t kLongestTail = 64;

Dims withoutOnes(const Shape& shape) {
  Dims dims;
  std::ranges::copy_if(shape.dims, std::back_inserter(dims), [](std::int64_t size) { return size != 1; });
  return dims;
}

bool hasOnlyOrder(const Shape& shape) {
  return shape.layoutDetails.empty() && shape.dynamicDims == 0 && std::ranges::all_of(shape.elements, hasOnlyOrder);
}

// Whether it gives the same values in any layout, from operands in any layout.
bool takesAnyLayout(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  return !instruction.isOpaque() && !hasTrait(opcode, kNoWork) && !hasTrait(opcode, kSideEffect) &&
         opcode != Opcode::CopyStart && opcode != Opcode::CopyDone &&
         (hasTrait(opcode, kElementwise) || hasTrait(opcode, kCheap) || opcode == Opcode::Gather ||
          ir::hasOwnLoops(opcode));
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Editor& edit) : edit_(edit) {}

  // False if the module says more of its layouts than their order, or has control flow that we do not understand.
  bool survey(CompId computation) {
    for (const InstrId id : edit_[computation].instructions) {
      const Instruction& it = edit_[id];
      if (!hasOnlyOrder(it.shape) || (hasTrait(it.opcode, kControlFlow) && it.isOpaque())) return false;
      if (it.opcode == Opcode::Convolution) putFeaturesLast(it);
      if (it.opcode == Opcode::DynamicSlice) noteSliced(edit_[it.operands[0]].shape, it.shape);
      if (it.opcode == Opcode::DynamicUpdateSlice) noteSliced(it.shape, edit_[it.operands[1]].shape);
      const bool regroups =
          it.opcode == Opcode::Reshape && withoutOnes(it.shape) != withoutOnes(edit_[it.operands[0]].shape);
      if (!regroups && it.opcode != Opcode::Gather && it.opcode != Opcode::Scatter) continue;
      movedAsOne_.insert(withoutOnes(it.shape));
      for (const InstrId operand : it.operands) movedAsOne_.insert(withoutOnes(edit_[operand].shape));
    }
    return true;
  }

  void layOut(CompId computation) {
    const Shape result = edit_.module().rootOf(computation).shape;
    for (const InstrId id : edit_.instructions(computation)) {
      conformOperands(id);
      Shape shape = shapeFor(edit_[id]);
      if (shape == edit_[id].shape) continue;
      formerShapes_[id] = edit_[id].shape;
      edit_.update(id, [&](Instruction& changed) { changed.shape = std::move(shape); });
    }
    const InstrId root = edit_[computation].root;
    edit_.setRoot(computation, conformed(root, computation == edit_.module().entry ? result : preferred(result)));
  }

 private:
  // Unless it is the gradient of weights, whose window is a whole image and whose features are a batch.
  static bool slides(const Instruction& convolution) {
    std::int64_t taps = 1;
    std::int64_t places = 1;
    for (const WindowDim& along : convolution.attributes.window()) taps *= along.size;
    for (const std::int64_t d : convolution.attributes.dimLabels().outputSpatial) places *= convolution.shape.dims[d];
    return taps <= places;
  }

  // A convolution's vectors run along the features.
  void putFeaturesLast(const Instruction& convolution) {
    if (!slides(convolution)) return;
    const DimLabels& labels = convolution.attributes.dimLabels();
    const auto note = [&](const Shape& shape, std::int64_t features) {
      if (shape.dims[features] >= kUsefulTail) innermost_.try_emplace(shape.dims, features);
    };
    note(edit_[convolution.operands[0]].shape, labels.inputFeature);
    note(edit_[convolution.operands[1]].shape, labels.kernelOutputFeature);
    note(convolution.shape, labels.outputFeature);
  }

  // A loop that takes an array slice by slice wants each slice in one place.
  void noteSliced(const Shape& array, const Shape& slice) {
    const Shape usual = preferred(array);
    if (!usual.isScalar() && slice.dims[usual.minorToMajor.front()] == 1 && !usual.isRowMajor())
      innermost_.try_emplace(array.dims, array.rank() - 1);
  }

  Shape preferred(const Shape& given) const {
    Shape shape = given;
    for (Shape& element : shape.elements) element = preferred(element);
    if (!shape.isArray()) return shape;
    shape.minorToMajor = rowMajorOrder(shape.rank());
    if (const auto found = innermost_.find(shape.dims); found != innermost_.end() && !isComplex(shape.type)) {
      auto* chosen = std::ranges::find(shape.minorToMajor, found->second);
      std::rotate(shape.minorToMajor.begin(), chosen, chosen + 1);
      return shape;
    }
    std::int64_t tail = 1;
    auto* row = shape.minorToMajor.begin();
    for (; row != shape.minorToMajor.end() && shape.dims[*row] < kShortestFullRow; ++row) tail *= shape.dims[*row];
    if (row == shape.minorToMajor.end() || tail < 2 || tail > kLongestTail || shape.dims[*row] < 2 * tail ||
        shape.elementCount() < kFewestElementsToLayOut || isComplex(shape.type) ||
        (tail >= kUsefulTail && movedAsOne_.contains(withoutOnes(shape))))
      return shape;
    // The dimensions before the row stay outside, since loops and batches slice along them.
    std::rotate(shape.minorToMajor.begin(), row, row + 1);
    return shape;
  }

  // As in 0.1 * x.T @ y. A dot packs its operands from any layout, so what only dots read need not move on the way.
  std::optional<Shape> layoutOfScaledTranspose(const Instruction& it) const {
    const auto is = [&](Opcode opcode) { return [this, opcode](InstrId id) { return edit_[id].opcode == opcode; }; };
    const auto* source = std::ranges::find_if(it.operands, is(Opcode::Transpose));
    if (!hasTrait(it.opcode, kElementwise) || !takesAnyLayout(it) || source == it.operands.end() ||
        std::ranges::count_if(it.operands, is(Opcode::Broadcast)) + 1 != std::ssize(it.operands) ||
        edit_[*source].shape.dims != it.shape.dims || !std::ranges::all_of(edit_.users(it.id), is(Opcode::Dot)))
      return std::nullopt;
    Shape shape = it.shape;
    shape.minorToMajor = edit_[*source].shape.minorToMajor;
    return shape;
  }

  Shape shapeFor(const Instruction& it) const {
    const auto ofOperand = [&](std::size_t slot) -> const Shape& { return edit_[it.operands[slot]].shape; };
    if (it.isOpaque()) return it.shape;
    if (const std::optional<Shape> unmoved = layoutOfScaledTranspose(it)) return *unmoved;
    switch (it.opcode) {
      case Opcode::Parameter:
        return it.parent == edit_.module().entry ? it.shape : preferred(it.shape);
      case Opcode::GetTupleElement:
        return ofOperand(0).elements[it.attributes.integer(Attr::Index)];
      case Opcode::Tuple: {
        Shape shape;
        for (const InstrId operand : it.operands) shape.elements.push_back(edit_[operand].shape);
        return shape;
      }
      case Opcode::Scatter:
        // Each window of a fresh array then lies in one cache line.
        if (it.shape.isArray() && edit_[it.operands[0]].opcode == Opcode::Broadcast)
          return Shape::array(it.shape.type, it.shape.dims);
        [[fallthrough]];
      case Opcode::DynamicUpdateSlice:
        return compatible(it.shape, ofOperand(0)) && edit_[it.operands[0]].opcode == Opcode::Parameter
                   ? ofOperand(0)
                   : preferred(it.shape);
      case Opcode::Transpose:
        // JAX gives it the layout in which it moves nothing.
        if (!formerShapes_.contains(it.operands[0]) && preferred(it.shape).isRowMajor()) return it.shape;
        [[fallthrough]];
      default:
        return hasTrait(it.opcode, kControlFlow) || takesAnyLayout(it) ? preferred(it.shape) : it.shape;
    }
  }

  InstrId conformed(InstrId id, const Shape& shape) {
    const terms::Origin origin{edit_, id};
    return terms::inLayoutOf({&origin, id}, shape).id;
  }

  // A kernel sees through a copy, but may hold a transpose.
  void transposeOperand(InstrId user, int slot, const Shape& wanted) {
    const terms::Origin origin{edit_, user};
    const terms::Term operand{&origin, edit_[user].operands[slot]};
    if (memoryOrder(wanted) == memoryOrder(operand.shape())) return;
    const Attributes same = Attributes().setInts(Attr::Dimensions, ir::otherDimensions(wanted.rank(), {}));
    edit_.setOperand(user, slot, terms::apply(Opcode::Transpose, wanted, {operand}, same).id);
  }

  void putFeaturesOfOperandsLast(InstrId convolution) {
    for (const int slot : {0, 1}) {
      const Shape wanted = preferred(edit_[edit_[convolution].operands[slot]].shape);
      if (innermost_.contains(wanted.dims)) transposeOperand(convolution, slot, wanted);
    }
  }

  // As in the gradient of weights. Rows whose terms lie apart would be packed again for each tile of a wide result.
  void putTermsOfRowsLast(const Instruction& dot) {
    constexpr std::int64_t kFewestColumns = 512;
    constexpr std::int64_t kFewestRowsAndTerms = 128;
    Shape wanted = edit_[dot.operands[0]].shape;
    const DimSpan batch = dot.attributes.ints(Attr::LhsBatchDims);
    const DimSpan summed = dot.attributes.ints(Attr::LhsContractingDims);
    const Dims free = ir::otherDimensions(wanted.rank(), batch, summed);
    const auto sizeOf = [&](DimSpan some) { return product(wanted.dims, some); };
    if (std::min(sizeOf(free), sizeOf(summed)) < kFewestRowsAndTerms || bitWidth(wanted.type) < 32 ||
        !isFloat(wanted.type) || dot.shape.elementCount() < kFewestColumns * sizeOf(free) * sizeOf(batch) ||
        absl::c_linear_search(summed, memoryOrder(wanted).front()))
      return;
    wanted.minorToMajor.clear();
    for (const DimSpan part : {summed, DimSpan(free), batch})
      wanted.minorToMajor.insert(wanted.minorToMajor.end(), part.rbegin(), part.rend());
    transposeOperand(dot.id, 0, wanted);
  }

  void conformOperands(InstrId id) {
    const Instruction& it = edit_[id];
    const bool passesOn = (it.opcode == Opcode::Tuple || it.opcode == Opcode::GetTupleElement) && !it.isOpaque();
    if (it.opcode == Opcode::Convolution && !it.isOpaque()) return putFeaturesOfOperandsLast(id);
    if (it.opcode == Opcode::Dot && !it.isOpaque()) return putTermsOfRowsLast(it);
    if (passesOn || takesAnyLayout(it)) return;
    const bool calls = hasTrait(it.opcode, kControlFlow);
    const Operands operands = it.operands;
    for (std::size_t slot = 0; slot < operands.size(); ++slot) {
      const auto former = formerShapes_.find(operands[slot]);
      if (!calls && former == formerShapes_.end()) continue;
      const InstrId fitted = conformed(operands[slot], calls ? preferred(edit_[operands[slot]].shape) : former->second);
      if (fitted != operands[slot]) edit_.setOperand(id, slot, fitted);
    }
  }

  Editor& edit_;
  absl::flat_hash_set<Dims> movedAsOne_;
  absl::flat_hash_map<Dims, std::int64_t> innermost_;  // Where an instruction has a say in it.
  absl::flat_hash_map<InstrId, Shape> formerShapes_;
};

}  // namespace

absl::Status chooseLayouts(Editor& edit) {
  const std::vector<CompId> computations = sequentialComputations(edit.settled());
  LayoutChooser chooser(edit);
  if (!std::ranges::all_of(computations, [&](CompId id) { return chooser.survey(id); })) return absl::OkStatus();
  for (const CompId computation : computations) chooser.layOut(computation);
  return absl::OkStatus();
}

}  // namespace fusescope
