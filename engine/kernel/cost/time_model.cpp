#include "engine/kernel/cost/time_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "engine/analysis/cost.h"
#include "engine/analysis/trip_count.h"
#include "engine/hlo/graph.h"
#include "engine/kernel/cost/schedule_time.h"
#include "engine/kernel/kernel_list.h"
#include "engine/kernel/schedule/gpu_launch.h"
#include "engine/kernel/schedule/gpu_patterns.h"

namespace fusescope {
namespace {

constexpr double kCpuLaunchSeconds = 50e-9;
// The share of the shorter of compute and memory that hides behind the longer.
constexpr double kOverlap = 0.95;

double toTick(double seconds) { return std::round(seconds * kTicksPerSecond) / kTicksPerSecond; }

// XLA divides in single precision. That moves a time by one tick at most, but ticks decide its order of fusing.
double singleQuotient(double amount, double rate) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::min(amount, kLargest)) / static_cast<float>(std::min(rate, kLargest));
}

KernelTime overlapped(KernelTime time) {
  const double memory = time.read + time.write;
  // Scaled as whole ticks, or halves would round the other way than in XLA.
  const double hiddenTicks = std::round(std::min(time.compute, memory) * kTicksPerSecond) * kOverlap;
  time.total = time.launch + time.compute + memory - toTick(hiddenTicks / kTicksPerSecond);
  return time;
}

// What comes from memory; the rest of a read is the same elements again.
double firstReadBytes(const KernelWork::Read& read) { return std::min(read.bytes, read.arrayBytes); }

double bytesMoved(const KernelWork& work) {
  double bytes = work.bytesWritten;
  for (const KernelWork::Read& read : work.reads) bytes += firstReadBytes(read);
  return bytes;
}

// Small enough that two can be added.
std::int64_t wholeBytes(double bytes) { return std::llround(std::min(bytes, 4e18)); }

KernelTime gpuTime(const Module& module, const KernelWork& work, const GpuSpec& gpu, double launchSeconds) {
  // XLA's tuning constants, the same for every device.
  constexpr double kL2Speedup = 2.5;
  constexpr double kL1Speedup = 8;
  constexpr double kL1BytesPerSm = 2048;
  constexpr double kTransactionBytes = 64;
  constexpr double kBytesPerClockPerBlock = 32;

  const LaunchSize launch = xlaLaunchSize(module, work, gpu);
  const std::int64_t lanes = std::min(launch.blocks, gpu.smCount) * std::min(launch.threadsPerBlock, gpu.lanesPerSm);
  const double flopsPerNanosecond = std::max(1.0, std::floor(2 * gpu.clockGhz * static_cast<double>(lanes)));
  const double cap = static_cast<double>(launch.blocks) * gpu.clockGhz * kGiga * kBytesPerClockPerBlock;

  KernelTime time{.launch = launchSeconds,
                  .compute = toTick(singleQuotient(work.flops, flopsPerNanosecond) / kGiga),
                  .write = toTick(singleQuotient(work.bytesWritten, gpu.bytesPerSecond))};
  for (const KernelWork::Read& read : work.reads) {
    const double first = firstReadBytes(read);
    const double coalescing =
        work.strided ? std::max(1, byteWidth(module[read.value].shape.type)) / kTransactionBytes : 1;
    double again = first < static_cast<double>(gpu.l2Bytes) ? kL2Speedup : coalescing;
    if (again == kL2Speedup && first < kL1BytesPerSm * static_cast<double>(gpu.smCount)) again *= kL1Speedup;
    time.read += toTick(singleQuotient(first, std::min(gpu.bytesPerSecond * coalescing, cap))) +
                 toTick(singleQuotient(read.bytes - first, std::min(gpu.bytesPerSecond * again, cap)));
  }
  return overlapped(time);
}

