#pragma once

#include <cstdint>
#include <optional>

#include "engine/hlo/module.h"

namespace fusescope::gpu {

// A dot as cuBLAS takes it: a batch of c = a x b, on column-major matrices.
struct Gemm {
  struct Matrix {
    int operand = 0;  // The dot's slot; nothing for c.
    bool transposed = false;
    int leading = 0;  // From one column to the next, as it is stored.
    std::int64_t batchStride = 0;
  };

  Matrix a, b, c;
  int m = 0, n = 0, k = 0, batches = 0;
  ElementType operandType = ElementType::F32, resultType = ElementType::F32;
};

// Present for a dot that is not fused, whose types cuBLAS has, and whose layouts it can follow.
std::optional<Gemm> asGemm(const Module& module, const Instruction& instruction);

}  // namespace fusescope::gpu
