#include <algorithm>

#include "engine/passes/simplify/rewriting.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

bool movesNoData(const Instruction& instruction, const Shape& from) {
  const Shape& to = instruction.shape;
  if (from.type != to.type || from.dynamicDims != 0 || from.layoutDetails != to.layoutDetails) return false;
  // Tiles follow the dimensions, so a tiled array moves even when the order stays.
  if (from.layoutDetails.starts_with("T")) return false;
  Dims order = memoryOrder(to);
  if (instruction.opcode == Opcode::Reshape) {
    return std::ranges::is_sorted(order, std::greater()) && std::ranges::is_sorted(memoryOrder(from), std::greater());
  }
  for (std::int64_t& dim : order) dim = instruction.attributes.dimensions()[dim];
  return order == memoryOrder(from);
}

}  // namespace

absl::Status reshapesToBitcasts(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& instruction) {
    if (instruction.opcode != Opcode::Reshape && instruction.opcode != Opcode::Transpose) return;
    if (instruction.isOpaque() || instruction.shape.dynamicDims != 0) return;
    if (!movesNoData(instruction, edit[instruction.operands[0]].shape)) return;
    edit.update(instruction.id, [](Instruction& changed) {
      changed.opcode = Opcode::Bitcast;
      changed.attributes.erase(Attr::Dimensions);
      changed.attributes.erase(Attr::InferredDimension);
    });
  });
}

}  // namespace fusescope
