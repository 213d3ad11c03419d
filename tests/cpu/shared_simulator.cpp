#include "tests/cpu/shared_simulator.h"

#include <absl/container/flat_hash_map.h>

#include "engine/runtime/simulator/simulator.h"

namespace fusescope::testing {
namespace {

// Each takes some pages, and a process may map only so many.
constexpr std::size_t kMostLoadedKernels = 12'000;

struct LoadedCode {
  absl::flat_hash_map<std::string, int> firstLaunches;  // By the kernel's text.
  std::unique_ptr<GpuDevice> simulator;
};

class SharedSimulator final : public GpuDevice {
 public:
  explicit SharedSimulator(LoadedCode& code) : code_(code) {}

  absl::StatusOr<Address> allocate(std::int64_t bytes) override {
    return reinterpret_cast<Address>(memory_.emplace_back(simulatedMemory(bytes)).data());
  }
  absl::Status write(Address to, absl::Span<const std::byte> bytes) override {
    return code_.simulator->write(to, bytes);
  }
  absl::Status read(Address from, absl::Span<std::byte> bytes) override { return code_.simulator->read(from, bytes); }
  absl::Status copy(Address from, Address to, std::int64_t bytes) override {
    return code_.simulator->copy(from, to, bytes);
  }
  absl::Status launch(int number, absl::Span<const Address> arguments) override {
    return code_.simulator->launch(number, arguments);
  }

  absl::StatusOr<int> load(const gpu::Kernel& kernel) override {
    const std::string text = toString(kernel);
    if (const auto known = code_.firstLaunches.find(text); known != code_.firstLaunches.end()) return known->second;
    ASSIGN_OR_RETURN(const int first, code_.simulator->load(kernel));
    return code_.firstLaunches[text] = first;
  }

 private:
  LoadedCode& code_;
  std::vector<std::vector<std::byte>> memory_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GpuDevice>> makeSharedSimulator() {
  // Never destroyed, since LLVM may be gone by then.
  static LoadedCode& code = *new LoadedCode;
  if (code.simulator == nullptr || code.firstLaunches.size() > kMostLoadedKernels) {
    code = {};
    ASSIGN_OR_RETURN(code.simulator, makeSimulator());
  }
  return std::make_unique<SharedSimulator>(code);
}

}  // namespace fusescope::testing
