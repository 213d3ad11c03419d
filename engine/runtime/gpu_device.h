#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "engine/codegen/gpu/gpu_kernel.h"
#include "engine/codegen/gpu/library_call.h"

namespace fusescope {

// A GPU, or the simulator. Work happens in the order in which it is given, and memory lasts as long as the device.
class GpuDevice {
 public:
  using Address = std::uint64_t;

  virtual ~GpuDevice() = default;

  // Aligned for any load.
  virtual absl::StatusOr<Address> allocate(std::int64_t bytes) = 0;
  virtual absl::Status write(Address to, absl::Span<const std::byte> bytes) = 0;
  virtual absl::Status read(Address from, absl::Span<std::byte> bytes) = 0;
  virtual absl::Status copy(Address from, Address to, std::int64_t bytes) = 0;

  // Compiles a kernel, and gives the number of its first launch; the others follow. The kernel must outlive its use.
  virtual absl::StatusOr<int> load(const gpu::Kernel& kernel) = 0;
  // One address for each of the launch's arguments.
  virtual absl::Status launch(int number, absl::Span<const Address> arguments) = 0;
  virtual bool hasMatrixLibrary() const { return false; }
  virtual absl::Status multiply(const gpu::Gemm& /*gemm*/, Address /*a*/, Address /*b*/, Address /*c*/) {
    return absl::UnimplementedError("this device has no matrix library");
  }
  // Waits for all work so far.
  virtual absl::Status finish() { return absl::OkStatus(); }

  // The seconds that the work between the two took, if the device has a clock.
  virtual absl::Status startClock() { return absl::OkStatus(); }
  virtual absl::StatusOr<std::optional<double>> stopClock() { return std::nullopt; }
};

}  // namespace fusescope
