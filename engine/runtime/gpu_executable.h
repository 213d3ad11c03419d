#pragma once

#include <memory>
#include <stop_token>

#include "engine/runtime/executable.h"
#include "engine/runtime/gpu_device.h"
#include "engine/trace/buffer_plan.h"

namespace fusescope {

// Generates the kernels of a scheduled module as buildKernel() does, and loads them on the device.
absl::StatusOr<std::unique_ptr<Executable>> makeGpuExecutable(const Module& module,
                                                              std::shared_ptr<const BufferPlan> buffers,
                                                              std::unique_ptr<GpuDevice> device, const GpuSpec& gpu,
                                                              std::int64_t sharedBytes,
                                                              const std::stop_token& stop = {});

}  // namespace fusescope
