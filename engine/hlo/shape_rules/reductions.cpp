#include <numeric>

#include "engine/hlo/shape_rules/rules.h"

namespace fusescope::shape_rules {
namespace {

using Types = absl::InlinedVector<ElementType, 8>;

// For n inputs and n initial values; gives the types of the n results.
absl::StatusOr<Types> checkReducer(const Site& site) {
  REQUIRE(site.operandCount() >= 2 && site.operandCount() % 2 == 0, "it has ", site.operandCount(),
          " operands, but needs n inputs and n initial values");
  const int count = site.operandCount() / 2;
  Types types(2 * count);
  for (int i = 0; i < count; ++i) {
    RETURN_IF_ERROR(site.checkSameDims(0, i));
    RETURN_IF_ERROR(site.checkScalarFor(count + i, i));
    types[i] = site.operand(count + i).type;
    types[count + i] = site.operand(i).type;
  }
  RETURN_IF_ERROR(site.checkScalarCallee(Attr::ToApply, types, absl::MakeConstSpan(types.data(), count)));
  types.resize(count);
  return types;
}

absl::StatusOr<Dims> slideOverAll(const Site& site) {
  Dims dims(site.operand(0).rank());
  std::iota(dims.begin(), dims.end(), 0);
  return slideWindow(site, site.operand(0), dims);
}

Inferred reduce(const Site& site) {
  ASSIGN_OR_RETURN(const Types types, checkReducer(site));
  DimSet reduced(site.operand(0).rank(), "the operand");
  RETURN_IF_ERROR(reduced.add(Attr::Dimensions, site.attributes().dimensions()));
  return arraysOf(types, reduced.sizesOfOthers(site.operand(0).dims));
}

Inferred reduceWindow(const Site& site) {
  ASSIGN_OR_RETURN(const Types types, checkReducer(site));
  ASSIGN_OR_RETURN(const Dims dims, slideOverAll(site));
  return arraysOf(types, dims);
}

Inferred selectAndScatter(const Site& site) {
  const ElementType type = site.operand(0).type;
  RETURN_IF_ERROR(site.checkSameType(0, 1));
  RETURN_IF_ERROR(site.checkScalarFor(2, 1));
  RETURN_IF_ERROR(site.checkScalarCallee(Attr::Select, {type, type}, {ElementType::Pred}));
  RETURN_IF_ERROR(site.checkScalarCallee(Attr::Scatter, {type, type}, {type}));
  ASSIGN_OR_RETURN(const Dims dims, slideOverAll(site));
  REQUIRE(sameDims(dims, site.operand(1).dims), site.describe(1),
          " must have one element for each window: ", toString(arrayOf(type, dims)));
  return arrayOf(type, site.operand(0).dims);
}

Inferred sort(const Site& site) {
  REQUIRE(site.operandCount() >= 1, "it needs at least one operand");
  RETURN_IF_ERROR(singleDimension(site, site.operand(0)));
  Types types;
  Types pairs;
  for (int slot = 0; slot < site.operandCount(); ++slot) {
    RETURN_IF_ERROR(site.checkSameDims(0, slot));
    types.push_back(site.operand(slot).type);
    pairs.insert(pairs.end(), 2, types.back());
  }
  RETURN_IF_ERROR(site.checkScalarCallee(Attr::ToApply, pairs, {ElementType::Pred}));
  return arraysOf(types, site.operand(0).dims);
}

Inferred topk(const Site& site) {
  Dims dims = site.operand(0).dims;
  const std::int64_t k = site.attributes().integer(Attr::K);
  REQUIRE(!dims.empty() && fitsIn(k, dims.back()), "k is ", k, ", which the last dimension of ", site.describe(0),
          " does not hold");
  dims.back() = k;
  return arraysOf({site.operand(0).type, ElementType::S32}, dims);
}

Inferred scan(const Site& site) {
  const std::int64_t carries = site.attributes().integer(Attr::NumCarries);
  REQUIRE(fitsIn(carries, site.operandCount()), "num_carries is ", carries, ", but it has ", site.operandCount(),
          " operands");
  for (int slot = 0; slot < site.operandCount() - carries; ++slot) {
    RETURN_IF_ERROR(singleDimension(site, site.operand(slot)));
  }
  return site.written();
}

Inferred batchNorm(const Site& site) {
  const Shape& operand = site.operand(0);
  const std::int64_t feature = site.attributes().integer(Attr::FeatureIndex);
  REQUIRE(isFloat(operand.type), site.describe(0), " must hold floats");
  RETURN_IF_ERROR(DimSet(operand.rank(), "the operand").add(Attr::FeatureIndex, {feature}));
  Shape whole = arrayOf(operand.type, operand.dims);
  const Shape perFeature = arrayOf(operand.type, {operand.dims[feature]});
  for (int slot = 1; slot < site.operandCount(); ++slot) {
    const Shape& expected = site.opcode() == Opcode::BatchNormGrad && slot == 4 ? whole : perFeature;
    REQUIRE(site.matches(site.operand(slot), expected), site.describe(slot), " must be ", toString(expected));
  }
  if (site.opcode() == Opcode::BatchNormInference) return whole;
  return Shape::tuple({whole, perFeature, perFeature});
}

}  // namespace

Rule reductionRule(Opcode opcode) {
  switch (opcode) {
    case Opcode::Reduce:
      return reduce;
    case Opcode::ReduceWindow:
      return reduceWindow;
    case Opcode::SelectAndScatter:
      return selectAndScatter;
    case Opcode::Sort:
      return sort;
    case Opcode::Topk:
      return topk;
    case Opcode::Scan:
      return scan;
    case Opcode::BatchNormTraining:
    case Opcode::BatchNormInference:
    case Opcode::BatchNormGrad:
      return batchNorm;
    default:
      return nullptr;
  }
}

}  // namespace fusescope::shape_rules
