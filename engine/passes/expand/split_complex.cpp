#include <algorithm>

#include "engine/base/limits.h"
#include "engine/hlo/graph.h"
#include "engine/kernel/fused_graph.h"
#include "engine/passes/expand/complex_terms.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace terms {
namespace {

bool holdsComplex(const Shape& shape) {
  return isComplex(shape.type) || std::ranges::any_of(shape.elements, holdsComplex);
}

Shape shapeOfPart(const Shape& whole) { return Shape::array(componentType(whole.type), whole.dims); }

Complex partsOf(Term x) {
  const Instruction& instruction = x.instruction();
  if (instruction.opcode == Opcode::Complex && !instruction.isOpaque())
    return {{x.origin, instruction.operands[0]}, {x.origin, instruction.operands[1]}};
  return {realPart(x), imaginaryPart(x)};
}

// The arrays of a value in order, with two for each complex one. Later passes look only at a loop's state that is flat.
void takeApart(Term x, Terms& arrays) {
  if (x.shape().isTuple()) {
    for (const Term part : elements(x)) takeApart(part, arrays);
  } else if (isComplex(x.type())) {
    const Complex parts = partsOf(x);
    arrays.insert(arrays.end(), {parts.re, parts.im});
  } else {
    arrays.push_back(x);
  }
}

Term takenApart(Term x) {
  Terms arrays;
  takeApart(x, arrays);
  return tuple(arrays);
}

// Takes its arrays from `next` on.
Term putTogether(Term arrays, const Shape& shape, std::int64_t& next) {
  if (!shape.isTuple() && !isComplex(shape.type)) return element(arrays, next++);
  Terms parts;
  if (shape.isArray()) parts = {element(arrays, next), element(arrays, next + 1)};
  next += std::ssize(parts);
  for (const Shape& part : shape.elements) parts.push_back(putTogether(arrays, part, next));
  if (parts.empty()) return arrays.beside(makeInstruction(Opcode::Tuple, shape));
  return shape.isArray() ? apply(Opcode::Complex, shape, parts) : tuple(parts);
}

Term putTogether(Term arrays, const Shape& shape) {
  std::int64_t next = 0;
  return putTogether(arrays, shape, next);
}

// The new loop calls the old one's computations, so those calls are still to be inlined.
void splitState(const Origin& origin) {
  const Instruction old = origin.edit[origin.id];
  const Term first = takenApart({&origin, old.operands[0]});
  Attributes attributes;
  for (const Attr role : {Attr::Condition, Attr::Body}) {
    const CompId callee = old.attributes.computation(role);
    const Shape given = origin.edit[origin.edit[callee].parameters[0]].shape;
    const auto call = [&](Term state) {
      const Term result = apply(Opcode::Call, origin.edit.module().rootOf(callee).shape, {putTogether(state, given)},
                                Attributes().setComputation(Attr::ToApply, callee));
      return role == Attr::Body ? takenApart(result) : result;
    };
    attributes.setComputation(role, addComputation(first, origin.edit[callee].name + ".split", first.shape(), call));
  }
  replaceOrigin(putTogether(apply(Opcode::While, first.shape(), {first}, attributes), old.shape));
}

class ComplexSplitter {
 public:
  explicit ComplexSplitter(const Origin& origin) : origin_(origin), it_(origin.edit[origin.id]) {}

  void split() {
    if (isComplex(it_.shape.type)) {
      if (const std::optional<Complex> parts = complexResult())
        replaceOrigin(apply(Opcode::Complex, it_.shape, {parts->re, parts->im}));
    } else if (const std::optional<Term> result = realResult()) {
      replaceOrigin(convert(*result, it_.shape.type));
    }
  }

 private:
  Term operand(std::size_t slot) const { return {&origin_, it_.operands[slot]}; }
  Complex parts(std::size_t slot) const { return partsOf(operand(slot)); }
  Term same(const Terms& operands) const { return apply(it_.opcode, shapeOfPart(it_.shape), operands, it_.attributes); }

