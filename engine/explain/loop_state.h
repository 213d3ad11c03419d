#pragma once

#include <optional>

#include "engine/explain/buffer_causes.h"

namespace fusescope {

// Its source line. A fusion that has none takes that of the last instruction in it that has.
std::string lineOf(const Module& module, const Instruction& instruction);

// Which half of a gradient it belongs to, by the scopes that JAX gives it. A kernel with any backward work is backward.
enum class GradientPass : std::uint8_t { Neither, Forward, Backward };
GradientPass passOf(const Module& module, const Instruction& instruction);

// Such as "mul.3 (model.py:41)", without the file's folders.
std::string nameAndLine(const Module& module, const Instruction& instruction);

inline constexpr const char* kSavedForBackward = "saved for the backward pass";

// What the blocks of a step's buffer plan have to do with its loops.
class LoopStates {
 public:
  // The step must outlive it.
  explicit LoopStates(const Step& step);

  // The value in the block, if the forward pass makes it and the backward pass reads it. Otherwise null.
  const Instruction* savedValue(const MemoryReport::Block& block) const;
  // If the block is an element of a loop's state: on its way in, on any trip, or on its way out.
  std::optional<BufferCause> explain(const MemoryReport::Block& block) const;

 private:
  const Step& step_;
  std::vector<const Instruction*> loops_;
};

}  // namespace fusescope
