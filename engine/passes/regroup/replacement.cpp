#include "engine/passes/regroup/replacement.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "engine/kernel/plain_folds.h"
#include "engine/kernel/schedule/digits.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {

Replacement::Replacement(Editor& edit, Instruction original)
    : edit_(edit), original_(std::move(original)), type_(original_.shape.type) {
  if (original_.attributes.has(Attr::ToApply))
    type_ = runningType(edit.module(), original_.attributes.computation(Attr::ToApply), 0);
}

Replacement::Fold Replacement::fold() {
  const Fold given{original_.operands[0], original_.operands[1], original_.attributes.computation(Attr::ToApply)};
  if (type_ == original_.shape.type) return given;
  Shape wide = edit_[given.input].shape;
  wide.type = type_;
  wide.layoutDetails.clear();
  const Literal init = Literal::scalar(type_, edit_[given.init].literal->real(0));
  return {edit_.add(original_.parent, makeInstruction(Opcode::Convert, wide, {given.input}), {original_.id}),
          edit_.add(original_.parent, makeConstant(init), {original_.id}),
          addReducer(edit_[edit_[given.reducer].root].opcode)};
}

InstrId Replacement::add(Opcode opcode, DimSpan dims, absl::Span<const InstrId> operands, Attributes attributes) {
  Instruction made = makeInstruction(opcode, Shape::array(type_, dims), operands);
  made.attributes = std::move(attributes);
  return edit_.add(original_.parent, std::move(made), {original_.id});
}

InstrId Replacement::reshape(InstrId id, DimSpan dims) {
  return dimsOf(id) == dims ? id : add(Opcode::Reshape, dims, {id});
}

InstrId Replacement::transpose(InstrId id, DimSpan order) {
  if (std::ranges::is_sorted(order)) return id;
  Dims dims;
  for (const std::int64_t d : order) dims.push_back(dimsOf(id)[d]);
  return add(Opcode::Transpose, dims, {id}, Attributes().setInts(Attr::Dimensions, order));
}

InstrId Replacement::reduce(InstrId id, DimSpan dimensions, InstrId init, CompId reducer) {
  Dims dims;
  for (const std::int64_t d : ir::otherDimensions(edit_[id].shape.rank(), dimensions)) dims.push_back(dimsOf(id)[d]);
  return add(Opcode::Reduce, dims, {id, init},
             Attributes().setInts(Attr::Dimensions, dimensions).setComputation(Attr::ToApply, reducer));
}

CompId Replacement::addReducer(Opcode opcode) {
  const Shape scalar = Shape::scalar(type_);
  const CompId reducer =
      edit_.addComputation(absl::StrCat(original_.name, opcode == Opcode::Add ? ".sum" : ".product"));
  const InstrId left = edit_.add(reducer, makeParameter(0, scalar), {});
  const InstrId right = edit_.add(reducer, makeParameter(1, scalar), {});
  edit_.setRoot(reducer, edit_.add(reducer, makeInstruction(opcode, scalar, {left, right}), {}));
  return reducer;
}

InstrId Replacement::sum(InstrId id, DimSpan dimensions) {
  const CompId adder = addReducer(Opcode::Add);
  const InstrId zero = edit_.add(original_.parent, makeConstant(Literal::scalar(type_, 0)), {original_.id});
  return reduce(id, dimensions, zero, adder);
}

void Replacement::finish(InstrId result) {
  if (type_ != original_.shape.type) {
    const Shape narrow = Shape::array(original_.shape.type, dimsOf(result));
    result = edit_.add(original_.parent, makeInstruction(Opcode::Convert, narrow, {result}), {original_.id});
  }
  if (edit_[result].shape != original_.shape)
    result = edit_.add(original_.parent, makeInstruction(Opcode::Reshape, original_.shape, {result}), {original_.id});
  replaceAndPrune(edit_, original_.id, result);
}

bool mayRegroup(const Editor& edit, const Instruction& fold) {
  if (fold.operands.size() != 2 || !isPlain(edit, fold)) return false;
  const Shape& input = edit[fold.operands[0]].shape;
  const Instruction& init = edit[fold.operands[1]];
  const Computation& reducer = edit[fold.attributes.computation(Attr::ToApply)];
  const Instruction& root = edit[reducer.root];
  if (input.type != fold.shape.type || root.shape.type != input.type || input.dynamicDims != 0 ||
      init.opcode != Opcode::Constant || init.literal == nullptr)
    return false;
  const std::complex<double> start = init.literal->complex(0);
  // Such as the sum of logarithms, whose terms start from minus infinity.
  if (!std::ranges::is_permutation(root.operands, reducer.parameters)) return std::isinf(start.real());
  switch (root.opcode) {
    case Opcode::Add:
      return start == 0.0;
    case Opcode::Multiply:
      return start == 1.0;
    case Opcode::Maximum:
    case Opcode::Minimum:
    case Opcode::And:
    case Opcode::Or:
      return true;
    default:
      return false;
  }
}

}  // namespace fusescope
