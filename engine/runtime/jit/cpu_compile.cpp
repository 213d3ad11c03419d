#include "engine/runtime/jit/cpu_compile.h"

#include <algorithm>
#include <mutex>

#include <absl/container/flat_hash_map.h>

#include "engine/base/machine.h"
#include "engine/codegen/cpu/compiler.h"
#include "engine/codegen/cpu/kernel_builder.h"
#include "engine/codegen/cpu/lowering.h"
#include "engine/codegen/cpu/whole_loop.h"
#include "engine/runtime/thread_pool.h"

namespace fusescope {
namespace {

// Each object costs about as much as a small kernel, but several share the work among the threads.
constexpr std::size_t kMostKernelsPerObject = 24;
// What a few cores can count on keeping of a shared last-level cache.
constexpr std::int64_t kCachedBytes = std::int64_t{16} << 20;
constexpr std::int64_t kFewestStreamedBytes = std::int64_t{256} << 10;
constexpr std::int64_t kCacheLine = 64;

bool overlap(const BufferSlice& a, const BufferSlice& b) {
  return a.allocation == b.allocation && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

bool reads(const KernelCall& call, const BufferSlice& slice) {
  return std::ranges::any_of(call.operands, [&](const auto& leaves) {
    return std::ranges::any_of(leaves, [&](const BufferSlice& leaf) { return overlap(leaf, slice); });
  });
}

void markRepeated(const std::vector<Thunk>& thunks, bool inLoop, std::vector<bool>& repeated) {
  for (const Thunk& thunk : thunks) {
    if (thunk.kind == Thunk::Kind::Kernel) repeated[thunk.call] = inLoop;
    for (const std::vector<Thunk>& body : thunk.bodies)
      markRepeated(body, inLoop || thunk.kind == Thunk::Kind::While, repeated);
  }
}

// One of the `arrays` of a cpu::StageFunction: a slice, or a constant inside the kernel.
using KernelArgument = std::pair<BufferSlice, std::shared_ptr<const Literal>>;

std::vector<KernelArgument> argumentsOf(const ir::Kernel& kernel, const KernelCall& call) {
  std::vector<KernelArgument> arguments;
  for (const ir::Buffer& buffer : kernel.buffers) {
    if (!cpu::isArgument(buffer)) continue;
    BufferSlice& slice = arguments.emplace_back(BufferSlice(), buffer.literal).first;
    if (buffer.kind == ir::Buffer::Kind::Operand) slice = call.operands[buffer.operand][buffer.leaf];
    if (buffer.kind == ir::Buffer::Kind::Result) slice = call.results[buffer.leaf];
  }
  return arguments;
}

void placeArguments(const std::vector<std::vector<KernelArgument>>& byCall, int planned, CpuProgram& program) {
  absl::flat_hash_map<const Literal*, int> allocations;
  for (std::size_t call = 0; call < byCall.size(); ++call) {
    for (auto [slice, constant] : byCall[call]) {
      if (constant != nullptr) {
        const absl::Span<const std::byte> bytes = constant->bytes();
        const int next = planned + static_cast<int>(allocations.size());
        slice = {allocations.try_emplace(constant.get(), next).first->second, 0, std::ssize(bytes)};
        program.constants.try_emplace(slice.allocation, reinterpret_cast<const char*>(bytes.data()), bytes.size());
      }
      program.calls[call].arguments.push_back(slice);
    }
  }
}

std::vector<cpu::WholeLoop::Variable> variablesAmong(const std::vector<BufferSlice>& arrays) {
  constexpr std::int64_t kLargestVariable = 256;
  std::map<std::pair<int, std::int64_t>, cpu::WholeLoop::Variable> byStart;
  for (int place = 0; place < std::ssize(arrays); ++place) {
    cpu::WholeLoop::Variable& variable = byStart[{arrays[place].allocation, arrays[place].offset}];
    variable.places.push_back(place);
    variable.bytes = std::max(variable.bytes, arrays[place].size);
  }
  std::vector<cpu::WholeLoop::Variable> variables;
  for (const auto& [start, variable] : byStart) {
    const BufferSlice whole = {start.first, start.second, variable.bytes};
    const auto intrudes = [&](const BufferSlice& other) {
      return other.offset != whole.offset && overlap(other, whole);
    };
    if (whole.size > 0 && whole.size <= kLargestVariable && std::ranges::none_of(arrays, intrudes))
      variables.push_back(variable);
  }
  std::ranges::sort(variables);
  return variables;
}

// Gives each loop of tiny kernels one more call, which takes the place of its body. The kernels stay, for a profile.
class LoopJoiner {
 public:
  explicit LoopJoiner(CpuBuild& build) : kernels_(build.kernels), program_(build.program) { visit(program_.thunks); }

  std::vector<cpu::WholeLoop> loops;

 private:
  void visit(std::vector<Thunk>& thunks) {
    for (Thunk& thunk : thunks) {
      if (thunk.kind == Thunk::Kind::While && join(thunk)) continue;
      for (std::vector<Thunk>& body : thunk.bodies) visit(body);
    }
  }

  bool join(Thunk& thunk) {
    cpu::WholeLoop loop{absl::StrCat("loop", loops.size())};
    CpuProgram::Call joined{.arguments = {thunk.selector}};
    for (const bool inBody : {true, false}) {
      for (const Thunk& inner : thunk.bodies[inBody ? 1 : 0]) {
        if (inner.kind != Thunk::Kind::Kernel || program_.calls[inner.call].routine < 0) return false;
        const CpuProgram::Call& call = program_.calls[inner.call];
        (inBody ? loop.body : loop.condition).push_back(&kernels_[call.routine]);
        std::ranges::copy(call.arguments, std::back_inserter(joined.arguments));
      }
    }
    if (!suitsWholeLoop(loop)) return false;
    loop.variables = variablesAmong(joined.arguments);
    const auto [known, isNew] =
        routines_.try_emplace({loop.condition, loop.body, loop.variables}, program_.routines.size());
    if (isNew) {
      program_.routines.push_back({{.symbol = loop.name}});
      loops.push_back(std::move(loop));
    }
    joined.routine = known->second;
    thunk.bodies[1] = {{.call = static_cast<int>(program_.calls.size())}};
    program_.calls.push_back(std::move(joined));
    return true;
  }

  using Kernels = std::vector<const ir::Kernel*>;
  const std::vector<ir::Kernel>& kernels_;
  CpuProgram& program_;
  std::map<std::tuple<Kernels, Kernels, std::vector<cpu::WholeLoop::Variable>>, int> routines_;
};

int compilingThreads(const CpuOptions& options) {
  return options.threads > 0 ? std::min(options.threads, availableThreads()) : availableThreads();
}

}  // namespace

std::vector<std::vector<bool>> findStreamedResults(const BufferPlan& buffers, const RunPlan& plan) {
  std::int64_t footprint = 0;
  for (const Allocation& allocation : buffers.allocations) footprint += allocation.size;
  std::vector<bool> repeated(plan.calls.size());
  markRepeated(plan.thunks, false, repeated);

  std::vector<std::vector<bool>> streamed(plan.calls.size());
  std::vector<bool> readLater(buffers.allocations.size());
  for (std::size_t number = plan.calls.size(); number-- > 0;) {
    const KernelCall& call = plan.calls[number];
    for (const BufferSlice& result : call.results) {
      const bool eligible = result.size >= kFewestStreamedBytes && result.offset % kCacheLine == 0 &&
                            footprint > kCachedBytes && !reads(call, result);
      streamed[number].push_back(eligible &&
                                 (result.size > kCachedBytes || (!readLater[result.allocation] && !repeated[number])));
    }
    for (const std::vector<BufferSlice>& leaves : call.operands) {
      for (const BufferSlice& leaf : leaves) {
        if (leaf.allocation >= 0) readLater[leaf.allocation] = true;
      }
    }
  }
  return streamed;
}

absl::StatusOr<CpuBuild> buildForCpu(const Module& module, const BufferPlan& buffers, const RunPlan& plan,
                                     const CpuOptions& options) {
  ASSIGN_OR_RETURN(const cpu::Compiler compiler, cpu::Compiler::create(options.processor));
  struct Distinct {
    ir::Kernel kernel;
    int routine = -1;
  };
  const std::vector<std::vector<bool>> streamed = findStreamedResults(buffers, plan);
  absl::flat_hash_map<std::string, std::unique_ptr<Distinct>> byText;
  std::vector<Distinct*> kernels(plan.calls.size());
  std::vector<absl::Status> refusals(plan.calls.size());
  std::vector<std::vector<KernelArgument>> arguments(plan.calls.size());
  std::mutex mutex;
  ThreadPool(compilingThreads(options)).run(std::ssize(plan.calls), [&](std::int64_t call, int /*thread*/) {
    if (options.stop.stop_requested()) return;
    absl::StatusOr<ir::Kernel> kernel =
        cpu::buildKernel(module, module[plan.calls[call].kernel],
                         {compiler.unit(), options.cores, streamed[call], options.magnification});
    if (!kernel.ok()) {
      refusals[call] = kernel.status();
      return;
    }
    arguments[call] = argumentsOf(*kernel, plan.calls[call]);
    std::string text = toString(*kernel);
    const std::scoped_lock lock(mutex);
    std::unique_ptr<Distinct>& known = byText[std::move(text)];
    if (known == nullptr) known = std::make_unique<Distinct>(Distinct{*std::move(kernel)});
    kernels[call] = known.get();
  });
  if (options.stop.stop_requested()) return absl::CancelledError("cancelled");

  CpuBuild build{{.thunks = plan.thunks, .calls = std::vector<CpuProgram::Call>(plan.calls.size())}};
  CpuProgram& program = build.program;
  placeArguments(arguments, static_cast<int>(buffers.allocations.size()), program);
  for (std::size_t call = 0; call < kernels.size(); ++call) {
    if (absl::IsInternal(refusals[call])) return refusals[call];
    program.calls[call].refusal = std::string(refusals[call].message());
    if (kernels[call] == nullptr) continue;
    if (auto& [kernel, routine] = *kernels[call]; routine < 0) {
      routine = static_cast<int>(build.kernels.size());
      std::vector<CpuProgram::Stage>& stages = program.routines.emplace_back();
      for (const ir::Stage& stage : kernel.stages) stages.push_back({.tasks = stage.split.taskCount()});
      program.sharedScratchBytes = std::max(program.sharedScratchBytes, kernel.sharedScratchBytes);
      program.taskScratchBytes = std::max(program.taskScratchBytes, kernel.taskScratchBytes);
      build.kernels.push_back(std::move(kernel));
    }
    program.calls[call].routine = kernels[call]->routine;
  }
  return build;
}

absl::Status addObjects(CpuBuild& build, const CpuOptions& options) {
  std::vector<cpu::NamedKernel> distinct;
  for (std::size_t routine = 0; routine < build.kernels.size(); ++routine) {
    distinct.push_back({absl::StrCat("kernel", routine), &build.kernels[routine]});
    std::size_t number = 0;
    for (CpuProgram::Stage& stage : build.program.routines[routine])
      stage.symbol = cpu::stageName(distinct.back().name, number++);
  }

  ThreadPool pool(compilingThreads(options));
  std::vector<cpu::Compiler> compilers;
  while (std::ssize(compilers) < pool.threadCount()) {
    ASSIGN_OR_RETURN(compilers.emplace_back(), cpu::Compiler::create(options.processor, options.optimises));
  }
  const std::size_t shares = compilers.size() == 1 ? 1 : 4 * compilers.size();
  const std::size_t perObject = std::clamp<std::size_t>(distinct.size() / shares, 1, kMostKernelsPerObject);
  const std::vector<cpu::WholeLoop> loops = LoopJoiner(build).loops;
  std::vector<absl::StatusOr<std::string>> objects(loops.size() + (distinct.size() + perObject - 1) / perObject);
  pool.run(std::ssize(objects), [&](std::int64_t object, int thread) {
    if (options.stop.stop_requested()) return;
    const std::int64_t share = object - std::ssize(loops);
    objects[object] = share < 0
                          ? compilers[thread].compileLoop(loops[object], options.stop)
                          : compilers[thread].compile(
                                absl::MakeConstSpan(distinct).subspan(share * perObject, perObject), options.stop);
  });
  if (options.stop.stop_requested()) return absl::CancelledError("cancelled");
  for (absl::StatusOr<std::string>& object : objects) {
    ASSIGN_OR_RETURN(build.program.objects.emplace_back(), std::move(object));
  }
  return absl::OkStatus();
}

absl::StatusOr<CpuBuild> compileForCpu(const Module& module, const BufferPlan& buffers, const RunPlan& plan,
                                       const CpuOptions& options) {
  ASSIGN_OR_RETURN(CpuBuild build, buildForCpu(module, buffers, plan, options));
  RETURN_IF_ERROR(addObjects(build, options));
  return build;
}

}  // namespace fusescope
