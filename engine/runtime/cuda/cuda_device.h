#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/codegen/gpu/toolkit.h"
#include "engine/runtime/gpu_device.h"

namespace fusescope {

// As dlopen() takes them.
struct CudaLibraries {
  std::string driver = "libcuda.so.1";
  // The first that loads is used. With none, dots run as generated kernels.
  std::vector<std::string> cublas = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"};
};

// The first GPU that the driver shows. Code is generated for `architecture`, or for the GPU's own if that is older.
// Unavailable if there is no driver or no GPU.
absl::StatusOr<std::unique_ptr<GpuDevice>> makeCudaDevice(int architecture, gpu::Toolkit toolkit,
                                                          const CudaLibraries& libraries = {});

}  // namespace fusescope
