#include "engine/kernel/cost/schedule_time.h"

#include <algorithm>
#include <bit>

namespace fusescope {
namespace {

// The share of the shorter of compute and memory that hides behind the longer.
constexpr double kCpuOverlap = 0.5;
constexpr double kGpuOverlap = 0.7;

// A tiny stage is written into the loop around it, and costs next to nothing to call.
constexpr double kLeastCallSeconds = 1e-9;
constexpr double kCallSeconds = 50e-9;
constexpr double kWakeSeconds = 2.5e-6;
// Of the peak in flops: a loop's operations are seldom fused, and a product's are.
constexpr double kLoopEfficiency = 0.41;
constexpr double kProductEfficiency = 0.7;
constexpr double kL2BytesPerClock = 24;
constexpr double kL3BytesPerClock = 6;
// A line must first be taken from the core that last read it.
constexpr double kWrittenBytesPerClock = 4.8;
constexpr double kColdShare = 0.25;

KernelTime withStageTotal(KernelTime time, double overlap) {
  const double memory = time.read + time.write;
  time.total = time.launch + time.compute + memory - overlap * std::min(time.compute, memory);
  return time;
}

// An array is taken to come from the nearest cache that holds several of its size. That leaves out what else a
// kernel touches, so that joining two kernels never makes the same array look slower.
double bandwidth(const CpuSpec& cpu, double cores, const ir::CpuWork::Transfer& transfer) {
  constexpr double kArraysAtOnce = 4;
  const double bytes = kArraysAtOnce * transfer.arrayBytes;
  const double ofMemory = std::min(cpu.bytesPerSecond, cores * cpu.coreBytesPerSecond);
  if (bytes > static_cast<double>(cpu.l3Bytes)) return ofMemory;
  const double perClock = transfer.written                                    ? kWrittenBytesPerClock
                          : bytes <= cores * static_cast<double>(cpu.l2Bytes) ? kL2BytesPerClock
                                                                              : kL3BytesPerClock;
  return std::max(ofMemory, cores * cpu.clockGhz * kGiga * perClock);
}

KernelTime timeOn(const ir::CpuStage& stage, const CpuSpec& cpu) {
  // Whole tiles may give a few tasks less than were asked for, which should not decide between two plans.
  const auto tasks = static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(stage.split.taskCount())));
  const double cores = std::min(tasks, static_cast<double>(cpu.cores));
  const double peak = cores * cpu.clockGhz * kGiga * static_cast<double>(cpu.flopsPerCycle);
  const double compute =
      (stage.work.effort / kLoopEfficiency + 2 * stage.work.productLanes / kProductEfficiency) / peak;
  KernelTime time{.launch = cores > 1 ? kWakeSeconds : std::min(kCallSeconds, compute * compute / kCallSeconds),
                  .compute = compute};
  for (const ir::CpuWork::Transfer& transfer : stage.work.transfers)
    (transfer.written ? time.write : time.read) += transfer.bytes / bandwidth(cpu, cores, transfer);
  return withStageTotal(time, kCpuOverlap);
}

KernelTime timeOn(const ir::CpuStage& stage, const GpuSpec& gpu) {
  const double peak = static_cast<double>(gpu.smCount * gpu.lanesPerSm) * gpu.clockGhz * kGiga;
  KernelTime time{.launch = kGpuLaunchSeconds, .compute = (stage.work.operations + stage.work.products) / peak};
  for (const ir::CpuWork::Transfer& transfer : stage.work.transfers)
    (transfer.written ? time.write : time.read) += transfer.bytes / gpu.bytesPerSecond;
  return withStageTotal(time, kGpuOverlap);
}

}  // namespace

KernelTime scheduleTime(const ir::CpuSchedule& schedule, const Device& device) {
  KernelTime total =
      device.isGpu() ? KernelTime{} : KernelTime{.total = kLeastCallSeconds, .launch = kLeastCallSeconds};
  for (const ir::CpuStage& stage : schedule.stages)
    total += std::visit([&](const auto& spec) { return timeOn(stage, spec); }, device.spec);
  if (device.isGpu()) return total;
  // Scratch lies outside the arena, whose lines the kernels before have kept warm.
  const double cold = kColdShare * static_cast<double>(schedule.sharedScratchBytes) / device.cpu().bytesPerSecond;
  return total += {.total = cold, .write = cold};
}

}  // namespace fusescope
