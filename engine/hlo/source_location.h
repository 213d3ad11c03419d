#pragma once

#include <string>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

struct SourceLocation {
  std::string file, function;
  std::int64_t line = 0, column = 0;
};

// Where in the user's program an instruction came from, innermost frame first. Empty if the module does not say.
std::vector<SourceLocation> sourceStack(const Module& module, const Instruction& instruction);

// The innermost frame as "model.py:41", or nothing.
std::string sourceLine(const Module& module, const Instruction& instruction);

}  // namespace fusescope
