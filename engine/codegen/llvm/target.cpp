#include "engine/codegen/llvm/target.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

namespace fusescope::ir {

void optimise(llvm::Module& module, llvm::TargetMachine& machine, const char* pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

std::string machineCode(llvm::Module& module, llvm::TargetMachine& machine, CodeForm form) {
  llvm::SmallString<0> code;
  {
    llvm::raw_svector_ostream out(code);
    llvm::legacy::PassManager passes;
    const auto type =
        form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    FUSESCOPE_CHECK(!machine.addPassesToEmitFile(passes, out, nullptr, type));
    passes.run(module);
  }
  return std::string(code);
}

std::string toString(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out, nullptr);
  return text;
}

absl::Status verify(const llvm::Module& module) {
  std::string complaint;
  llvm::raw_string_ostream out(complaint);
  if (!llvm::verifyModule(module, &out)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the generated code is ill-formed: ", complaint));
}

}  // namespace fusescope::ir
