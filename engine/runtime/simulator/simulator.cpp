#include "engine/runtime/simulator/simulator.h"

#include <cmath>
#include <cstring>

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "engine/base/machine.h"
#include "engine/codegen/gpu/lowering.h"
#include "engine/codegen/llvm/host.h"
#include "engine/codegen/llvm/target.h"
#include "engine/runtime/jit/jit.h"
#include "engine/runtime/simulator/block_runner.h"

namespace fusescope {
namespace {

// Turns an NVVM kernel into a host function for one thread, which asks the BlockRunner for all that is a GPU's.
class HostRewriter {
 public:
  explicit HostRewriter(llvm::Module& module) : module_(module), b_(module.getContext()) {}

  // True if its threads wait for each other.
  bool rewrite(llvm::Function& kernel, const std::string& name) {
    auto* host = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), false),
                                        llvm::GlobalValue::ExternalLinkage, name, module_);
    host->splice(host->end(), &kernel);
    sites_ = 0;
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*host))) {
      b_.SetInsertPoint(&instruction);
      if (auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
        replace(*intrinsic);
      } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
        check(*store, 1, store->getValueOperand(), true);
      } else if (llvm::isa<llvm::LoadInst>(instruction)) {
        check(instruction, 0, &instruction, false);
      } else if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
        check(instruction, 0, instruction.getOperand(1), true);
      }
    }
    for (llvm::Argument& argument : kernel.args()) forget(argument);
    kernel.eraseFromParent();
    return sites_ > 0;
  }

  void finish() {
    for (llvm::GlobalVariable& shared : llvm::make_early_inc_range(module_.globals())) {
      forget(shared);
      shared.eraseFromParent();
    }
    // libdevice's names are the C library's, with a prefix.
    for (llvm::Function& function : module_) {
      if (llvm::StringRef name = function.getName(); name.consume_front("__nv_") && !name.starts_with("rsqrt"))
        function.setName(name.str());
    }
  }

 private:
  // With every array at null, an address is an offset.
  static void forget(llvm::Value& array) { array.replaceAllUsesWith(llvm::Constant::getNullValue(array.getType())); }

  llvm::Value* call(const char* name, llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return b_.CreateCall(module_.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)), arguments);
  }

  void replace(llvm::IntrinsicInst& intrinsic) {
    const auto by = [&](const char* name, llvm::ArrayRef<llvm::Value*> arguments) {
      intrinsic.replaceAllUsesWith(call(name, intrinsic.getType(), arguments));
      intrinsic.eraseFromParent();
    };
    switch (intrinsic.getIntrinsicID()) {
      case llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x:
        return by("simulated_thread", {});
      case llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
        return by("simulated_block", {});
      case llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all:
        return by("simulated_barrier", {b_.getInt32(++sites_)});
      case llvm::Intrinsic::nvvm_shfl_sync_bfly_i32:
        return by("simulated_shuffle", {b_.getInt32(++sites_), intrinsic.getArgOperand(1), intrinsic.getArgOperand(2)});
      default:
        return;
    }
  }

  void check(llvm::Instruction& access, unsigned slot, const llvm::Value* value, bool writes) {
    llvm::Value* pointer = access.getOperand(slot);
    const llvm::Value* array = pointer;
    while (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(array)) array = step->getPointerOperand();
    if (llvm::isa<llvm::AllocaInst>(array)) return;
    const auto bytes = static_cast<std::uint32_t>(value->getType()->getPrimitiveSizeInBits() / 8);
    access.setOperand(
        slot, call("simulated_access", b_.getPtrTy(),
                   {b_.getInt32(static_cast<int>(gpu::bufferOf(*array))), b_.CreatePtrToInt(pointer, b_.getInt64Ty()),
                    b_.getInt32(bytes), b_.getInt32(writes)}));
  }

  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  int sites_ = 0;
};

template <class Real>
Real inverseSquareRoot(Real value) {
  return 1 / std::sqrt(value);
}

