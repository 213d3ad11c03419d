#include "engine/runtime/jit/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include "engine/codegen/llvm/host.h"

namespace fusescope {
namespace {

absl::Status toStatus(llvm::Error error) {
  if (!error) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("linking the generated code failed: ", llvm::toString(std::move(error))));
}

}  // namespace

struct Jit::State {
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

Jit::Jit(std::unique_ptr<State> state) : state_(std::move(state)) {}
Jit::~Jit() = default;

absl::StatusOr<std::unique_ptr<Jit>> Jit::create() {
  ir::initialiseHostTarget();
  // Without a platform, as kernels have no initialisers and throw nothing.
  auto jit = llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
  if (!jit) return toStatus(jit.takeError());
  (*jit)->getMainJITDylib().addToLinkOrder(*(*jit)->getProcessSymbolsJITDylib());
  return std::unique_ptr<Jit>(new Jit(std::make_unique<State>(State{std::move(*jit)})));
}

absl::Status Jit::define(const std::string& name, void* address) {
  const llvm::orc::ExecutorSymbolDef symbol(llvm::orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported);
  llvm::orc::LLJIT& jit = *state_->jit;
  return toStatus(jit.getMainJITDylib().define(llvm::orc::absoluteSymbols({{jit.mangleAndIntern(name), symbol}})));
}

absl::Status Jit::add(const std::string& object) {
  return toStatus(state_->jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
}

absl::StatusOr<void*> Jit::find(const std::string& name) {
  auto address = state_->jit->lookup(name);
  if (!address) return toStatus(address.takeError());
  return address->toPtr<void*>();
}

}  // namespace fusescope
