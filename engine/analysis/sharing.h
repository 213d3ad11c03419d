#pragma once

#include "engine/hlo/module.h"

namespace fusescope {

// A leaf of an instruction's result and a leaf of one of its operands, by leaf number.
struct SharedPair {
  int output = 0;
  int slot = 0;
  int operandLeaf = 0;
  bool operator==(const SharedPair&) const = default;
};

struct Sharing {
  // Updates in place. A fusion is among them only if it never reads an element that it may have overwritten.
  absl::InlinedVector<SharedPair, 1> must;
  // Each element of the operand is read only to make the same element of this one output.
  absl::InlinedVector<SharedPair, 2> may;
};

// For a kernel. Takes time in proportion to a fusion's body.
Sharing sharingOf(const Module& module, const Instruction& instruction);

// Whether two arrays of equal dimensions put each element at the same address.
bool sameLayout(const Shape& a, const Shape& b);

}  // namespace fusescope
