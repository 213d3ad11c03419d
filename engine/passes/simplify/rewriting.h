#pragma once

#include "engine/hlo/editor.h"

namespace fusescope {

// Whether a pass may look through the instruction or put something else in its place: we know all that it means,
// and it carries no instruction to a later stage (an order, a sharding, a back end's settings) that would be lost.
bool isPlain(const Editor& edit, const Instruction& instruction);

// Gives the uses of `old` to `replacement`, and removes what that leaves unused.
void replaceAndPrune(Editor& edit, InstrId old, InstrId replacement);

// Removes an instruction that has no users, then operands that lose their last. It leaves roots, parameters, and
// whatever may have a side effect.
void prune(Editor& edit, InstrId id);

// Calls `visit` on each instruction of the sequential computations that is still there, operands first.
absl::Status forEachSequential(Editor& edit, absl::FunctionRef<void(const Instruction&)> visit);

}  // namespace fusescope
