#include "engine/overview/work_kind.h"

#include <algorithm>

#include "engine/diagram/node_text.h"
#include "engine/kernel/cost/op_costs.h"
#include "engine/kernel/kernel_list.h"
#include "engine/trace/lineage.h"

namespace fusescope {
namespace {

// The elements that it computes or reads, whichever are more.
std::int64_t extentOfWork(const Module& module, const Instruction& instruction) {
  const WorkKind kind = kindOfWork(module, instruction);
  if (kind == WorkKind::Other) return 0;
  if (instruction.opcode == Opcode::DynamicUpdateSlice) return module.operand(instruction, 1).shape.elementCount();
  if (instruction.opcode == Opcode::Scatter) return module[instruction.operands.back()].shape.elementCount();
  std::int64_t extent = instruction.shape.elementCount();
  if (kind == WorkKind::Movement) return extent;
  for (const InstrId operand : instruction.operands) extent = std::max(extent, module[operand].shape.elementCount());
  return extent;
}

}  // namespace

const Instruction& mainWorkOf(const Module& module, InstrId kernel) {
  if (module[kernel].opcode != Opcode::Fusion) return module[kernel];
  const std::vector<InstrId> work = workOf(module, kernel);
  std::int64_t most = 0;
  for (const InstrId id : work) most = std::max(most, extentOfWork(module, module[id]));
  const auto rank = [&](InstrId id) {
    const WorkKind kind = kindOfWork(module, module[id]);
    // Arithmetic on a few indices does not make a large gather elementwise.
    const bool isMinor = kind >= WorkKind::Elementwise && extentOfWork(module, module[id]) <= most / 8;
    return std::tuple(isMinor, kind, hasTrait(module[id].opcode, kCheap));
  };
  return module[work.empty() ? kernel : std::ranges::min(work, {}, rank)];
}

WorkKind kindOfWork(const Module& module, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Dot:
    case Opcode::ScaledDot:
    case Opcode::RaggedDot:
    case Opcode::Convolution:
      return WorkKind::Product;
    case Opcode::CustomCall:
      return matrixFlops(module, instruction) ? WorkKind::Product : WorkKind::Library;
    case Opcode::Fft:
    case Opcode::Cholesky:
    case Opcode::TriangularSolve:
      return WorkKind::Library;
    case Opcode::Reduce:
    case Opcode::ReduceWindow:
    case Opcode::SelectAndScatter:
    case Opcode::Scan:
    case Opcode::Sort:
    case Opcode::Topk:
    case Opcode::BatchNormTraining:
    case Opcode::BatchNormGrad:
      return WorkKind::Reduction;
    case Opcode::Copy:
    case Opcode::CopyStart:
    case Opcode::CopyDone:
    case Opcode::Reshape:
    case Opcode::Broadcast:
    case Opcode::Transpose:
    case Opcode::Reverse:
    case Opcode::Concatenate:
    case Opcode::Slice:
    case Opcode::Pad:
    case Opcode::DynamicSlice:
    case Opcode::DynamicUpdateSlice:
    case Opcode::Gather:
    case Opcode::Scatter:
      return WorkKind::Movement;
    default:
      if (hasTrait(instruction.opcode, kCollective)) return WorkKind::Collective;
      return isKernel(instruction) && hasTrait(instruction.opcode, kElementwise) ? WorkKind::Elementwise
                                                                                 : WorkKind::Other;
  }
}

std::string describeWork(const Module& module, const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const bool showsFirst = shape.isTuple() && !shape.elements.empty() && isKernel(instruction);
  return absl::StrCat(operationLabel(module, instruction), " ",
                      shapeLabel(showsFirst ? shape.elements.front() : shape));
}

}  // namespace fusescope
