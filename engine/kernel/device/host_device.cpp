// Measures the machine that this process runs on. Each figure is the best of many short trials, since other work can
// only lower it.
#include "engine/kernel/device/host_device.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <latch>
#include <sstream>
#include <thread>

#include <absl/functional/function_ref.h>
#include <nlohmann/json.hpp>

#include "engine/base/machine.h"
#include "engine/base/stopwatch.h"
#include "engine/base/whole_file.h"

namespace fusescope {
namespace {

constexpr double kSecondsPerFigure = 0.25;

// Trials a second, when that many threads take one each at the same time.
double bestRate(int threads, absl::FunctionRef<void(int thread)> trial) {
  double best = 0;
  for (const Stopwatch all; best == 0 || all.seconds() < kSecondsPerFigure;) {
    std::latch ready(threads);
    std::vector<std::pair<double, double>> spans(threads);
    std::vector<std::jthread> team;
    team.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      team.emplace_back([&, thread] {
        ready.arrive_and_wait();
        spans[thread].first = all.seconds();
        trial(thread);
        spans[thread].second = all.seconds();
      });
    }
    team.clear();
    const double end = std::ranges::max(spans, {}, &std::pair<double, double>::second).second;
    best = std::max(best, threads / (end - std::ranges::min(spans).first));
  }
  return best;
}

// A chain of additions, each of which takes one cycle.
double measureClock() {
  constexpr int kSteps = 1 << 18;
  const auto chain = [](int /*thread*/) {
    std::uint64_t sum = 1;
    std::uint64_t term = 1;
#pragma GCC unroll 16
    for (int step = 0; step < kSteps; ++step) {
      asm volatile("" : "+r"(sum), "+r"(term));
      sum += term;
    }
  };
  return kSteps * bestRate(1, chain);
}

constexpr int kProbeSteps = 1 << 19;
constexpr int kProbeChains = 12;

template <class Vector>
[[gnu::always_inline]] inline void multiplyAndAdd() {
  volatile float unknown = 0.5F;
  std::array<Vector, kProbeChains> sums{};
  for (Vector& sum : sums) sum += unknown;
  const Vector factor = Vector{} + unknown;
  for (int step = 0; step < kProbeSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
#pragma GCC unroll 12
  for (const Vector& sum : sums) unknown = sum[0];
}

using Floats4 = float __attribute__((vector_size(16)));
void probe4Lanes(int /*thread*/) { multiplyAndAdd<Floats4>(); }
#ifdef __x86_64__
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));
[[gnu::target("avx2,fma")]] void probe8Lanes(int /*thread*/) { multiplyAndAdd<Floats8>(); }
[[gnu::target("avx512f")]] void probe16Lanes(int /*thread*/) { multiplyAndAdd<Floats16>(); }
#endif

double measureFlops(int cores) {
  constexpr double kFlopsPerLane = 2.0 * kProbeSteps * kProbeChains;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw")) return 16 * kFlopsPerLane * bestRate(cores, probe16Lanes);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return 8 * kFlopsPerLane * bestRate(cores, probe8Lanes);
#endif
  return 4 * kFlopsPerLane * bestRate(cores, probe4Lanes);
}

// Adds one half of each thread's share to the other: two reads and a write.
double measureBandwidth(std::vector<Floats4>& memory, int threads) {
  const std::size_t half = memory.size() / 2 / threads;
  const auto add = [&](int thread) {
    Floats4* share = memory.data() + 2 * half * thread;
    for (std::size_t i = 0; i < half; ++i) share[i] += share[half + i];
  };
  return 3.0 * static_cast<double>(half * sizeof(Floats4)) * bestRate(threads, add);
}

std::string describeHost(int cores) {
  const CpuSpec& usual = builtInDevices().front().cpu();
  const std::int64_t lastCache = cacheBytes(3).value_or(usual.l3Bytes);
  std::vector<Floats4> memory(std::clamp<std::int64_t>(3 * lastCache, 64 << 20, 384 << 20) / sizeof(Floats4));
  const double clock = measureClock();
  const auto inGiga = [](double rate) { return std::max(0.1, std::round(10 * rate / kGiga) / 10); };
  return nlohmann::ordered_json{{"kind", "cpu"},
                                {"title", absl::StrCat(cores, "-core host CPU")},
                                {"cores", cores},
                                {"clock_ghz", inGiga(clock)},
                                {"flops_per_cycle", std::max(1L, std::lround(measureFlops(cores) / cores / clock))},
                                {"l1_bytes", cacheBytes(1).value_or(usual.l1Bytes)},
                                {"l2_bytes", cacheBytes(2).value_or(usual.l2Bytes)},
                                {"l3_bytes", lastCache},
                                {"bandwidth_gb_per_second", inGiga(measureBandwidth(memory, cores))},
                                {"core_bandwidth_gb_per_second", inGiga(measureBandwidth(memory, 1))}}
      .dump(2);
}

// Empty if the user has no cache. Machines may share a home, so the name says which this is.
std::filesystem::path keptAt(int cores) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const std::string name = absl::StrCat("fusescope/host/", cores, "x", safeFileName(processorName()), ".json");
  if (cache != nullptr && *cache != '\0') return std::filesystem::path(cache) / name;
  return home != nullptr && *home != '\0' ? std::filesystem::path(home) / ".cache" / name : std::filesystem::path();
}

Device recallOrMeasure() {
  const int cores = availableThreads();
  const std::filesystem::path path = keptAt(cores);
  std::ostringstream kept;
  kept << std::ifstream(path).rdbuf();
  if (absl::StatusOr<Device> device = parseDevice(kHostTarget, kept.str()); device.ok() && !device->isGpu())
    return *std::move(device);
  const std::string text = describeHost(cores) + "\n";
  // If it cannot be kept, the next process measures again.
  if (!path.empty()) writeFiles(path.parent_path(), {{path.filename(), text}}).IgnoreError();
  absl::StatusOr<Device> device = parseDevice(kHostTarget, text);
  FUSESCOPE_CHECK(device.ok());
  return *std::move(device);
}

}  // namespace

const Device& hostDevice() {
  static const Device device = recallOrMeasure();
  return device;
}

}  // namespace fusescope
