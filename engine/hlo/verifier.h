#pragma once

#include "engine/hlo/module.h"
#include "engine/hlo/status.h"

namespace fusescope {

// Checks structure, attributes and shapes. Whatever passes can be walked and indexed without further checks.
// The error names the instruction and the figures that disagree, and carries its position.
absl::Status verify(const Module& module);

// The same for one instruction whose operands and callees are known to be sound.
absl::Status verifyInstruction(const Module& module, const Instruction& instruction);

}  // namespace fusescope
