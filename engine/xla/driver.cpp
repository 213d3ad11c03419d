#include "engine/xla/driver.h"

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include "engine/import/python.h"

namespace fusescope::xla {
namespace {

// Lets our files be imported, and starts the driver.
constexpr const char* kLoader = R"(
import importlib.util, json, sys
order = json.loads(sys.stdin.buffer.readline())
class Ours:
    def find_spec(self, name, *_):
        return importlib.util.spec_from_loader(name, self) if name + ".py" in order["sources"] else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        file = module.__name__ + ".py"
        exec(compile(order["sources"][file], file, "exec"), module.__dict__)
sys.meta_path.insert(0, Ours())
importlib.import_module("driver").serve(order)
)";

// XLA's GpuTargetConfigProto. The limits that no device file has are the same on all that CUDA 12 supports.
std::string targetConfigOf(const GpuSpec& gpu) {
  constexpr int kFirstWithOwnFeatures = 90;
  return absl::StrFormat(
      R"(platform_name: "CUDA" device_description_str: "GPU" gpu_device_info {
           cuda_compute_capability { major: %d minor: %d %s }
           core_count: %d fpus_per_core: %d threads_per_core_limit: %d clock_rate_ghz: %g
           memory_bandwidth: %.0f l2_cache_size: %d device_memory_size: %d
           shared_memory_per_block: %d shared_memory_per_block_optin: %d shared_memory_per_core: %d
           threads_per_warp: 32 threads_per_block_limit: 1024
           registers_per_core_limit: 65536 registers_per_block_limit: 65536
           block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535 })",
      gpu.architecture / 10, gpu.architecture % 10,
      gpu.architecture >= kFirstWithOwnFeatures ? "feature_extension: ACCELERATED_FEATURES" : "", gpu.smCount,
      gpu.lanesPerSm, gpu.threadsPerSm, gpu.clockGhz, gpu.bytesPerSecond, gpu.l2Bytes, gpu.memoryBytes,
      gpu.sharedBytesPerBlock, gpu.sharedBytesPerBlockOptIn, gpu.sharedBytesPerSm);
}

}  // namespace

std::vector<std::string> driverCommand(const std::string& python) { return pythonCommand(python, kLoader); }

std::string asLine(const Json& order) { return order.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"; }

std::string openingLine(Json order) {
  const std::initializer_list<std::pair<const char*, const char*>> sources = {
#include "driver_files.inc"
  };
  for (const auto& [name, text] : sources) order["sources"][name] = text;
  return asLine(order);
}

absl::Status addTarget(Json& order, const Options& options) {
  for (const auto& [key, value] : options.xlaOptions) {
    if (absl::StartsWith(key, "xla_dump")) return badInput("Fusescope sets XLA's dump options itself, such as ", key);
  }
  ASSIGN_OR_RETURN(const Device device, options.device());
  order["options"] = options.xlaOptions;
  order["gpu"] = device.isGpu() ? Json(targetConfigOf(device.gpu())) : Json();
  order["architecture"] = device.isGpu() ? device.gpu().architecture : 0;
  return absl::OkStatus();
}

}  // namespace fusescope::xla
