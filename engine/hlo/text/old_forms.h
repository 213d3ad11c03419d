#pragma once

#include "engine/hlo/module.h"

// What XLA wrote between 2018 and 2022 and no longer reads, and today's form of each.
namespace fusescope::text {

// Sets the opcode, and any attribute that its old spelling implied. False if the spelling is not an old one.
bool setOldOpcode(Instruction& instruction, absl::string_view spelling);

// The key itself, unless it has been renamed.
absl::string_view currentKey(absl::string_view key);

// Appends the instruction in today's form, with any nameless helpers that this needs, and returns what its name
// now stands for.
InstrId appendInCurrentForm(Module& module, CompId computation, Instruction instruction);

}  // namespace fusescope::text
