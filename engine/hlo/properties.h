#pragma once

#include <cstdint>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

// Result element i depends only on element i of each operand. As in XLA, a constant counts.
bool isElementwise(const Module& module, const Instruction& instruction);

// Which instructions have side effects, themselves or in a computation that they call. It stays right through
// edits that add or remove no side effect.
class SideEffects {
 public:
  explicit SideEffects(const Module& module);
  bool operator()(const Instruction& instruction) const;

 private:
  bool isPartitioned_ = false;
  std::vector<bool> computations_;
};

}  // namespace fusescope
