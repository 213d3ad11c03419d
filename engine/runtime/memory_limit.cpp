#include "engine/runtime/memory_limit.h"

#include <algorithm>
#include <fstream>

#include <absl/strings/str_format.h>
#include <unistd.h>

namespace fusescope {
namespace {

double memoryLimit() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double container = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(physical, container) : physical;
}

}  // namespace

absl::Status checkFitsInMemory(double bytes, absl::string_view what) {
  static const double limit = memoryLimit();
  if (bytes <= limit) return absl::OkStatus();
  constexpr double kGib = 1 << 30;
  return absl::ResourceExhaustedError(
      absl::StrFormat("%s needs %.1f GiB of memory, but this machine has %.1f GiB", what, bytes / kGib, limit / kGib));
}

}  // namespace fusescope