// Bytes per second at which some cores stream data of a given size, from the nearest level that holds it.
double cpuBandwidth(const CpuSpec& cpu, double cores, double bytes) {
  constexpr double kL1BytesPerClock = 64;
  constexpr double kL2BytesPerClock = 32;
  constexpr double kL3BytesPerClock = 16;
  const double clocks = cores * cpu.clockGhz * kGiga;
  if (bytes <= cores * static_cast<double>(cpu.l1Bytes)) return clocks * kL1BytesPerClock;
  if (bytes <= cores * static_cast<double>(cpu.l2Bytes)) return clocks * kL2BytesPerClock;
  if (bytes <= static_cast<double>(cpu.l3Bytes)) return clocks * kL3BytesPerClock;
  return std::min(cpu.bytesPerSecond, cores * cpu.coreBytesPerSecond);
}

KernelTime cpuTimeOn(double cores, const Module& module, const KernelWork& work, const CpuSpec& cpu, double launch) {
  constexpr double kStridedSlowdown = 4;
  const double bandwidth = cpuBandwidth(cpu, cores, bytesMoved(work));
  const double peak = cores * cpu.clockGhz * kGiga * static_cast<double>(cpu.flopsPerCycle);
  const double slowdown = work.strided || work.emitter == GpuEmitter::Transpose ? kStridedSlowdown : 1;
  KernelTime time{
      .launch = launch, .compute = toTick(work.flops / peak), .write = toTick(work.bytesWritten / bandwidth)};
  for (const KernelWork::Read& read : work.reads) {
    const double first = firstReadBytes(read);
    // A scalar stays in a register. Each core keeps its own copy of anything else that it reads again, if that fits
    // in a nearer cache.
    const double again = module[read.value].shape.isEffectiveScalar() ? 0 : read.bytes - first;
    time.read +=
        toTick(slowdown * first / bandwidth + again / std::max(bandwidth, cpuBandwidth(cpu, cores, first * cores)));
  }
  return overlapped(time);
}

// On one core, or on all if that repays waking them.
KernelTime cpuTime(const Module& module, const KernelWork& work, const CpuSpec& cpu, double launchSeconds) {
  constexpr double kWakeSeconds = 10e-6;
  const KernelTime serial = cpuTimeOn(1, module, work, cpu, launchSeconds);
  if (serial.total <= kWakeSeconds) return serial;
  const KernelTime spread = cpuTimeOn(static_cast<double>(cpu.cores), module, work, cpu, launchSeconds + kWakeSeconds);
  return spread.total < serial.total ? spread : serial;
}

// Takes out of the work the parts of arrays that an update or a scatter leaves where they are.
void runInPlace(const Module& module, const KernelBody& body, KernelWork& work) {
  work.bytesWritten = 0;
  for (const KernelBody::Output& output : body.outputs) {
    const KernelBody::Member* member = &body.members[output.member];
    while (module[member->id].opcode == Opcode::Bitcast && member->operands[0].inside()) {
      member = &body.members[member->operands[0].member];
    }
    const Instruction& result = module[member->id];
    const auto whole = static_cast<double>(result.shape.byteSize());
    const bool scatters = result.opcode == Opcode::Scatter && result.shape.isArray();
    if ((!scatters && result.opcode != Opcode::DynamicUpdateSlice) || member->operands[0].inside()) {
      work.bytesWritten += whole;
      continue;
    }
    const auto update = static_cast<double>(module.operand(result, scatters ? 2 : 1).shape.byteSize());
    work.bytesWritten += update;
    KernelWork::Read& read = *std::ranges::find(work.reads, member->operands[0].id, &KernelWork::Read::value);
    read.bytes = std::max(0.0, read.bytes - (whole - update));
  }
}

}  // namespace

KernelTime& KernelTime::operator+=(const KernelTime& other) {
  total += other.total;
  launch += other.launch;
  compute += other.compute;
  read += other.read;
  write += other.write;
  return *this;
}

TimeModel::TimeModel(const Module& module, const Device& device, std::optional<double> launchSeconds)
    : module_(&module),
      device_(device),
      costs_(device),
      launchSeconds_(toTick(launchSeconds.value_or(device.isGpu() ? kGpuLaunchSeconds : kCpuLaunchSeconds))) {}

KernelTime TimeModel::time(const KernelWork& work) const {
  return device_.isGpu() ? gpuTime(*module_, work, device_.gpu(), launchSeconds_)
                         : cpuTime(*module_, work, device_.cpu(), launchSeconds_);
}

