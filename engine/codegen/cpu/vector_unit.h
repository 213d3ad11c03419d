#pragma once

namespace fusescope::cpu {

// The vector registers that code is shaped for.
struct VectorUnit {
  int bytes = 16;
  int registers = 16;
  bool masks = false;      // Masked loads and stores are as cheap as plain ones.
  bool bf16Pairs = false;  // It multiplies and adds two pairs of bf16 sooner than two of f32.
};

}  // namespace fusescope::cpu
