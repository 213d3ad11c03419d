#include "engine/backend/gpu_code.h"

#include <absl/container/flat_hash_map.h>

#include "engine/base/machine.h"
#include "engine/codegen/gpu/ptx.h"
#include "engine/pipeline/fusion_settings.h"
#include "engine/runtime/cuda/cuda_device.h"
#include "engine/runtime/gpu_executable.h"
#include "engine/runtime/simulator/simulator.h"
#include "engine/runtime/thread_pool.h"
#include "engine/trace/dump_step.h"

namespace fusescope {
namespace {

struct GpuTarget {
  GpuSpec gpu;
  Budgets budgets;
};

absl::StatusOr<GpuTarget> targetOf(const Options& options) {
  ASSIGN_OR_RETURN(const Device device, options.device());
  if (!device.isGpu()) return badInput("'", options.target.nameOrDefault(), "' is not a GPU");
  return GpuTarget{device.gpu(), budgetsOf(options.inForce(), device)};
}

std::string noteForRefusal(const Instruction& instruction, const absl::Status& refusal) {
  if (instruction.opcode == Opcode::CustomCall) return "A library call; no code is generated for it.";
  return absl::StrCat("It has no kernel: ", refusal.message(), ".");
}

using Assembled = absl::StatusOr<std::vector<AssembledLaunch>>;

// One distinct kernel, ours or XLA's, and the rows of the report that have its code.
struct Job {
  gpu::Kernel kernel;
  const DumpThunk* thunk = nullptr;
  std::vector<std::size_t> rows;
  Assembled launches = absl::CancelledError();
};

// For the architecture that it names, which may be a variant such as sm_90a.
Assembled assembleThunk(const DumpThunk& thunk, const gpu::Toolkit& toolkit, const std::stop_token& stop) {
  constexpr absl::string_view kDirective = "\n.target ";
  if (toolkit.ptxas.empty()) return absl::FailedPreconditionError(installAdvice(toolkit));
  const std::string& ptx = *thunk.ptx;
  const std::size_t directive = ptx.find(kDirective.data());
  const std::size_t start = directive == std::string::npos ? ptx.size() : directive + kDirective.size();
  Assembled launches = assemble(toolkit, ptx, ptx.substr(start, ptx.find_first_of(", \r\n", start) - start),
                                {thunk.kernel}, nullptr, stop);
  if (launches.ok()) return launches;
  // A dump from a newer toolkit is no fault of ours, and all else in the report still holds.
  return absl::FailedPreconditionError(
      absl::StrCat("XLA's PTX did not assemble. ", launches.status().message().substr(0, 300)));
}

Assembled assembleJob(const Job& job, int architecture, const gpu::Toolkit& toolkit, const std::stop_token& stop) {
  if (job.thunk != nullptr) return assembleThunk(*job.thunk, toolkit, stop);
  ASSIGN_OR_RETURN(const gpu::Ptx ptx, gpu::generatePtx(job.kernel, architecture, toolkit));
  if (toolkit.ptxas.empty() || ptx.lacksLibdevice) return absl::FailedPreconditionError(installAdvice(toolkit));
  return assemble(toolkit, ptx.assembly.text, absl::StrCat("sm_", architecture), ptx.entries, nullptr, stop);
}

// Both fill in the row, and give what would have to be assembled for it.
std::optional<Job> readThunks(absl::Span<const DumpThunk* const> thunks, GpuKernelReport& row) {
  if (thunks.empty()) row.note = "The dump lists no thunk for it.";
  std::optional<Job> job;
  for (const DumpThunk* thunk : thunks) {
    if (thunk->kernel.empty()) {
      absl::StrAppend(&row.library, row.library.empty() ? "" : ", ", thunk->kind);
      continue;
    }
    if (thunk->ptx != nullptr && row.launches.empty()) job = Job{.kernel = {.name = thunk->kernel}, .thunk = thunk};
    GpuLaunchReport& launch =
        row.launches.emplace_back(GpuLaunchReport{thunk->kernel, product(thunk->grid), product(thunk->threads)});
    if (thunk->staticSharedBytes > 0) launch.shared.push_back({InstrId::None, "static", *thunk->staticSharedBytes});
    if (thunk->dynamicSharedBytes > 0) launch.shared.push_back({InstrId::None, "dynamic", thunk->dynamicSharedBytes});
  }
  return job;
}

std::optional<Job> planKernel(const Module& module, const GpuTarget& target, GpuKernelReport& row) {
  absl::StatusOr<gpu::Kernel> kernel =
      gpu::buildKernel(module, row.kernel, target.gpu, target.budgets.sharedMemoryBytes);
  if (!kernel.ok() || kernel->launches.empty()) {
    row.note = kernel.ok() ? "It writes no elements." : noteForRefusal(module[row.kernel], kernel.status());
    return std::nullopt;
  }
  if (gpu::asGemm(module, module[row.kernel])) row.library = "cuBLAS";
  for (KernelPlan::Stage& stage : planOf(*kernel).stages) {
    row.launches.push_back({std::move(stage.purpose), stage.blocks, stage.threadsPerBlock, std::move(stage.shared)});
  }
  return Job{*std::move(kernel)};
}

absl::Status assembleAll(std::vector<Job>& jobs, int architecture, const std::stop_token& stop, GpuReport& report) {
  const gpu::Toolkit toolkit = gpu::findToolkit();
  ThreadPool(std::clamp(static_cast<int>(jobs.size()), 1, availableThreads()))
      .run(std::ssize(jobs), [&](std::int64_t i, int /*thread*/) {
        if (!stop.stop_requested()) jobs[i].launches = assembleJob(jobs[i], architecture, toolkit, stop);
      });
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  for (const Job& job : jobs) {
    const absl::Status& status = job.launches.status();
    if (absl::IsFailedPrecondition(status)) {
      report.note = std::string(status.message());
      continue;
    }
    if (!status.ok()) return {status.code(), absl::StrCat("in ", job.kernel.name, ": ", status.message())};
    for (const std::size_t row : job.rows) {
      for (std::size_t i = 0; i < job.launches->size(); ++i)
        report.kernels[row].launches[i].assembled = (*job.launches)[i];
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Executable>> compileFor(std::unique_ptr<GpuDevice> device, const Trace& trace,
                                                       const Options& options, const Progress& progress) {
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  return makeGpuExecutable(trace.last().module, trace.last().buffers, std::move(device), target.gpu,
                           target.budgets.sharedMemoryBytes, progress.stop);
}

}  // namespace

bool hasThunks(const Step& step) { return step.dump != nullptr && !step.dump->thunks.empty(); }

absl::StatusOr<std::vector<KernelPlan>> planGpuKernels(const Module& module, absl::Span<const InstrId> kernels,
                                                       const Options& options) {
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  std::vector<KernelPlan> plans;
  for (const InstrId id : kernels) {
    const absl::StatusOr<gpu::Kernel> built =
        gpu::buildKernel(module, id, target.gpu, target.budgets.sharedMemoryBytes);
    plans.push_back(built.ok() ? planOf(*built) : KernelPlan());
  }
  return plans;
}

absl::StatusOr<GpuReport> reportGpuKernels(const Step& step, absl::Span<const InstrId> kernels, const Options& options,
                                           GpuDetail detail, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  const Module& module = step.module;
  GpuReport report{.isXlas = hasThunks(step)};
  std::vector<Job> jobs;
  absl::flat_hash_map<std::string, std::size_t> jobByText;
  for (const InstrId id : kernels) {
    if (stop.stop_requested()) return absl::CancelledError("cancelled");
    GpuKernelReport& row =
        report.kernels.emplace_back(GpuKernelReport{id, xlaEstimateOf(module, id, target.budgets.revision)});
    std::optional<Job> job = report.isXlas ? readThunks(step.dump->thunksOf(id), row) : planKernel(module, target, row);
    if (!job || detail == GpuDetail::Planned) continue;
    const auto [entry, added] =
        jobByText.try_emplace(report.isXlas ? job->kernel.name : toString(job->kernel), jobs.size());
    if (added) jobs.push_back(*std::move(job));
    jobs[entry->second].rows.push_back(report.kernels.size() - 1);
  }
  RETURN_IF_ERROR(assembleAll(jobs, target.gpu.architecture, stop, report));
  return report;
}

absl::Status addGpuCode(const Step& step, InstrId kernel, const Options& options, KernelCode& code) {
  const Module& module = step.module;
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  const absl::StatusOr<gpu::Kernel> built =
      gpu::buildKernel(module, kernel, target.gpu, target.budgets.sharedMemoryBytes);
  if (absl::IsInternal(built.status())) return built.status();
  if (!built.ok()) {
    code.note = noteForRefusal(module[kernel], built.status());
    return absl::OkStatus();
  }
  const gpu::Toolkit toolkit = gpu::findToolkit();
  ASSIGN_OR_RETURN(gpu::Ptx ptx, gpu::generatePtx(*built, target.gpu.architecture, toolkit, true));
  code.llvmIr = std::move(ptx.llvmIr.text);
  code.llvmIrSources = std::move(ptx.llvmIr.lines);
  code.assembly = std::move(ptx.assembly.text);
  code.assemblySources = std::move(ptx.assembly.lines);
  if (gpu::asGemm(module, module[kernel])) code.note = "cuBLAS runs in place of this code wherever it is installed.";
  if (ptx.lacksLibdevice) code.note = absl::StrCat("Math functions appear as calls. ", installAdvice(toolkit));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Executable>> compileForSimulator(const Trace& trace, const Options& options,
                                                                const Progress& progress) {
  ASSIGN_OR_RETURN(std::unique_ptr<GpuDevice> device, makeSimulator());
  return compileFor(std::move(device), trace, options, progress);
}

absl::StatusOr<std::unique_ptr<Executable>> compileForCuda(const Trace& trace, const Options& options,
                                                           const Progress& progress) {
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  ASSIGN_OR_RETURN(std::unique_ptr<GpuDevice> device, makeCudaDevice(target.gpu.architecture, gpu::findToolkit()));
  return compileFor(std::move(device), trace, options, progress);
}

}  // namespace fusescope