  std::optional<Term> realResult() const {
    const absl::string_view direction = it_.attributes.text(Attr::Direction);
    switch (it_.opcode) {
      case Opcode::Real:
      case Opcode::Imag:
        if (operand(0).instruction().opcode != Opcode::Complex) return std::nullopt;
        [[fallthrough]];
      case Opcode::Convert:
        return it_.opcode == Opcode::Imag ? parts(0).im : parts(0).re;
      case Opcode::Abs:
        return magnitude(parts(0));
      case Opcode::Fft:
        return fourierTransform(parts(0), it_.attributes).re;
      case Opcode::Compare: {
        const Complex x = parts(0);
        const Complex y = parts(1);
        const std::string word(direction);
        return select(compare(x.re, "EQ", y.re), compare(x.im, word.c_str(), y.im), compare(x.re, word.c_str(), y.re));
      }
      default:
        return std::nullopt;
    }
  }

  // For an instruction that is linear in its complex operands.
  Complex partByPart() const {
    Terms re;
    Terms im;
    for (std::size_t slot = 0; slot < it_.operands.size(); ++slot) {
      const Complex each = isComplex(operand(slot).type()) ? parts(slot) : Complex{operand(slot), operand(slot)};
      re.push_back(each.re);
      im.push_back(each.im);
    }
    return {same(re), same(im)};
  }

  // Parameter if the combiner gives its second number. Nothing unless it is that, a sum or a product.
  std::optional<Opcode> combination() const {
    const Computation& combiner = origin_.edit[it_.attributes.computation(Attr::ToApply)];
    const Instruction& root = origin_.edit[combiner.root];
    const bool commutes = (root.opcode == Opcode::Add || root.opcode == Opcode::Multiply) &&
                          std::ranges::is_permutation(root.operands, combiner.parameters);
    if (combiner.parameters.size() != 2 || (!commutes && root.id != combiner.parameters[1])) return std::nullopt;
    return root.opcode;
  }

  // A product mixes the parts, so both go through one instruction.
  Complex foldedTogether() {
    Editor& edit = origin_.edit;
    const CompId combiner = edit.addComputation("multiply");
    Terms given;
    for (int i = 0; i < 4; ++i) {
      given.push_back(
          {&origin_, edit.add(combiner, makeParameter(i, Shape::scalar(componentType(it_.shape.type))), {origin_.id})});
    }
    const Complex product = Complex{given[0], given[1]} * Complex{given[2], given[3]};
    edit.setRoot(combiner, tuple({product.re, product.im}).id);
    Terms operands;
    for (std::size_t slot = 0; slot < it_.operands.size(); ++slot) takeApart(operand(slot), operands);
    const Term both = apply(it_.opcode, Shape::tuple({shapeOfPart(it_.shape), shapeOfPart(it_.shape)}), operands,
                            it_.attributes.setComputation(Attr::ToApply, combiner));
    return {element(both, 0), element(both, 1)};
  }

  std::optional<Complex> combined() {
    const std::optional<Opcode> opcode = combination();
    if (!opcode) return std::nullopt;
    if (it_.opcode == Opcode::Map) return functionOf(*opcode, parts(0), parts(1));
    if (opcode == Opcode::Multiply) return foldedTogether();
    it_.attributes.setComputation(Attr::ToApply, addCombiner(operand(0), *opcode, componentType(it_.shape.type)));
    return partByPart();
  }

  Complex multiplied() const {
    const Complex x = parts(0);
    const Complex y = parts(1);
    if (isZero(x.im)) return {same({x.re, y.re}), same({x.re, y.im})};
    if (isZero(y.im)) return {same({x.re, y.re}), same({x.im, y.re})};
    return {same({x.re, y.re}) - same({x.im, y.im}), same({x.re, y.im}) + same({x.im, y.re})};
  }

  Complex constant() const {
    Literal re(shapeOfPart(it_.shape));
    Literal im = re;
    for (std::int64_t i = 0; i < re.size(); ++i) {
      re.setReal(i, it_.literal->complex(i).real());
      im.setReal(i, it_.literal->complex(i).imag());
    }
    const Term place{&origin_, origin_.id};
    return {place.beside(makeConstant(std::move(re))), place.beside(makeConstant(std::move(im)))};
  }

