#pragma once

namespace fusescope::cpu {

// The vector registers that code is shaped for.
struct VectorUnit {
  int bytes = 16;
  int registers = 16;
  bool masks = false;  // Masked loads and stores are as cheap as plain ones.
};

}  // namespace fusescope::cpu
