#include "engine/codegen/llvm/host.h"

#include <mutex>

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

namespace fusescope::ir {

void initialiseHostTarget() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> hostMachine(const std::string& processor) {
  initialiseHostTarget();
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string complaint;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, complaint);
  if (target == nullptr)
    return absl::UnimplementedError(absl::StrCat("LLVM has no code for this machine: ", complaint));

  llvm::SubtargetFeatures features;
  if (processor.empty()) {
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) features.AddFeature(feature.first(), feature.second);
  } else if (!std::unique_ptr<llvm::MCSubtargetInfo>(target->createMCSubtargetInfo(triple, "", ""))
                  ->isCPUStringValid(processor)) {
    return badInput("LLVM knows no ", triple.getArchName().str(), " processor '", processor, "'");
  }
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, processor.empty() ? llvm::sys::getHostCPUName() : processor,
                                  features.getString(), {}, llvm::Reloc::PIC_));
}

}  // namespace fusescope::ir
