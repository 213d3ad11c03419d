#include "engine/runtime/jit/cpu_executable.h"

#include <cstring>
#include <optional>

#include <sys/mman.h>

#include "engine/base/machine.h"
#include "engine/base/units.h"
#include "engine/runtime/jit/jit.h"
#include "engine/runtime/thread_pool.h"

namespace fusescope {
namespace {

class CpuExecutable final : public PlannedExecutable {
 public:
  CpuExecutable(const Module& module, std::shared_ptr<const BufferPlan> buffers, int threads)
      : PlannedExecutable(module, std::move(buffers)), pool_(threads) {}
  ~CpuExecutable() override {
    if (memory_ != MAP_FAILED) munmap(memory_, memoryBytes_);
  }

  absl::Status prepare(const CpuOptions& options) {
    double bytes = 0;
    for (const Allocation& allocation : buffers().allocations)
      bytes += static_cast<double>(allocation.size) * (allocation.kind == Allocation::Kind::Temporary ? 1 : 2);
    RETURN_IF_ERROR(checkFitsInMemory(bytes, "running this module"));
    ASSIGN_OR_RETURN(CpuBuild build, compileForCpu(module(), buffers(), plan(), options));
    const std::int64_t scratchBytes = build.program.scratchBytes(pool_.threadCount());
    RETURN_IF_ERROR(checkFitsInMemory(bytes + static_cast<double>(scratchBytes), "running this module"));
    RETURN_IF_ERROR(allocate(scratchBytes));
    RETURN_IF_ERROR(link(std::move(build.program)));
    linked_->bind(allocations_, scratch_);
    isAllCode_ = interpretedOps() == 0;
    return absl::OkStatus();
  }

  absl::Status run() override {
    if (!isAllCode_) return PlannedExecutable::run();
    linked_->run(allocations_, scratch_, [this](std::int64_t tasks, TaskFunction job) { pool_.run(tasks, job); });
    return absl::OkStatus();
  }

  void read(const BufferSlice& slice, absl::Span<std::byte> bytes) const override {
    std::memcpy(bytes.data(), addressOf(slice), bytes.size());
  }
  void write(const BufferSlice& slice, absl::Span<const std::byte> bytes) override {
    std::ranges::copy(bytes, addressOf(slice));
  }

 protected:
  bool hasCode(int call) const override { return linked_->program().calls[call].routine >= 0; }

  absl::Status launch(int call) override {
    linked_->launch(call, scratch_, [this](std::int64_t tasks, TaskFunction job) { pool_.run(tasks, job); });
    return absl::OkStatus();
  }

 private:
  std::byte* addressOf(const BufferSlice& slice) const { return linked_->addressOf(allocations_, slice); }

  absl::Status allocate(std::int64_t scratchBytes) {
    memoryBytes_ = kBufferAlignment + scratchBytes;
    for (const Allocation& allocation : buffers().allocations) memoryBytes_ += paddedBytes(allocation.size);
    memory_ = mmap(nullptr, memoryBytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory_ == MAP_FAILED)
      return absl::ResourceExhaustedError(
          absl::StrCat("could not allocate ", formatBytes(static_cast<double>(memoryBytes_))));
    madvise(memory_, memoryBytes_, MADV_HUGEPAGE);
    auto* next = static_cast<std::byte*>(memory_);
    for (const Allocation& allocation : buffers().allocations)
      allocations_.push_back(std::exchange(next, next + paddedBytes(allocation.size)));
    scratch_ = next;
    return absl::OkStatus();
  }

  absl::Status link(CpuProgram program) {
    ASSIGN_OR_RETURN(jit_, Jit::create());
    for (const std::string& object : std::exchange(program.objects, {})) RETURN_IF_ERROR(jit_->add(object));
    std::vector<std::vector<void*>> functions;
    for (const std::vector<CpuProgram::Stage>& stages : program.routines) {
      functions.emplace_back();
      for (const CpuProgram::Stage& stage : stages) {
        ASSIGN_OR_RETURN(functions.back().emplace_back(), jit_->find(stage.symbol));
      }
    }
    linked_.emplace(std::move(program), std::move(functions));
    return absl::OkStatus();
  }

  std::unique_ptr<Jit> jit_;
  std::optional<LinkedProgram> linked_;
  bool isAllCode_ = false;
  void* memory_ = MAP_FAILED;
  std::int64_t memoryBytes_ = 0;
  std::vector<std::byte*> allocations_;
  std::byte* scratch_ = nullptr;
  ThreadPool pool_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PlannedExecutable>> makeCpuExecutable(const Module& module,
                                                                     std::shared_ptr<const BufferPlan> buffers,
                                                                     const CpuOptions& options) {
  auto executable = std::make_unique<CpuExecutable>(module, std::move(buffers),
                                                    options.threads > 0 ? options.threads : availableThreads());
  RETURN_IF_ERROR(executable->prepare(options));
  return executable;
}

}  // namespace fusescope
