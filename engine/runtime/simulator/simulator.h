#pragma once

#include <memory>

#include "engine/runtime/gpu_device.h"

namespace fusescope {

// A device that runs the LLVM IR of GPU kernels on the host, one block after another. A launch fails at the first
// access out of bounds or out of alignment, barrier or shuffle that some threads miss, read of shared memory that
// nothing has written, or race on shared memory. Its times mean nothing. It needs no kernel after loading it.
absl::StatusOr<std::unique_ptr<GpuDevice>> makeSimulator();

// Aligned to 16 bytes, as kernels take it to be. All ones is a NaN in every float type, so an element that no thread
// wrote stands out.
std::vector<std::byte> simulatedMemory(std::int64_t bytes);

}  // namespace fusescope
