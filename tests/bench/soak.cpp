// bench_soak FIRST END: runs the random stencil modules of seeds FIRST to END - 1 under every heuristic, on the CPU and
// on the GPU simulator. Prints each seed that fails, crashes or hangs, and then what the modules reached.

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cpu/every_plan.h"

namespace {

constexpr unsigned kSecondsPerSeed = 600;
constexpr std::uint64_t kSeedsPerLine = 250;

// In memory that outlives a child's crash.
struct Tally {
  std::atomic<std::uint64_t> seed, failures;
};

void soak(Tally& tally, std::uint64_t end) {
  const std::uint64_t first = tally.seed;
  fusescope::testing::Reached reached;
  for (; tally.seed < end; ++tally.seed) {
    alarm(kSecondsPerSeed);
    const std::string fault = fusescope::testing::checkEveryPlan(tally.seed, reached);
    if (!fault.empty()) {
      ++tally.failures;
      absl::PrintF("FAILED %s", fault);
    }
    if ((tally.seed + 1) % kSeedsPerLine == 0)
      absl::PrintF("up to seed %d: %d failed\n", tally.seed.load(), tally.failures.load());
    std::fflush(stdout);
  }
  absl::PrintF("of %d modules:", end - first);
  for (const auto& [feature, count] : reached) absl::PrintF(" %s %d;", feature, count);
  absl::PrintF("\n");
}

}  // namespace

int main(int argc, char** argv) {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &first) || !absl::SimpleAtoi(argv[2], &end) || first >= end) {
    absl::FPrintF(stderr, "usage: bench_soak FIRST END\n");
    return 2;
  }
  void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 2;
  Tally& tally = *new (memory) Tally{first, 0};
  while (tally.seed < end) {
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
      soak(tally, end);
      return 0;
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return 2;
    if (status == 0) break;
    ++tally.failures;
    absl::PrintF("FAILED seed %d: ended with wait status %d\n", tally.seed++, status);
  }
  absl::PrintF("seeds %d to %d: %d failed\n", first, end - 1, tally.failures.load());
  return tally.failures == 0 ? 0 : 1;
}
