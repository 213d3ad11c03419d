#pragma once

#include <string>
#include <vector>

#include "engine/codegen/gpu/gpu_kernel.h"
#include "engine/codegen/gpu/toolkit.h"
#include "engine/hlo/printer.h"

namespace fusescope::gpu {

struct Ptx {
  Listing llvmIr, assembly;          // With the instruction that each line was made for. The first only on request.
  std::vector<std::string> entries;  // By launch.
  bool lacksLibdevice = false;       // It calls math functions that it does not hold, so it cannot be assembled.
};

// `architecture` is 90 for sm_90. Safe on any thread.
absl::StatusOr<Ptx> generatePtx(const Kernel& kernel, int architecture, const Toolkit& toolkit,
                                bool withLlvmIr = false);

}  // namespace fusescope::gpu
