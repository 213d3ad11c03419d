#include "engine/hlo/shape_inference.h"

#include "engine/hlo/shape_rules/rules.h"

namespace fusescope {
namespace {

bool needsWrittenShape(Opcode opcode) {
  switch (opcode) {
    case Opcode::Parameter:
    case Opcode::Constant:
    case Opcode::Iota:
    case Opcode::Convert:
    case Opcode::BitcastConvert:
    case Opcode::StochasticConvert:
    case Opcode::Rng:
    case Opcode::Bitcast:
    case Opcode::Reshape:
    case Opcode::DynamicReshape:
    case Opcode::Broadcast:
    case Opcode::Scan:
    case Opcode::ScaledDot:
    case Opcode::RaggedDot:
    case Opcode::CustomCall:
    case Opcode::RngBitGenerator:
      return true;
    case Opcode::AllReduce:
    case Opcode::Outfeed:
    case Opcode::SendDone:
      return false;
    default:
      return hasTrait(opcode, kCollective) || hasTrait(opcode, kSideEffect);
  }
}

void dropLayouts(Shape& shape) {
  if (shape.isArray()) shape.minorToMajor = rowMajorOrder(shape.rank());
  shape.layoutDetails.clear();
  for (Shape& element : shape.elements) dropLayouts(element);
}

absl::StatusOr<Shape> infer(const Module& module, const Instruction& instruction) {
  REQUIRE(!needsWrittenShape(instruction.opcode), "its shape cannot be inferred, so it must be written");
  ASSIGN_OR_RETURN(Shape shape, shape_rules::applyRule({module, instruction, /*hasWrittenShape=*/false}));
  RETURN_IF_ERROR(shape_rules::checkShape(shape));
  dropLayouts(shape);
  return shape;
}

}  // namespace

shape_rules::Inferred shape_rules::applyRule(const Site& site) {
  const OpcodeInfo& info = opcodeInfo(site.opcode());
  REQUIRE(info.arity == kVariadic || info.arity == site.operandCount(), "it has ", site.operandCount(),
          " operands, but needs ", info.arity);
  for (const Attr key : info.requiredAttributes) REQUIRE(site.attributes().has(key), "it lacks ", attrInfo(key).name);
  for (const auto family : {elementwiseRule, movementRule, reductionRule, algebraRule}) {
    const Rule rule = family(site.opcode());
    if (rule == nullptr) continue;
    for (int slot = 0; slot < site.operandCount(); ++slot) {
      REQUIRE(site.operand(slot).isArray(), site.describe(slot), " must be an array");
    }
    return rule(site);
  }
  return structureRule(site.opcode())(site);
}

absl::StatusOr<Shape> inferShape(const Module& module, const Instruction& instruction) {
  absl::StatusOr<Shape> shape = infer(module, instruction);
  if (!shape.ok()) return shape_rules::blame(instruction, shape.status());
  return shape;
}

}  // namespace fusescope
