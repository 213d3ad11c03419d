#include "engine/hlo/shape_rules/rules.h"

namespace fusescope::shape_rules {
namespace {

// A product may be of any type that is written; otherwise it has its wider operand's.
ElementType productType(const Site& site) {
  if (site.hasWrittenShape && site.written().isArray()) return site.written().type;
  const ElementType lhs = site.operand(0).type;
  const ElementType rhs = site.operand(1).type;
  return bitWidth(rhs) > bitWidth(lhs) ? rhs : lhs;
}

absl::Status checkPairs(const Site& site, Attr lhsKey, Attr rhsKey, DimSet& lhsUsed, DimSet& rhsUsed) {
  const DimSpan lhs = site.attributes().ints(lhsKey);
  const DimSpan rhs = site.attributes().ints(rhsKey);
  RETURN_IF_ERROR(site.checkCount(rhsKey, rhs.size(), lhs.size(), "as on the left"));
  RETURN_IF_ERROR(lhsUsed.add(lhsKey, lhs));
  RETURN_IF_ERROR(rhsUsed.add(rhsKey, rhs));
  for (std::size_t i = 0; i < lhs.size(); ++i) {
    const std::int64_t left = site.operand(0).dims[lhs[i]];
    const std::int64_t right = site.operand(1).dims[rhs[i]];
    REQUIRE(sameSize(left, right), lhsKey == Attr::LhsBatchDims ? "batch" : "contracting", " dimension ", lhs[i],
            " of ", site.describe(0), " has size ", left, ", but dimension ", rhs[i], " of ", site.describe(1),
            " has size ", right);
  }
  return absl::OkStatus();
}

Inferred dot(const Site& site) {
  const Shape& lhs = site.operand(0);
  const Shape& rhs = site.operand(1);
  DimSet lhsUsed(lhs.rank(), "the left operand");
  DimSet rhsUsed(rhs.rank(), "the right operand");
  RETURN_IF_ERROR(checkPairs(site, Attr::LhsBatchDims, Attr::RhsBatchDims, lhsUsed, rhsUsed));
  RETURN_IF_ERROR(checkPairs(site, Attr::LhsContractingDims, Attr::RhsContractingDims, lhsUsed, rhsUsed));
  Dims dims;
  for (const std::int64_t dim : site.attributes().ints(Attr::LhsBatchDims)) dims.push_back(lhs.dims[dim]);
  for (const std::int64_t size : lhsUsed.sizesOfOthers(lhs.dims)) dims.push_back(size);
  for (const std::int64_t size : rhsUsed.sizesOfOthers(rhs.dims)) dims.push_back(size);
  return arrayOf(productType(site), dims);
}

// Scaled and ragged dots, whose results depend on modes that XLA is still changing.
Inferred dotVariant(const Site& site) {
  REQUIRE(site.operandCount() >= 2, "it has ", site.operandCount(), " operands, but needs at least 2");
  for (const Attr key : {Attr::LhsBatchDims, Attr::LhsContractingDims, Attr::LhsRaggedDims}) {
    RETURN_IF_ERROR(DimSet(site.operand(0).rank(), "the left operand").add(key, site.attributes().ints(key)));
  }
  for (const Attr key : {Attr::RhsBatchDims, Attr::RhsContractingDims, Attr::RhsGroupDims}) {
    RETURN_IF_ERROR(DimSet(site.operand(1).rank(), "the right operand").add(key, site.attributes().ints(key)));
  }
  return site.written();
}

absl::Status checkLabels(int rank, absl::string_view owner, DimSpan named, DimSpan spatial, std::size_t spatialCount) {
  REQUIRE(spatial.size() == spatialCount && rank == spatialCount + 2, "dim_labels gives the input ", spatialCount,
          " spatial dimensions and ", owner, " ", spatial.size(), ", but ", owner, " has rank ", rank);
  DimSet used(rank, owner);
  RETURN_IF_ERROR(used.add(Attr::DimLabels, named));
  return used.add(Attr::DimLabels, spatial);
}

absl::Status checkGroups(const Site& site, const DimLabels& labels) {
  const std::int64_t featureGroups = site.attributes().integer(Attr::FeatureGroupCount, 1);
  const std::int64_t batchGroups = site.attributes().integer(Attr::BatchGroupCount, 1);
  const std::int64_t batch = site.operand(0).dims[labels.inputBatch];
  const std::int64_t features = site.operand(0).dims[labels.inputFeature];
  const std::int64_t kernelInputs = site.operand(1).dims[labels.kernelInputFeature];
  const std::int64_t kernelOutputs = site.operand(1).dims[labels.kernelOutputFeature];
  const auto divides = [](std::int64_t groups, std::int64_t size) {
    return size == Shape::kUnbounded || size % groups == 0;
  };
  constexpr std::int64_t kMostGroups = std::int64_t{1} << 31;
  const std::int64_t groups = std::max(featureGroups, batchGroups);
  REQUIRE(std::min(featureGroups, batchGroups) == 1 && groups <= kMostGroups, "feature_group_count is ", featureGroups,
          " and batch_group_count is ", batchGroups, ", but one must be 1 and the other from 1 to ", kMostGroups);
  REQUIRE(features == Shape::kUnbounded ||
              (divides(featureGroups, features) && sameSize(features / featureGroups, kernelInputs)),
          site.describe(0), " has ", features, " features in ", featureGroups, " group(s), but ", site.describe(1),
          " takes ", kernelInputs, " a group");
  REQUIRE(divides(groups, kernelOutputs), "the ", kernelOutputs, " output features of ", site.describe(1),
          " do not divide into ", groups, " groups");
  REQUIRE(divides(batchGroups, batch), "the batch of ", batch, " does not divide into ", batchGroups, " groups");
  return absl::OkStatus();
}

Inferred convolution(const Site& site) {
  const Shape& input = site.operand(0);
  const Shape& kernel = site.operand(1);
  const DimLabels& labels = site.attributes().dimLabels();
  const std::size_t count = labels.inputSpatial.size();
  RETURN_IF_ERROR(
      checkLabels(input.rank(), "the input", {labels.inputBatch, labels.inputFeature}, labels.inputSpatial, count));
  RETURN_IF_ERROR(checkLabels(kernel.rank(), "the kernel", {labels.kernelInputFeature, labels.kernelOutputFeature},
                              labels.kernelSpatial, count));
  RETURN_IF_ERROR(
      checkLabels(input.rank(), "the result", {labels.outputBatch, labels.outputFeature}, labels.outputSpatial, count));
  RETURN_IF_ERROR(checkGroups(site, labels));
  ASSIGN_OR_RETURN(const Dims spatial, slideWindow(site, input, labels.inputSpatial));
  Dims dims(input.rank());
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t size = site.attributes().window()[i].size;
    REQUIRE(sameSize(size, kernel.dims[labels.kernelSpatial[i]]), "window dimension ", i, " has size ", size, ", but ",
            site.describe(1), " has ", kernel.dims[labels.kernelSpatial[i]]);
    dims[labels.outputSpatial[i]] = spatial[i];
  }
  const std::int64_t batch = input.dims[labels.inputBatch];
  dims[labels.outputBatch] =
      batch == Shape::kUnbounded ? batch : batch / site.attributes().integer(Attr::BatchGroupCount, 1);
  dims[labels.outputFeature] = kernel.dims[labels.kernelOutputFeature];
  return arrayOf(productType(site), dims);
}

Inferred fft(const Site& site) {
  RETURN_IF_ERROR(site.checkWord(Attr::FftType, {"FFT", "IFFT", "RFFT", "IRFFT"}));
  const Shape& operand = site.operand(0);
  const DimSpan lengths = site.attributes().ints(Attr::FftLength);
  const bool fromReal = site.attributes().text(Attr::FftType) == "RFFT";
  const bool toReal = site.attributes().text(Attr::FftType) == "IRFFT";
  REQUIRE(!lengths.empty() && lengths.size() <= std::min(operand.rank(), 3), "fft_length has ", lengths.size(),
          " entries, but needs 1 to 3, and no more than the rank of ", site.describe(0));
  REQUIRE(fromReal ? operand.type == ElementType::F32 || operand.type == ElementType::F64 : isComplex(operand.type),
          site.describe(0), fromReal ? " must hold f32 or f64" : " must hold complex numbers");
  const std::int64_t halved = lengths.back() == 0 ? 0 : lengths.back() / 2 + 1;
  Dims dims = operand.dims;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const std::size_t dim = dims.size() - lengths.size() + i;
    const std::int64_t expected = toReal && i + 1 == lengths.size() ? halved : lengths[i];
    REQUIRE(lengths[i] >= 0 && sameSize(dims[dim], expected), "fft_length=", listText(lengths), " needs dimension ",
            dim, " of ", site.describe(0), " to have size ", expected);
  }
  if (fromReal) {
    dims.back() = halved;
    return arrayOf(operand.type == ElementType::F32 ? ElementType::C64 : ElementType::C128, dims);
  }
  if (toReal) dims.back() = lengths.back();
  return arrayOf(toReal ? componentType(operand.type) : operand.type, dims);
}

