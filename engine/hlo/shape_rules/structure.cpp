#include "engine/hlo/shape_rules/rules.h"

namespace fusescope::shape_rules {
namespace {

Inferred asWritten(const Site& site) { return site.written(); }
Inferred asOperand(const Site& site) { return site.operand(0); }
Inferred token(const Site& /*site*/) { return Shape::token(); }
Inferred deviceId(const Site& /*site*/) { return Shape::scalar(ElementType::U32); }

Inferred constant(const Site& site) {
  if (site.instruction.literal == nullptr) return site.written();
  return site.instruction.literal->shape();
}

Inferred tuple(const Site& site) {
  Shape shape;
  shape.elements.reserve(site.operandCount());
  for (int slot = 0; slot < site.operandCount(); ++slot) shape.elements.push_back(site.operand(slot));
  return shape;
}

Inferred getTupleElement(const Site& site) {
  const Shape& operand = site.operand(0);
  const std::int64_t index = site.attributes().integer(Attr::Index);
  REQUIRE(operand.isTuple(), site.describe(0), " must be a tuple");
  REQUIRE(hasIndex(operand, {index}), "index ", index, " is out of range for a tuple of ", operand.elements.size());
  return operand.elements[index];
}

Inferred bitcast(const Site& site) {
  const Shape& from = site.operand(0);
  const Shape& to = site.written();
  // Tiles, packing and dynamic sizes make the size in memory the back end's business.
  const auto isPlain = [](const Shape& shape) {
    return shape.isArray() && shape.layoutDetails.empty() && shape.dynamicDims == 0 && bitWidth(shape.type) >= 8;
  };
  if (site.isLenient && !(isPlain(from) && isPlain(to))) return to;
  REQUIRE(from.isArray() && to.isArray(), "it turns ", toString(from), " into ", toString(to), ", not both arrays");
  REQUIRE(from.byteSize() == to.byteSize(), site.describe(0), " has ", from.byteSize(), " bytes, but ", toString(to),
          " has ", to.byteSize());
  return to;
}

// The callee takes `count` operands from `first` on; gives its result.
Inferred checkCall(const Site& site, CompId id, int first, int count) {
  const Computation& callee = site.module[id];
  REQUIRE(callee.parameters.size() == count, "it passes ", count, " operand(s) to ", callee.name, ", which has ",
          callee.parameters.size(), " parameter(s)");
  for (int i = 0; i < count; ++i) {
    const Shape& parameter = site.module[callee.parameters[i]].shape;
    REQUIRE(compatible(parameter, site.operand(first + i)), site.describe(first + i), " does not match parameter ", i,
            " of ", callee.name, ", which is ", toString(parameter));
  }
  return site.module[callee.root].shape;
}

Inferred call(const Site& site) {
  return checkCall(site, site.attributes().computation(Attr::ToApply), 0, site.operandCount());
}

Inferred fusion(const Site& site) {
  RETURN_IF_ERROR(site.checkWord(Attr::Kind, {"kLoop", "kInput", "kOutput", "kCustom"}));
  return checkCall(site, site.attributes().computation(Attr::Calls), 0, site.operandCount());
}

Inferred whileLoop(const Site& site) {
  const CompId condition = site.attributes().computation(Attr::Condition);
  const CompId body = site.attributes().computation(Attr::Body);
  ASSIGN_OR_RETURN(const Shape test, checkCall(site, condition, 0, 1));
  REQUIRE(test.isScalar() && test.type == ElementType::Pred, "condition=", site.module[condition].name, " gives ",
          toString(test), ", but must give pred[]");
  ASSIGN_OR_RETURN(Shape next, checkCall(site, body, 0, 1));
  REQUIRE(compatible(next, site.operand(0)), "body=", site.module[body].name, " gives ", toString(next),
          ", but the loop carries ", toString(site.operand(0)));
  return next;
}

Inferred conditional(const Site& site) {
  const absl::Span<const CompId> branches = site.attributes().computations(Attr::BranchComputations);
  REQUIRE(!branches.empty() && site.operandCount() == branches.size() + 1, "it has ", site.operandCount(),
          " operands for ", branches.size(), " branches, but needs a selector and one operand a branch");
  const Shape& selector = site.operand(0);
  REQUIRE(selector.isScalar() &&
              (selector.type == ElementType::S32 || (selector.type == ElementType::Pred && branches.size() == 2)),
          site.describe(0), " must be s32[], or pred[] for two branches");
  const Shape& first = site.module.rootOf(branches[0]).shape;
  for (int i = 0; i < std::ssize(branches); ++i) {
    ASSIGN_OR_RETURN(const Shape result, checkCall(site, branches[i], i + 1, 1));
    REQUIRE(compatible(result, first), "branch ", site.module[branches[0]].name, " gives ", toString(first),
            ", but branch ", site.module[branches[i]].name, " gives ", toString(result));
  }
  return first;
}

Inferred rngBitGenerator(const Site& site) {
  const Shape& result = site.written();
  REQUIRE(site.operand(0).isArray(), site.describe(0), " must be an array");
  // XLA also has a form that gives only the bits.
  if (result.isArray()) return result;
  REQUIRE(result.elements.size() == 2, "its shape is ", toString(result), ", but must hold the state and the bits");
  return Shape::tuple({site.operand(0), result.elements[1]});
}

Inferred allReduce(const Site& site) {
  if (site.operandCount() != 1) return tuple(site);
  // With one array, the result may still be a tuple of one.
  const bool isWrapped = site.hasWrittenShape && site.written().isTuple() && !site.operand(0).isTuple();
  return isWrapped ? tuple(site) : asOperand(site);
}

// The sizes depend on the number of devices, which the module need not state.
Inferred splitsOrJoins(const Site& site) {
  for (int slot = 0; slot < site.operandCount(); ++slot) {
    if (!site.operand(slot).isArray()) continue;
    DimSet dims(site.operand(slot).rank(), "the operand");
    RETURN_IF_ERROR(dims.add(Attr::Dimensions, site.attributes().dimensions()));
  }
  return site.written();
}

Inferred copyStart(const Site& site) {
  return Shape::tuple({site.operand(0), site.operand(0), Shape::scalar(ElementType::U32)});
}

Inferred copyDone(const Site& site) {
  REQUIRE(hasIndex(site.operand(0), {0}), site.describe(0), " must be the tuple of a copy-start");
  return site.operand(0).elements[0];
}

}  // namespace

Rule structureRule(Opcode opcode) {
  switch (opcode) {
    case Opcode::Constant:
      return constant;
    case Opcode::Copy:
    case Opcode::OptBarrier:
    case Opcode::AddDependency:
    case Opcode::Domain:
      return asOperand;
    case Opcode::AfterAll:
    case Opcode::Outfeed:
    case Opcode::SendDone:
      return token;
    case Opcode::PartitionId:
    case Opcode::ReplicaId:
      return deviceId;
    case Opcode::Tuple:
      return tuple;
    case Opcode::GetTupleElement:
      return getTupleElement;
    case Opcode::Bitcast:
      return bitcast;
    case Opcode::Call:
      return call;
    case Opcode::Fusion:
      return fusion;
    case Opcode::While:
      return whileLoop;
    case Opcode::Conditional:
      return conditional;
    case Opcode::RngBitGenerator:
      return rngBitGenerator;
    case Opcode::AllReduce:
      return allReduce;
    case Opcode::AllGather:
    case Opcode::AllGatherStart:
    case Opcode::ReduceScatter:
    case Opcode::AllToAll:
      return splitsOrJoins;
    case Opcode::CopyStart:
      return copyStart;
    case Opcode::CopyDone:
      return copyDone;
    default:
      return asWritten;
  }
}

}  // namespace fusescope::shape_rules
