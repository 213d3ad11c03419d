#pragma once

#include "engine/hlo/editor.h"

namespace fusescope {

// What a rule of the algebraic simplifier sees, one instruction, and the edits that it can make. Each edit returns
// whether it was made.
class Rewrite {
 public:
  Rewrite(Editor& edit, InstrId id, std::vector<InstrId>& revisit) : edit_(edit), it_(edit[id]), revisit_(revisit) {}

  const Instruction& it() const { return it_; }
  const Instruction& operator[](InstrId id) const { return edit_[id]; }
  const Instruction& operand(std::size_t slot) const { return edit_[it_.operands[slot]]; }
  const Module& module() const { return edit_.module(); }
  // The instruction, if it has that opcode and a rule may look through it.
  const Instruction* as(InstrId id, Opcode opcode) const;
  const Instruction* operandAs(std::size_t slot, Opcode opcode) const { return as(it_.operands[slot], opcode); }
  // The one value of all the operand's elements, if it is a constant or a broadcast of one.
  const Literal* uniformOperand(std::size_t slot) const;

  // Refuses if the layouts differ, since a bitcast would notice.
  bool becomes(InstrId same);
  // Keeps the name and the shape.
  bool becomes(Opcode opcode, Operands operands, Attributes attributes = {});
  bool becomesBroadcast(InstrId operand, DimSpan dimensions);
  InstrId add(Instruction instruction);
  // An array of the instruction's shape, every element `value`.
  InstrId addUniform(double value);

 private:
  Editor& edit_;
  const Instruction& it_;
  std::vector<InstrId>& revisit_;
};

bool simplifyMovement(Rewrite& rewrite);
bool simplifyArithmetic(Rewrite& rewrite);

}  // namespace fusescope