Inferred squareMatrices(const Site& site) {
  const Shape& a = site.operand(0);
  REQUIRE(isFloat(a.type) || isComplex(a.type), site.describe(0), " must hold floats or complex numbers");
  REQUIRE(a.rank() >= 2 && sameSize(a.dims.back(), a.dims[a.rank() - 2]), site.describe(0),
          " must end in two equal dimensions");
  return arrayOf(a.type, a.dims);
}

Inferred triangularSolve(const Site& site) {
  RETURN_IF_ERROR(squareMatrices(site));
  RETURN_IF_ERROR(site.checkSameType(0, 1));
  RETURN_IF_ERROR(site.checkWord(Attr::TransposeA, {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}));
  const Shape& b = site.operand(1);
  Dims expected = site.operand(0).dims;
  expected[expected.size() - (site.attributes().flag(Attr::LeftSide) ? 1 : 2)] = Shape::kUnbounded;
  REQUIRE(sameDims(expected, b.dims), site.describe(1), " does not fit the matrices of ", site.describe(0));
  return arrayOf(b.type, b.dims);
}

}  // namespace

Rule algebraRule(Opcode opcode) {
  switch (opcode) {
    case Opcode::Dot:
      return dot;
    case Opcode::ScaledDot:
    case Opcode::RaggedDot:
      return dotVariant;
    case Opcode::Convolution:
      return convolution;
    case Opcode::Fft:
      return fft;
    case Opcode::Cholesky:
      return squareMatrices;
    case Opcode::TriangularSolve:
      return triangularSolve;
    default:
      return nullptr;
  }
}

}  // namespace fusescope::shape_rules
