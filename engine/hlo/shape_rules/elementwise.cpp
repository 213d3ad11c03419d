#include "engine/hlo/shape_rules/rules.h"

namespace fusescope::shape_rules {
namespace {

bool acceptsType(Opcode opcode, ElementType type) {
  switch (opcode) {
    case Opcode::Not:
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Xor:
      return type == ElementType::Pred || isInteger(type);
    case Opcode::CountLeadingZeros:
    case Opcode::Popcnt:
    case Opcode::Mulhi:
    case Opcode::ShiftLeft:
    case Opcode::ShiftRightArithmetic:
    case Opcode::ShiftRightLogical:
      return isInteger(type);
    case Opcode::Ceil:
    case Opcode::Floor:
    case Opcode::RoundNearestAfz:
    case Opcode::RoundNearestEven:
    case Opcode::IsFinite:
    case Opcode::Erf:
    case Opcode::ReducePrecision:
    case Opcode::StochasticConvert:
      return isFloat(type);
    case Opcode::Complex:
      return type == ElementType::F32 || type == ElementType::F64;
    case Opcode::Remainder:
      return isInteger(type) || isFloat(type);
    case Opcode::Negate:
    case Opcode::Abs:
    case Opcode::Sign:
    case Opcode::Divide:
    case Opcode::Power:
      return type != ElementType::Pred;
    case Opcode::Real:
    case Opcode::Imag:
      return isFloat(type) || isComplex(type);
    default:
      return !hasTrait(opcode, kTranscendental) || isFloat(type) || isComplex(type);
  }
}

ElementType resultType(Opcode opcode, ElementType type) {
  switch (opcode) {
    case Opcode::IsFinite:
    case Opcode::Compare:
      return ElementType::Pred;
    case Opcode::Abs:
    case Opcode::Real:
    case Opcode::Imag:
      return componentType(type);
    case Opcode::Complex:
      return type == ElementType::F32 ? ElementType::C64 : ElementType::C128;
    default:
      return type;
  }
}

Shape like(const Shape& operand, ElementType type) {
  Shape shape = Shape::array(type, operand.dims);
  shape.dynamicDims = operand.dynamicDims;
  return shape;
}

absl::Status checkAccepted(const Site& site) {
  REQUIRE(acceptsType(site.opcode(), site.operand(0).type), "it is not defined for the element type of ",
          site.describe(0));
  return absl::OkStatus();
}

Inferred arithmetic(const Site& site) {
  RETURN_IF_ERROR(checkAccepted(site));
  ElementType type = site.operand(0).type;
  if (site.operandCount() == 2) {
    RETURN_IF_ERROR(site.checkSameType(0, 1));
    RETURN_IF_ERROR(site.checkSameDims(0, 1));
    if (bitWidth(site.operand(1).type) > bitWidth(type)) type = site.operand(1).type;
  }
  return like(site.operand(0), resultType(site.opcode(), type));
}

Inferred compare(const Site& site) {
  RETURN_IF_ERROR(site.checkWord(Attr::Direction, {"EQ", "NE", "LT", "LE", "GT", "GE"}));
  RETURN_IF_ERROR(site.checkWord(Attr::CompareType, {"FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}));
  return arithmetic(site);
}

Inferred reducePrecision(const Site& site) {
  constexpr std::int64_t kMostBits = 1 << 16;
  const std::int64_t exponent = site.attributes().integer(Attr::ExponentBits);
  const std::int64_t mantissa = site.attributes().integer(Attr::MantissaBits);
  REQUIRE(exponent >= 1 && exponent <= kMostBits, "exponent_bits is ", exponent, ", but must be from 1 to ", kMostBits);
  REQUIRE(mantissa >= 0 && mantissa <= kMostBits, "mantissa_bits is ", mantissa, ", but must be from 0 to ", kMostBits);
  return arithmetic(site);
}

Inferred convert(const Site& site) {
  REQUIRE(site.written().isArray(), "its shape is ", toString(site.written()), ", but must be an array");
  return like(site.operand(0), site.written().type);
}

Inferred stochasticConvert(const Site& site) {
  RETURN_IF_ERROR(checkAccepted(site));
  RETURN_IF_ERROR(site.checkSameDims(0, 1));
  REQUIRE(isUnsigned(site.operand(1).type), site.describe(1), " must hold unsigned random bits");
  return convert(site);
}

// Between types of different widths, the narrower side has one more dimension, which spans a wide element.
Inferred bitcastConvert(const Site& site) {
  RETURN_IF_ERROR(convert(site));
  const Shape& operand = site.operand(0);
  const int from = bitWidth(operand.type);
  const int to = bitWidth(site.written().type);
  REQUIRE(from % to == 0 || to % from == 0, "elements of ", from, " bits do not divide into elements of ", to);
  Dims dims = operand.dims;
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    REQUIRE(!dims.empty() && dims.back() == to / from, "the last dimension of ", site.describe(0), " must be ",
            to / from, " to make one ", typeName(site.written().type));
    dims.pop_back();
  }
  return arrayOf(site.written().type, dims);
}

Inferred select(const Site& site) {
  REQUIRE(site.operand(0).type == ElementType::Pred, site.describe(0), " must be of type pred");
  if (!site.operand(0).isScalar()) RETURN_IF_ERROR(site.checkSameDims(0, 1));
  RETURN_IF_ERROR(site.checkSameType(1, 2));
  RETURN_IF_ERROR(site.checkSameDims(1, 2));
  return like(site.operand(1), site.operand(1).type);
}

Inferred clamp(const Site& site) {
  for (const int bound : {0, 2}) {
    RETURN_IF_ERROR(site.checkSameType(bound, 1));
    if (!site.operand(bound).isScalar()) RETURN_IF_ERROR(site.checkSameDims(bound, 1));
  }
  return like(site.operand(1), site.operand(1).type);
}

Inferred map(const Site& site) {
  REQUIRE(site.operandCount() >= 1, "it needs at least one operand");
  RETURN_IF_ERROR(DimSet(site.operand(0).rank(), "the operand").add(Attr::Dimensions, site.attributes().dimensions()));
  absl::InlinedVector<ElementType, 8> types;
  for (int slot = 0; slot < site.operandCount(); ++slot) {
    RETURN_IF_ERROR(site.checkSameDims(0, slot));
    types.push_back(site.operand(slot).type);
  }
  const Shape& result = site.module.rootOf(site.attributes().computation(Attr::ToApply)).shape;
  REQUIRE(result.isScalar(), "to_apply gives ", toString(result), ", but must give a scalar");
  RETURN_IF_ERROR(site.checkScalarCallee(Attr::ToApply, types, {result.type}));
  return like(site.operand(0), result.type);
}

Inferred rng(const Site& site) {
  RETURN_IF_ERROR(site.checkWord(Attr::Distribution, {"rng_uniform", "rng_normal"}));
  REQUIRE(site.operandCount() == 2, "it has ", site.operandCount(), " operands, but needs 2");
  RETURN_IF_ERROR(site.checkScalarFor(0, 1));
  RETURN_IF_ERROR(site.checkScalarFor(1, 0));
  return arrayOf(site.operand(0).type, site.written().dims);
}

}  // namespace

Rule elementwiseRule(Opcode opcode) {
  switch (opcode) {
    case Opcode::Constant:
    case Opcode::Copy:
      return nullptr;
    case Opcode::Compare:
      return compare;
    case Opcode::ReducePrecision:
      return reducePrecision;
    case Opcode::Convert:
      return convert;
    case Opcode::StochasticConvert:
      return stochasticConvert;
    case Opcode::BitcastConvert:
      return bitcastConvert;
    case Opcode::Select:
      return select;
    case Opcode::Clamp:
      return clamp;
    case Opcode::Map:
      return map;
    case Opcode::Rng:
      return rng;
    default:
      return hasTrait(opcode, kElementwise) ? arithmetic : nullptr;
  }
}

}  // namespace fusescope::shape_rules
