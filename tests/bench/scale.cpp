// How the time to parse and to run the passes grows with the input, and the memory with each whole Trace held.
// Takes HLO files, the smallest first.

#include <algorithm>
#include <chrono>
#include <iostream>

#include <absl/strings/str_format.h>
#include <sys/resource.h>

#include "engine/hlo/units.h"
#include "engine/import/source.h"
#include "engine/pipeline/pipeline.h"

namespace fusescope {
namespace {

class Timer {
 public:
  // The best of three runs.
  template <class Work>
  absl::Status time(const std::string& title, const Work& work) {
    double best = 1e9;
    for (int run = 0; run < 3; ++run) {
      const auto start = std::chrono::steady_clock::now();
      const auto result = work();  // Freeing it is no part of the time.
      RETURN_IF_ERROR(result.status());
      best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const double before = std::exchange(previous_[title], best);
    std::cout << absl::StrFormat("  %-18s %10s %8s   peak so far %s\n", title, formatSeconds(best),
                                 before > 0 ? absl::StrFormat("x%.1f", best / before) : "",
                                 formatBytes(1024.0 * static_cast<double>(usage.ru_maxrss)));
    return absl::OkStatus();
  }

 private:
  std::map<std::string, double> previous_;
};

absl::Status measure(const std::string& path, Timer& timer) {
  std::cout << path << '\n';
  const auto load = [&]() -> absl::StatusOr<Module> {
    ASSIGN_OR_RETURN(const auto source, openSource(path));
    return source->load(0, 0).module;
  };
  RETURN_IF_ERROR(timer.time("read, parse, verify", load));
  ASSIGN_OR_RETURN(const Module module, load());
  for (const std::string target : {"cpu", "h100"})
    RETURN_IF_ERROR(timer.time("passes for " + target, [&] { return runPipeline(module, {.target = target}); }));
  return absl::OkStatus();
}

}  // namespace
}  // namespace fusescope

int main(int argc, char** argv) {
  fusescope::Timer timer;
  for (int i = 1; i < argc; ++i) {
    if (const absl::Status status = fusescope::measure(argv[i], timer); !status.ok()) {
      std::cerr << status.message() << '\n';
      return 1;
    }
  }
}
