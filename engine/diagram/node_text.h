#pragma once

#include <string>

#include "engine/hlo/module.h"

// What a box says of its instruction, on the screen and in exported pictures.
namespace fusescope {

struct NodeText {
  std::string title, detail;
  std::string summary;  // Of a fusion: its opcodes, the costly ones first.
};
NodeText nodeText(const Module& module, const Instruction& instruction);

// For an operand that is named on its user: a scalar constant's value, and otherwise the name.
std::string stubText(const Module& module, const Instruction& instruction);
// "f32[4,128]"; a long tuple is only counted.
std::string shapeLabel(const Shape& shape);
// The opcode with what tells it from others of its kind: a parameter's number, a custom-call's target, and so on.
std::string operationLabel(const Module& module, const Instruction& instruction);
// The instructions of a fusion's body that do something; 1 for any other instruction.
int operationCount(const Module& module, const Instruction& instruction);

}  // namespace fusescope
