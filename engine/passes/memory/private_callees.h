#pragma once

#include "engine/hlo/editor.h"

namespace fusescope {

// Gives each while, call and conditional its own copy of any computation that something else calls too, since a
// computation's instructions have one slice each. Refuses if the module would grow past the instruction limit.
absl::Status makeCalleesPrivate(Editor& edit);

bool calleesArePrivate(const Module& module);

}  // namespace fusescope
