#include "engine/base/machine.h"

#include <algorithm>
#include <fstream>
#include <thread>

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <sched.h>
#include <unistd.h>

namespace fusescope {
namespace {

double memoryLimit() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double container = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(physical, container) : physical;
}

}  // namespace

int availableThreads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

std::string processorName() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (absl::StartsWith(line, "model name")) return line.substr(std::min(line.size(), line.find(':') + 2));
  }
  return "cpu";
}

std::optional<std::int64_t> cacheBytes(int level) {
  const std::int64_t bytes = sysconf(level == 1   ? _SC_LEVEL1_DCACHE_SIZE
                                     : level == 2 ? _SC_LEVEL2_CACHE_SIZE
                                                  : _SC_LEVEL3_CACHE_SIZE);
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

absl::Status checkFitsInMemory(double bytes, absl::string_view what) {
  static const double limit = memoryLimit();
  if (bytes <= limit) return absl::OkStatus();
  constexpr double kGib = 1 << 30;
  return absl::ResourceExhaustedError(
      absl::StrFormat("%s needs %.1f GiB of memory, but this machine has %.1f GiB", what, bytes / kGib, limit / kGib));
}

}  // namespace fusescope