KernelTime TimeModel::time(InstrId id) const {
  return time(profile(bodyOf(*module_, id), (*module_)[id].opcode == Opcode::Fusion).work());
}

namespace {

// As stitch's kernels and Triton's do. XLA's model gives a whole reduction to each thread that reads its result.
bool goesOnFromALargeReduction(const Module& module, const KernelProfile& profile, const KernelBody& body) {
  const bool endsInOne = profile.emitter() == GpuEmitter::Reduction;
  std::vector<bool> broadcast(body.members.size());
  for (std::size_t i = 0; i < body.members.size(); ++i) {
    const Instruction& member = module[body.members[i].id];
    if ((broadcast[i] || !endsInOne) && unnestedReduction(module, member, RuleRevision::Today)) return true;
    for (const KernelBody::Source& source : body.members[i].operands) {
      if (source.inside() && (broadcast[i] || member.opcode == Opcode::Broadcast)) broadcast[source.member] = true;
    }
  }
  return false;
}

// From the stages that the kernel falls into, if it has generated code: an instruction or a KernelBody.
template <class Kernel, class... Given>
std::optional<KernelTime> timeOfStages(const Module& module, const Device& device, const Kernel& kernel,
                                       const Given&... given) {
  const std::int64_t cores = device.isGpu() ? kDefaultCpuCount : device.cpu().cores;
  try {
    return scheduleTime(ir::scheduleForCpu(ir::FusedGraph(module, kernel), given..., cores), device);
  } catch (const ir::Refusal&) {
    return std::nullopt;
  }
}

// By the loop's counter, or else by XLA's annotation.
std::optional<double> knownTrips(const Module& module, const Instruction& loop) {
  if (const std::optional<std::int64_t> counted = tripCount(module, loop)) return static_cast<double>(*counted);
  std::uint64_t noted = 0;
  if (!absl::SimpleAtoi(backendSetting(loop, "/known_trip_count/n"), &noted)) return std::nullopt;
  return static_cast<double>(noted);
}

// Keeps nested loops finite.
constexpr double kMostRuns = 1e18;

// The time of one run of an instruction or a computation.
struct RunTime {
  KernelTime time;
  bool complete = true;

  void add(const RunTime& part, double runs = 1) {
    const auto times = [&](double seconds) { return std::min(kMostRuns, runs * seconds); };
    const KernelTime& each = part.time;
    time += {times(each.total), times(each.launch), times(each.compute), times(each.read), times(each.write)};
    complete = complete && (part.complete || runs == 0);
  }
};

RunTime timeOfControlFlow(const Module& module, const Instruction& caller,
                          absl::flat_hash_map<CompId, RunTime>& times) {
  RunTime sum;
  const Callees callees = caller.callees();
  if (caller.opcode == Opcode::Conditional) {
    const auto secondsOf = [&](CompId branch) { return times[branch].time.total; };
    sum = times[std::ranges::min(callees, {}, secondsOf)];
    sum.complete = std::ranges::all_of(
        callees, [&](CompId branch) { return times[branch].complete && secondsOf(branch) == sum.time.total; });
    return sum;
  }
  const std::optional<double> runs = caller.opcode == Opcode::While ? knownTrips(module, caller) : 1;
  sum.complete = runs.has_value();
  for (const CompId callee : callees) sum.add(times[callee], runs.value_or(1));
  return sum;
}

absl::flat_hash_map<CompId, double> runsOfEach(const Module& module, const std::vector<CompId>& calleesFirst) {
  absl::flat_hash_map<CompId, double> runs = {{module.entry, 1}};
  for (const CompId computation : std::views::reverse(calleesFirst)) {
    for (const InstrId id : module[computation].instructions) {
      const Instruction& caller = module[id];
      if (!hasTrait(caller.opcode, kControlFlow)) continue;
      const double calls =
          runs[computation] * (caller.opcode == Opcode::While ? knownTrips(module, caller).value_or(1) : 1);
      for (const CompId callee : caller.callees()) runs[callee] = std::min(kMostRuns, runs[callee] + calls);
    }
  }
  return runs;
}

}  // namespace

