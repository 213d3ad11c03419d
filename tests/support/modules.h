#pragma once

#include <string>

#include "engine/hlo/module.h"

namespace fusescope::testing {

// These end the test run with a message if the text, the file or the name is wrong.
Module parseOrDie(const std::string& text);
std::string readFixture(const std::string& relative);
Module loadFixture(const std::string& relative);
InstrId idOf(const Module& module, const std::string& name);

// The instruction as a tree of opcodes, such as "add(negate(parameter),constant)".
std::string expressionOf(const Module& module, InstrId id);
// Over all computations, fusion bodies included.
int countOpcode(const Module& module, Opcode opcode);

}  // namespace fusescope::testing
