#include "engine/pipeline/gpu_code.h"

#include <absl/container/flat_hash_map.h>

#include "engine/codegen/gpu/ptx.h"
#include "engine/kernel/kernel_list.h"
#include "engine/pipeline/fusion_settings.h"
#include "engine/runtime/cuda/cuda_device.h"
#include "engine/runtime/gpu_executable.h"
#include "engine/runtime/simulator/simulator.h"
#include "engine/runtime/thread_pool.h"

namespace fusescope {
namespace {

struct GpuTarget {
  GpuSpec gpu;
  Budgets budgets;
};

absl::StatusOr<GpuTarget> targetOf(const Options& options) {
  ASSIGN_OR_RETURN(const Device device, options.device());
  if (!device.isGpu()) return badInput("'", options.target, "' is not a GPU");
  return GpuTarget{device.gpu(), budgetsOf(options, device)};
}

std::string noteForRefusal(const Instruction& instruction, const absl::Status& refusal) {
  if (instruction.opcode == Opcode::CustomCall) return "A library call; no code is generated for it.";
  return absl::StrCat("It has no kernel: ", refusal.message(), ".");
}

std::vector<KernelPlan::SharedUse> xlaEstimateOf(const Module& module, InstrId kernel, RuleRevision revision) {
  std::vector<KernelPlan::SharedUse> uses;
  for (const KernelBody::Member& member : bodyOf(module, kernel).members) {
    const Instruction& instruction = module[member.id];
    const std::int64_t bytes = sharedMemoryEstimate(module, instruction, revision);
    if (bytes == 0) continue;
    const auto reduction = unnestedReduction(module, instruction, revision);
    uses.insert(uses.begin(), {member.id,
                               !reduction         ? "transpose tile"
                               : reduction->isRow ? "row reduction"
                                                  : "column tile",
                               bytes});
  }
  return uses;
}

// One distinct kernel, and the rows of the report that have its code.
struct Job {
  gpu::Kernel kernel;
  std::vector<std::size_t> rows;
  absl::StatusOr<std::vector<AssembledLaunch>> launches = absl::CancelledError();
};

absl::StatusOr<std::vector<AssembledLaunch>> assembleKernel(const gpu::Kernel& kernel, int architecture,
                                                            const gpu::Toolkit& toolkit) {
  ASSIGN_OR_RETURN(const gpu::Ptx ptx, gpu::generatePtx(kernel, architecture, toolkit));
  if (toolkit.ptxas.empty() || ptx.lacksLibdevice) return absl::FailedPreconditionError(installAdvice(toolkit));
  return assemble(toolkit, ptx.assembly.text, absl::StrCat("sm_", architecture), ptx.entries);
}

absl::Status assembleAll(std::vector<Job>& jobs, int architecture, const Progress& progress, GpuReport& report) {
  const gpu::Toolkit toolkit = gpu::findToolkit();
  std::atomic<int> done = 0;
  ThreadPool(std::clamp(static_cast<int>(jobs.size()), 1, availableThreads()))
      .run(std::ssize(jobs), [&](std::int64_t i, int thread) {
        if (progress.stop.stop_requested()) return;
        if (thread == 0 && progress.beforePass)
          progress.beforePass(jobs[i].kernel.name, done, static_cast<int>(jobs.size()));
        jobs[i].launches = assembleKernel(jobs[i].kernel, architecture, toolkit);
        ++done;
      });
  if (progress.stop.stop_requested()) return absl::CancelledError("cancelled");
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
  ASSIGN_OR_RETURN(const Trace assigned, withBuffers(trace, options, progress));
  return makeGpuExecutable(assigned.last().module, assigned.last().buffers, std::move(device), target.gpu,
                           target.budgets.sharedMemoryBytes, progress.stop);
}

}  // namespace

Options withGpuTarget(Options options) {
  if (options.target == Options().target) options.target = "h100";
  return options;
}

absl::StatusOr<GpuReport> reportGpuKernels(const Module& module, const Options& options, GpuDetail detail,
                                           const Progress& progress) {
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  GpuReport report;
  std::vector<Job> jobs;
  absl::flat_hash_map<std::string, std::size_t> jobByText;
  for (const InstrId id : listKernels(module)) {
    if (progress.stop.stop_requested()) return absl::CancelledError("cancelled");
    GpuKernelReport& row =
        report.kernels.emplace_back(GpuKernelReport{id, xlaEstimateOf(module, id, target.budgets.revision)});
    absl::StatusOr<gpu::Kernel> kernel = gpu::buildKernel(module, id, target.gpu, target.budgets.sharedMemoryBytes);
    if (!kernel.ok() || kernel->launches.empty()) {
      row.note = kernel.ok() ? "It writes no elements." : noteForRefusal(module[id], kernel.status());
      continue;
    }
    if (gpu::asGemm(module, module[id])) row.library = "cuBLAS";
    for (KernelPlan::Stage& stage : planOf(*kernel).stages) {
      row.launches.push_back({std::move(stage.purpose), stage.blocks, stage.threadsPerBlock, std::move(stage.shared)});
    }
    if (detail == GpuDetail::Planned) continue;
    const auto [entry, added] = jobByText.try_emplace(toString(*kernel), jobs.size());
    if (added) jobs.push_back({*std::move(kernel)});
    jobs[entry->second].rows.push_back(report.kernels.size() - 1);
  }
  RETURN_IF_ERROR(assembleAll(jobs, target.gpu.architecture, progress, report));
  return report;
}

absl::Status addGpuCode(const Module& module, InstrId kernel, const Options& options, KernelCode& code) {
  ASSIGN_OR_RETURN(const GpuTarget target, targetOf(options));
  const absl::StatusOr<gpu::Kernel> built =
      gpu::buildKernel(module, kernel, target.gpu, target.budgets.sharedMemoryBytes);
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