  std::optional<Complex> complexResult() {
    const ElementType type = componentType(it_.shape.type);
    switch (it_.opcode) {
      case Opcode::Constant:
        return it_.literal != nullptr ? std::optional(constant()) : std::nullopt;
      case Opcode::Iota: {
        const auto along = static_cast<int>(it_.attributes.integer(Attr::IotaDimension));
        return partsOf(convert(iota({&origin_, origin_.id}, it_.shape.dims, along), type));
      }
      case Opcode::Convert:
        return isComplex(operand(0).type()) ? parts(0).each([&](Term part) { return convert(part, type); })
                                            : partsOf(convert(operand(0), type));
      case Opcode::Broadcast:
      case Opcode::Reshape:
      case Opcode::Transpose:
      case Opcode::Reverse:
      case Opcode::Slice:
      case Opcode::DynamicSlice:
      case Opcode::DynamicUpdateSlice:
      case Opcode::Concatenate:
      case Opcode::Pad:
      case Opcode::Gather:
      case Opcode::Select:
        return partByPart();
      case Opcode::Copy:
        return parts(0);
      case Opcode::Reduce:
      case Opcode::ReduceWindow:
      case Opcode::Scatter:
      case Opcode::Map:
        return combined();
      case Opcode::Dot:
      case Opcode::Convolution:
        return multiplied();
      case Opcode::Fft:
        return fourierTransform(parts(0), it_.attributes);
      case Opcode::Complex:
        return std::nullopt;
      default:
        if (!hasTrait(it_.opcode, kElementwise) || it_.operands.empty()) return std::nullopt;
        return functionOf(it_.opcode, parts(0), parts(it_.operands.size() - 1));
    }
  }

  const Origin& origin_;
  Instruction it_;
};

// In memory, complex numbers are pairs of reals.
void interleave(const Origin& origin) {
  const Instruction it = origin.edit[origin.id];
  const bool joins = it.opcode == Opcode::Complex;
  if (!joins && it.opcode != Opcode::Real && it.opcode != Opcode::Imag) return;
  const Term first{&origin, it.operands[0]};
  const Shape whole = joins ? it.shape : first.shape();
  if (!whole.layoutDetails.empty()) return;
  const Shape inPairs = ir::asPairsOfReals(whole);
  if (joins) {
    Dims dims = inPairs.dims;
    dims.back() = 1;
    const Term pairs = concatenate({reshape(first, dims), reshape({&origin, it.operands[1]}, dims)}, -1);
    return replaceOrigin(apply(Opcode::Bitcast, whole, {inLayoutOf(pairs, inPairs)}));
  }
  const Term pairs = apply(Opcode::Bitcast, inPairs, {first});
  const std::int64_t part = it.opcode == Opcode::Imag ? 1 : 0;
  replaceOrigin(reshape(slice(pairs, -1, part, part + 1), whole.dims));
}

bool isSplittable(const Editor& edit, const Instruction& instruction) {
  const auto isComplexArray = [&](InstrId id) { return isComplex(edit[id].shape.type); };
  const auto isAwkward = [&](InstrId id) {
    const Shape& shape = edit[id].shape;
    return !shape.isFilled() || shape.rank() >= limits::kRank;
  };
  return (isComplexArray(instruction.id) || std::ranges::any_of(instruction.operands, isComplexArray)) &&
         !isAwkward(instruction.id) && std::ranges::none_of(instruction.operands, isAwkward) &&
         isPlain(edit, instruction);
}

}  // namespace
}  // namespace terms

absl::Status splitComplex(Editor& edit, bool cutsTransforms) {
  bool found = false;
  RETURN_IF_ERROR(forEachSequential(edit, [&](const Instruction& instruction) {
    if (!terms::holdsComplex(instruction.shape)) return;
    found = true;
    if (instruction.opcode == Opcode::While && isPlain(edit, instruction)) terms::splitState({edit, instruction.id});
  }));
  if (!found) return absl::OkStatus();
  edit.settled();
  RETURN_IF_ERROR(inlineCalls(edit));
  RETURN_IF_ERROR(simplifyTuples(edit));
  RETURN_IF_ERROR(forEachSequential(edit, [&](const Instruction& instruction) {
    if (terms::isSplittable(edit, instruction) && (cutsTransforms || instruction.opcode != Opcode::Fft))
      terms::ComplexSplitter({edit, instruction.id}).split();
  }));
  RETURN_IF_ERROR(removeDeadCode(edit));
  return forEachSequential(edit, [&](const Instruction& instruction) {
    if (terms::isSplittable(edit, instruction)) terms::interleave({edit, instruction.id});
  });
}

}  // namespace fusescope
