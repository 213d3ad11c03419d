#include "engine/codegen/cpu/compiler.h"

#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "engine/codegen/cpu/lowering.h"
#include "engine/codegen/cpu/whole_loop.h"
#include "engine/codegen/llvm/host.h"
#include "engine/codegen/llvm/target.h"

namespace fusescope::cpu {
namespace {

// The kernel IR has done the hoisting and the vectorising, so little is left.
constexpr const char* kPipeline =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";
// First, for a whole loop: with its short inner loops unrolled, its variables have constant indices and fit registers.
constexpr const char* kUnrolling =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-unroll<O2;no-partial;no-runtime;no-peeling;full-unroll-max=16>)";

VectorUnit unitOf(const llvm::TargetMachine& machine) {
  if (!machine.getTargetTriple().isX86()) return {.bytes = 16, .registers = 32};
  const llvm::MCSubtargetInfo& processor = *machine.getMCSubtargetInfo();
  if (processor.checkFeatures("+avx512bw")) {
    // Only AMD has SSE4A. On Intel's processors vdpbf16ps takes longer than the two multiply-adds that it replaces.
    return {.bytes = 64, .registers = 32, .masks = true, .bf16Pairs = processor.checkFeatures("+avx512bf16,+sse4a")};
  }
  return {.bytes = processor.checkFeatures("+avx") ? 32 : 16};
}

absl::Status fill(llvm::Module& module, absl::FunctionRef<void(llvm::Module&)> lower, llvm::TargetMachine& machine,
                  const std::stop_token& stop = {}) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  lower(module);
  RETURN_IF_ERROR(ir::verify(module));
  const bool optimises = machine.getOptLevel() != llvm::CodeGenOptLevel::None;
  ir::optimise(module, machine, optimises ? kPipeline : "function(sroa)", stop);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Compiler> Compiler::create(const std::string& processor, bool optimises) {
  Compiler compiler;
  ASSIGN_OR_RETURN(compiler.machine_, ir::hostMachine(processor));
  if (!optimises) compiler.machine_->setOptLevel(llvm::CodeGenOptLevel::None);
  compiler.unit_ = unitOf(*compiler.machine_);
  return compiler;
}

absl::StatusOr<std::string> Compiler::compile(absl::Span<const NamedKernel> kernels, const std::stop_token& stop) {
  const auto lower = [&](llvm::Module& module) {
    for (const NamedKernel& kernel : kernels) lowerKernel(*kernel.kernel, kernel.name, unit_, module);
  };
  return objectOf(lower, stop);
}

absl::StatusOr<std::string> Compiler::compileLoop(const WholeLoop& loop, const std::stop_token& stop) {
  const auto lower = [&](llvm::Module& module) {
    lowerWholeLoop(loop, unit_, module);
    ir::optimise(module, *machine_, kUnrolling, stop);
  };
  return objectOf(lower, stop);
}

absl::StatusOr<std::string> Compiler::objectOf(absl::FunctionRef<void(llvm::Module&)> lower,
                                               const std::stop_token& stop) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernels", context);
  RETURN_IF_ERROR(fill(module, lower, *machine_, stop));
  std::string object = stop.stop_requested() ? "" : ir::machineCode(module, *machine_, ir::CodeForm::Object, stop);
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  return object;
}

absl::StatusOr<CodeListing> Compiler::list(const NamedKernel& kernel) {
  llvm::LLVMContext context;
  llvm::Module module(kernel.name, context);
  RETURN_IF_ERROR(
      fill(module, [&](llvm::Module& into) { lowerKernel(*kernel.kernel, kernel.name, unit_, into); }, *machine_));
  CodeListing listing{.llvmIr = ir::toString(module)};
  listing.assembly = ir::machineCode(module, *machine_, ir::CodeForm::Assembly);
  return listing;
}

}  // namespace fusescope::cpu
