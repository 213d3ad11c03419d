#include "engine/codegen/gpu/library_call.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <ranges>

#include "engine/codegen/ir/element_emitter.h"

namespace fusescope::gpu {
namespace {

// Dimensions that act as one.
struct Run {
  std::int64_t extent = 1, stride = 1;
};
struct MatrixLayout {
  Run batch, rows, columns;
};

// They are listed from major to minor.
std::optional<Run> runOf(const Shape& shape, DimSpan dimensions) {
  const Dims strides = shape.strides();
  Run run;
  for (const std::int64_t d : std::views::reverse(dimensions)) {
    if (shape.dims[d] == 1) continue;
    if (run.extent == 1) run.stride = strides[d];
    if (strides[d] != run.stride * run.extent) return std::nullopt;
    run.extent *= shape.dims[d];
  }
  return run;
}

std::optional<MatrixLayout> layoutOf(const Shape& shape, DimSpan batch, DimSpan rows, DimSpan columns) {
  const std::array runs = {runOf(shape, batch), runOf(shape, rows), runOf(shape, columns)};
  const auto usable = [](const std::optional<Run>& run) {
    return run && run->extent > 0 && std::max(run->extent, run->stride) <= std::numeric_limits<int>::max();
  };
  return std::ranges::all_of(runs, usable) ? std::optional(MatrixLayout{*runs[0], *runs[1], *runs[2]}) : std::nullopt;
}

std::optional<Gemm::Matrix> matrixOf(const MatrixLayout& layout, int operand) {
  const bool transposed = layout.rows.stride != 1;
  const Run& inner = transposed ? layout.columns : layout.rows;
  const Run& outer = transposed ? layout.rows : layout.columns;
  if (inner.stride != 1) return std::nullopt;
  return Gemm::Matrix{operand, transposed, static_cast<int>(outer.extent == 1 ? inner.extent : outer.stride),
                      layout.batch.stride};
}

}  // namespace

std::optional<Gemm> asGemm(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Dot || instruction.operands.size() != 2) return std::nullopt;
  const Shape& lhs = module.operand(instruction, 0).shape;
  const Shape& rhs = module.operand(instruction, 1).shape;
  const Shape& result = instruction.shape;
  const bool widens = bitWidth(lhs.type) == 16 && result.type == ElementType::F32;
  if (!isFloat(lhs.type) || bitWidth(lhs.type) < 16 || rhs.type != lhs.type || (result.type != lhs.type && !widens))
    return std::nullopt;
  // A scalar constant is part of a kernel's code, and a call is not worth it.
  if (lhs.isScalar() || rhs.isScalar()) return std::nullopt;

  const Attributes& attributes = instruction.attributes;
  const DimSpan lhsBatch = attributes.ints(Attr::LhsBatchDims);
  const DimSpan rhsBatch = attributes.ints(Attr::RhsBatchDims);
  const DimSpan lhsDepth = attributes.ints(Attr::LhsContractingDims);
  const DimSpan rhsDepth = attributes.ints(Attr::RhsContractingDims);
  const Dims rows = ir::otherDimensions(lhs.rank(), lhsBatch, lhsDepth);
  const Dims all = ir::otherDimensions(result.rank(), {});
  const DimSpan dims = all;
  auto a = layoutOf(lhs, lhsBatch, rows, lhsDepth);
  auto b = layoutOf(rhs, rhsBatch, rhsDepth, ir::otherDimensions(rhs.rank(), rhsBatch, rhsDepth));
  auto c = layoutOf(result, dims.first(lhsBatch.size()), dims.subspan(lhsBatch.size(), rows.size()),
                    dims.subspan(lhsBatch.size() + rows.size()));
  if (!a || !b || !c) return std::nullopt;

  // The result cannot be transposed, so a row-major one is computed as rhs' x lhs'.
  const bool swapped = c->rows.stride != 1;
  if (swapped) {
    std::swap(a, b);
    for (MatrixLayout* layout : {&*a, &*b, &*c}) std::swap(layout->rows, layout->columns);
  }
  const auto left = matrixOf(*a, swapped ? 1 : 0);
  const auto right = matrixOf(*b, swapped ? 0 : 1);
  const auto product = matrixOf(*c, 0);
  if (!left || !right || !product || product->transposed) return std::nullopt;
  return Gemm{.a = *left,
              .b = *right,
              .c = *product,
              .m = static_cast<int>(c->rows.extent),
              .n = static_cast<int>(c->columns.extent),
              .k = static_cast<int>(a->columns.extent),
              .batches = static_cast<int>(c->batch.extent),
              .operandType = lhs.type,
              .resultType = result.type};
}

}  // namespace fusescope::gpu
