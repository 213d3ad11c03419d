#include <cmath>
#include <limits>

#include "engine/hlo/properties.h"
#include "engine/passes/simplify/algebra_rules.h"

namespace fusescope {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Tells -0 from +0 in floats. Complex numbers match nothing: (inf, 1) times (1, 0) is not (inf, 1).
bool operandIs(const Rewrite& r, std::size_t slot, double value) {
  const Literal* literal = r.uniformOperand(slot);
  if (literal == nullptr || isComplex(literal->type())) return false;
  const double actual = literal->real(0);
  return actual == value && (!isFloat(literal->type()) || std::signbit(actual) == std::signbit(value));
}

bool dropRightIdentity(Rewrite& r, double identity) {
  return operandIs(r, 1, identity) && r.becomes(r.it().operands[0]);
}

bool dropIdentity(Rewrite& r, double identity) {
  return dropRightIdentity(r, identity) || (operandIs(r, 0, identity) && r.becomes(r.it().operands[1]));
}

bool keepAbsorbing(Rewrite& r, double absorbing) {
  return (operandIs(r, 0, absorbing) && r.becomes(r.it().operands[0])) ||
         (operandIs(r, 1, absorbing) && r.becomes(r.it().operands[1]));
}

bool cancelRepeat(Rewrite& r) {
  const Instruction* inner = r.operandAs(0, r.it().opcode);
  return inner != nullptr && r.becomes(inner->operands[0]);
}

// Only the reciprocal of a power of two is exact, and a subnormal one may be flushed to zero.
bool divideByMultiplying(Rewrite& r) {
  const ElementType type = r.it().shape.type;
  const Literal* divisor = r.uniformOperand(1);
  if (divisor == nullptr || !isFloat(type) || bitWidth(type) < 16) return false;
  int exponent = 0;
  const bool isPowerOfTwo = std::abs(std::frexp(divisor->real(0), &exponent)) == 0.5;
  if (!isPowerOfTwo || std::abs(exponent - 1) >= typeInfo(type).exponentBias) return false;
  return r.becomes(Opcode::Multiply, {r.it().operands[0], r.addUniform(1 / divisor->real(0))});
}

bool holdsEveryValue(ElementType wide, ElementType narrow) {
  const TypeInfo& to = typeInfo(wide);
  const TypeInfo& from = typeInfo(narrow);
  if (isFloat(wide) && isFloat(narrow)) {
    return to.bits >= 32 && to.exponentBits >= from.exponentBits && to.mantissaBits >= from.mantissaBits &&
           from.specials == FloatSpecials::Ieee;
  }
  return isInteger(wide) && (isInteger(narrow) || narrow == ElementType::Pred) && to.bits >= from.bits;
}

bool simplifyConvert(Rewrite& r) {
  if (r.becomes(r.it().operands[0])) return true;
  const Instruction* inner = r.operandAs(0, Opcode::Convert);
  return inner != nullptr && holdsEveryValue(inner->shape.type, r.it().shape.type) && r.becomes(inner->operands[0]);
}

bool simplifySelect(Rewrite& r) {
  const Operands& operands = r.it().operands;
  if (operands[1] == operands[2] || operandIs(r, 0, 1)) return r.becomes(operands[1]);
  if (operandIs(r, 0, 0)) return r.becomes(operands[2]);
  const Instruction* negated = r.operandAs(0, Opcode::Not);
  return negated != nullptr && r.becomes(Opcode::Select, {negated->operands[0], operands[2], operands[1]});
}

bool applyIdentities(Rewrite& r) {
  const ElementType type = r.it().shape.type;
  const bool isPred = type == ElementType::Pred;
  switch (r.it().opcode) {
    case Opcode::Add:
      return dropIdentity(r, -0.0);  // -0 + 0 is +0, so adding +0 stays.
    case Opcode::Subtract:
    case Opcode::ShiftLeft:
    case Opcode::ShiftRightArithmetic:
    case Opcode::ShiftRightLogical:
      return dropRightIdentity(r, 0);
    case Opcode::Multiply:
      return dropIdentity(r, 1) || (isInteger(type) && keepAbsorbing(r, 0));
    case Opcode::Divide:
      return dropRightIdentity(r, 1) || divideByMultiplying(r);
    case Opcode::Power:
      return dropRightIdentity(r, 1) ||
             (operandIs(r, 1, 2) && r.becomes(Opcode::Multiply, {r.it().operands[0], r.it().operands[0]}));
    case Opcode::Maximum:
      return dropIdentity(r, -kInfinity);
    case Opcode::Minimum:
      return dropIdentity(r, kInfinity);
    case Opcode::And:
      return keepAbsorbing(r, 0) || (isPred && dropIdentity(r, 1));
    case Opcode::Or:
      return dropIdentity(r, 0) || (isPred && keepAbsorbing(r, 1));
    case Opcode::Xor:
      return dropIdentity(r, 0);
    case Opcode::Negate:
    case Opcode::Not:
      return cancelRepeat(r);
    case Opcode::Convert:
      return simplifyConvert(r);
    case Opcode::Select:
      return simplifySelect(r);
    default:
      return false;
  }
}

// f(broadcast(a), broadcast(b)) is broadcast(f(a, b)), which does the work once per distinct element.
bool computeBeforeBroadcast(Rewrite& r) {
  const Instruction& it = r.it();
  if (!isElementwise(r.module(), it) || it.operands.empty() || it.opcode == Opcode::Rng || it.opcode == Opcode::Map)
    return false;
  Dims dims;
  Dims sizes;
  for (std::size_t slot = 0; slot < it.operands.size(); ++slot) {
    const Instruction* broadcast = r.operandAs(slot, Opcode::Broadcast);
    if (broadcast == nullptr) return false;
    const DimSpan own = broadcast->attributes.dimensions();
    const Dims& ownSizes = r[broadcast->operands[0]].shape.dims;
    if (own.empty()) continue;
    if (!dims.empty() && (own != DimSpan(dims) || ownSizes != sizes)) return false;
    dims.assign(own.begin(), own.end());
    sizes = ownSizes;
  }
  if (product(sizes) >= it.shape.elementCount()) return false;

  Instruction small = makeInstruction(it.opcode, Shape::array(it.shape.type, sizes));
  small.attributes = it.attributes;
  for (const InstrId broadcast : it.operands) {
    const Instruction& source = r[r[broadcast].operands[0]];
    const bool fits = source.shape.dims == sizes;
    small.operands.push_back(fits ? source.id
                                  : r.add(makeBroadcast(source.id, Shape::array(source.shape.type, sizes), {})));
  }
  return r.becomesBroadcast(r.add(std::move(small)), dims);
}

}  // namespace

bool simplifyArithmetic(Rewrite& rewrite) { return applyIdentities(rewrite) || computeBeforeBroadcast(rewrite); }

}  // namespace fusescope