std::optional<Figure> KernelEstimate::seconds() const {
  if (!hasTime) return std::nullopt;
  return Figure{time.total, Figure::Unit::Seconds, Figure::Origin::Estimate, !complete};
}

Figure KernelEstimate::moved() const {
  return {static_cast<double>(bytesMoved), Figure::Unit::Bytes, Figure::Origin::Estimate, !foreignWork.empty()};
}

KernelEstimate estimateKernel(const Module& module, const TimeModel& model, InstrId id) {
  const Instruction& kernel = module[id];
  const KernelBody body = bodyOf(module, id);
  const KernelProfile profile = model.profile(body, true);
  KernelWork work = profile.work();
  runInPlace(module, body, work);
  const Cost cost = costOf(module, kernel);
  const std::optional<double> products = matrixFlops(module, kernel);
  KernelEstimate estimate{.kernel = id,
                          .flops = products.value_or(cost.flops + cost.transcendentals),
                          .foreignWork = foreignWorkOf(module, kernel)};
  if (products) {
    // A library returns its workspace last.
    if (kernel.shape.elements.size() > 1)
      work.bytesWritten -= static_cast<double>(kernel.shape.elements.back().byteSize());
  }
  estimate.bytesMoved = wholeBytes(bytesMoved(work));
  const bool byStages = !model.device().isGpu() || goesOnFromALargeReduction(module, profile, body);
  if (estimate.foreignWork == "fft" && byStages && timeOfStages(module, model.device(), kernel, kernel))
    estimate.foreignWork.clear();
  // Of cuBLAS, cuDNN and Triton we know the work but not the code, so the GPU's peak rates give a lower bound.
  const bool hasKnownWork = products || (absl::StartsWith(estimate.foreignWork, "__triton") && cost.known);
  estimate.complete = estimate.foreignWork.empty();
  estimate.hasTime = estimate.complete || (hasKnownWork && model.device().isGpu());
  if (!estimate.hasTime) return estimate;
  estimate.time =
      (byStages ? timeOfStages(module, model.device(), kernel, kernel) : std::nullopt).value_or(model.time(work));
  return estimate;
}

ModuleEstimate estimateModule(const Module& module, const Device& device) {
  const TimeModel model(module, device);
  const std::vector<CompId> computations = sequentialComputations(module);
  absl::flat_hash_map<CompId, double> runs = runsOfEach(module, computations);
  absl::flat_hash_map<CompId, RunTime> times;
  ModuleEstimate estimate;
  KernelEstimate& total = estimate.total;
  for (const CompId computation : computations) {
    RunTime sum;
    for (const InstrId id : module[computation].instructions) {
      if (hasTrait(module[id].opcode, kControlFlow)) sum.add(timeOfControlFlow(module, module[id], times));
      if (!isKernel(module[id])) continue;
      KernelEstimate& kernel = estimate.kernels.emplace_back(estimateKernel(module, model, id));
      kernel.runs = runs[computation];
      sum.add({kernel.time, kernel.complete});
      estimate.rankingSeconds += kernel.runs * kernel.time.total;
      total.bytesMoved = wholeBytes(static_cast<double>(total.bytesMoved + kernel.bytesMoved));
      total.flops += kernel.flops;
      if (total.foreignWork.empty()) total.foreignWork = kernel.foreignWork;
    }
    times[computation] = sum;
  }
  total.time = times[module.entry].time;
  total.complete = times[module.entry].complete;
  total.hasTime = total.complete || total.time.total > 0;
  return estimate;
}

KernelTime estimateBody(const Module& module, const TimeModel& model, const KernelBody& body) {
  std::optional<KernelProfile> profile;
  if (model.device().isGpu()) profile.emplace(model.profile(body, true));
  if (!profile || goesOnFromALargeReduction(module, *profile, body)) {
    if (const std::optional<KernelTime> time = timeOfStages(module, model.device(), body)) return *time;
  }
  KernelWork work = profile ? profile->work() : model.profile(body, true).work();
  runInPlace(module, body, work);
  return model.time(work);
}

}  // namespace fusescope
