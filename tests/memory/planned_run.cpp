#include "planned_run.h"

#include <QtGlobal>
#include <algorithm>
#include <map>

#include "engine/runtime/interpreter/interpreter.h"
#include "engine/runtime/jit/cpu_executable.h"
#include "engine/trace/memory_report.h"
#include "tests/support/random_module.h"

namespace fusescope::testing {
namespace {

// Huge as a float or an integer, and not NaN, which a maximum could drop.
constexpr std::byte kPoison{0x7B};

// Of the allocations that a run may write, the parts that no block covers at that time.
std::vector<BufferSlice> deadSlices(const BufferPlan& plan, const MemoryReport& report, int time) {
  std::vector<std::map<std::int64_t, std::int64_t>> live(plan.allocations.size());
  for (const MemoryReport::Block& block : report.blocks) {
    if (block.begin > time || time >= block.end || block.slice.size == 0) continue;
    live[block.slice.allocation][block.slice.offset] = block.slice.offset + block.slice.size;
  }
  std::vector<BufferSlice> dead;
  for (int number = 0; number < std::ssize(live); ++number) {
    const Allocation& allocation = plan.allocations[number];
    if (allocation.source != InstrId::None && !allocation.donated) continue;
    live[number][allocation.size] = allocation.size;
    std::int64_t from = 0;
    for (const auto& [begin, end] : live[number]) {
      if (begin > from) dead.push_back({number, from, begin - from});
      from = end;
    }
  }
  return dead;
}

}  // namespace

Trace planOrDie(const Module& module, const Options& options) {
  absl::StatusOr<Trace> trace = runPipeline(module, options);
  if (trace.ok()) trace = withBuffers(*std::move(trace), options);
  if (!trace.ok()) qFatal("%s: %s", module.header.name.c_str(), trace.status().ToString().c_str());
  return *std::move(trace);
}

Options unfused(const std::string& assigner) {
  return {.passes = std::vector<std::string>(), .settings = {{"buffers", assigner}}};
}

ArenaInterpreter::ArenaInterpreter(const Step& planned) : PlannedExecutable(planned.module, planned.buffers) {
  for (const Allocation& allocation : buffers().allocations) memory_.emplace_back(allocation.size, kPoison);
}

void ArenaInterpreter::read(const BufferSlice& slice, absl::Span<std::byte> bytes) const {
  std::copy_n(memory_[slice.allocation].data() + slice.offset, bytes.size(), bytes.data());
}

void ArenaInterpreter::write(const BufferSlice& slice, absl::Span<const std::byte> bytes) {
  std::copy_n(bytes.data(), bytes.size(), memory_[slice.allocation].data() + slice.offset);
}

absl::StatusOr<Literal> runPoisoned(PlannedExecutable& executable, const MemoryReport& report,
                                    absl::Span<const Literal> arguments) {
  std::map<InstrId, int> times;
  for (int time = 0; time < std::ssize(report.timeline); ++time) {
    times.try_emplace(report.timeline[time].instruction, time);
  }
  RETURN_IF_ERROR(executable.setArguments(arguments));
  RETURN_IF_ERROR(executable.runObserved([&](int call) {
    const int now = times.at(executable.plan().calls[call].kernel);
    for (const int time : {now, now + 1}) {
      for (const BufferSlice& slice : deadSlices(executable.buffers(), report, time)) {
        executable.write(slice, std::vector(slice.size, kPoison));
      }
    }
  }));
  return executable.result();
}

std::string faultInPlan(const Trace& trace, absl::Span<const Literal> arguments, bool generateCode) {
  const absl::StatusOr<Literal> expected = interpret(trace.input(), arguments);
  if (!expected.ok()) return expected.status().ToString();
  const Step& planned = trace.last();
  absl::StatusOr<std::unique_ptr<PlannedExecutable>> executable = std::make_unique<ArenaInterpreter>(planned);
  if (generateCode) executable = makeCpuExecutable(planned.module, planned.buffers, {.threads = 1});
  if (!executable.ok()) return executable.status().ToString();
  const absl::StatusOr<Literal> actual = runPoisoned(**executable, *planned.memory, arguments);
  return actual.ok() ? difference(*expected, *actual, randomModuleTolerance) : actual.status().ToString();
}

}  // namespace fusescope::testing