class Simulator final : public GpuDevice {
 public:
  absl::Status start() {
    ASSIGN_OR_RETURN(machine_, ir::hostMachine());
    // Nearly all the time goes into the checks, whatever the code around them is like.
    machine_->setOptLevel(llvm::CodeGenOptLevel::None);
    ASSIGN_OR_RETURN(jit_, Jit::create());
    const auto define = [&](const char* name, auto* function) {
      return jit_->define(name, reinterpret_cast<void*>(function));
    };
    RETURN_IF_ERROR(define("simulated_thread", &BlockRunner::thread));
    RETURN_IF_ERROR(define("simulated_block", &BlockRunner::block));
    RETURN_IF_ERROR(define("simulated_barrier", &BlockRunner::barrier));
    RETURN_IF_ERROR(define("simulated_shuffle", &BlockRunner::shuffle));
    RETURN_IF_ERROR(define("simulated_access", &BlockRunner::access));
    RETURN_IF_ERROR(define("__nv_rsqrtf", &inverseSquareRoot<float>));
    return define("__nv_rsqrt", &inverseSquareRoot<double>);
  }

  absl::StatusOr<Address> allocate(std::int64_t bytes) override {
    allocated_ += static_cast<double>(bytes);
    RETURN_IF_ERROR(checkFitsInMemory(allocated_, "simulating the GPU's memory"));
    return reinterpret_cast<Address>(memory_.emplace_back(simulatedMemory(bytes)).data());
  }

  absl::Status write(Address to, absl::Span<const std::byte> bytes) override {
    std::ranges::copy(bytes, pointerTo(to));
    return absl::OkStatus();
  }
  absl::Status read(Address from, absl::Span<std::byte> bytes) override {
    std::copy_n(pointerTo(from), bytes.size(), bytes.begin());
    return absl::OkStatus();
  }
  absl::Status copy(Address from, Address to, std::int64_t bytes) override {
    return write(to, {pointerTo(from), static_cast<std::size_t>(bytes)});
  }

  absl::StatusOr<int> load(const gpu::Kernel& kernel) override {
    llvm::LLVMContext context;
    llvm::Module module(kernel.name, context);
    module.setTargetTriple(machine_->getTargetTriple());
    module.setDataLayout(machine_->createDataLayout());
    gpu::lower(kernel, module);
    RETURN_IF_ERROR(ir::verify(module));
    llvm::StripDebugInfo(module);

    const int first = static_cast<int>(entries_.size());
    const auto nameOf = [](std::size_t number) { return absl::StrCat("simulated_launch_", number); };
    HostRewriter rewriter(module);
    for (const gpu::Launch& launch : kernel.launches) {
      llvm::Function& function = *module.getFunction(gpu::entryName(kernel.name, entries_.size() - first));
      const bool waits = rewriter.rewrite(function, nameOf(entries_.size()));
      entries_.push_back(
          {launch.purpose, launch.blocks(), launch.threads, launch.code.buffers, launch.arguments, nullptr, waits});
    }
    rewriter.finish();
    ir::optimise(module, *machine_, "function(sroa,early-cse)");
    RETURN_IF_ERROR(jit_->add(ir::machineCode(module, *machine_, ir::CodeForm::Object)));
    for (std::size_t number = first; number < entries_.size(); ++number) {
      ASSIGN_OR_RETURN(void* address, jit_->find(nameOf(number)));
      entries_[number].thread = reinterpret_cast<void (*)()>(address);
    }
    return first;
  }

  absl::Status launch(int number, absl::Span<const Address> arguments) override {
    std::vector<std::byte*> pointers;
    for (const Address address : arguments) pointers.push_back(pointerTo(address));
    return runner_.run(entries_[number], pointers);
  }

 private:
  static std::byte* pointerTo(Address address) { return std::bit_cast<std::byte*>(address); }

  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<Jit> jit_;
  std::vector<std::vector<std::byte>> memory_;
  double allocated_ = 0;
  std::vector<BlockRunner::Entry> entries_;
  BlockRunner runner_;
};

}  // namespace

// An allocator need not align a block further than its size.
std::vector<std::byte> simulatedMemory(std::int64_t bytes) {
  std::vector<std::byte> memory(std::max<std::int64_t>(bytes, 16), std::byte{0xff});
  return memory;
}

absl::StatusOr<std::unique_ptr<GpuDevice>> makeSimulator() {
  auto simulator = std::make_unique<Simulator>();
  RETURN_IF_ERROR(simulator->start());
  return simulator;
}

}  // namespace fusescope
