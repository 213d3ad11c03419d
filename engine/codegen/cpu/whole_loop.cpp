#include "engine/codegen/cpu/whole_loop.h"

#include <algorithm>
#include <ranges>

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "engine/codegen/cpu/control.h"
#include "engine/codegen/cpu/lowering.h"
#include "engine/codegen/llvm/operations.h"

namespace fusescope::cpu {
namespace {

// For each of the `arrays`.
std::vector<bool> whichAreWritten(const WholeLoop& loop) {
  std::vector<bool> written = {false};
  for (const auto* kernels : {&loop.body, &loop.condition}) {
    for (const ir::Kernel* kernel : *kernels) {
      for (const ir::Buffer& buffer : kernel->buffers | std::views::filter(isArgument))
        written.push_back(buffer.kind == ir::Buffer::Kind::Result);
    }
  }
  return written;
}

// A table like `arrays`, in which each variable is a copy on the stack. The optimiser then sees through both.
class LocalArrays {
 public:
  LocalArrays(Builder& b, const WholeLoop& loop, llvm::Value* given) {
    constexpr std::int64_t kWidestVector = 64;
    const std::vector<bool> written = whichAreWritten(loop);
    ir::LlvmValues arrays;
    for (std::size_t place = 0; place < written.size(); ++place)
      arrays.push_back(b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), given, place)));
    for (const WholeLoop::Variable& variable : loop.variables) {
      llvm::AllocaInst* copy = b.CreateAlloca(llvm::ArrayType::get(b.getInt8Ty(), variable.bytes + kWidestVector));
      copy->setAlignment(llvm::Align(kWidestVector));
      llvm::Value* home = arrays[variable.places.front()];
      b.CreateMemCpy(copy, {}, home, {}, variable.bytes);
      if (std::ranges::any_of(variable.places, [&](int place) { return written[place]; }))
        changed_.push_back({home, copy, variable.bytes});
      for (const int place : variable.places) arrays[place] = copy;
    }
    table_ = b.CreateAlloca(llvm::ArrayType::get(b.getPtrTy(), arrays.size()));
    for (std::int64_t place = 0; place < std::ssize(arrays); ++place) b.CreateStore(arrays[place], from(b, place));
  }

  llvm::Value* from(Builder& b, std::int64_t place) const { return b.CreateConstGEP1_64(b.getPtrTy(), table_, place); }
  void writeBack(Builder& b) const {
    for (const Copy& each : changed_) b.CreateMemCpy(each.home, {}, each.copy, {}, each.bytes);
  }

 private:
  struct Copy {
    llvm::Value *home, *copy;
    std::int64_t bytes;
  };
  llvm::Value* table_;
  std::vector<Copy> changed_;
};

}  // namespace

bool suitsWholeLoop(const WholeLoop& loop) {
  constexpr double kMostOperationsPerKernel = 2000;
  constexpr std::size_t kMostValues = 4000;
  double operations = 0;
  std::size_t values = 0;
  for (const auto* kernels : {&loop.condition, &loop.body}) {
    for (const ir::Kernel* kernel : *kernels) {
      values += kernel->valueCount();
      operations -= kMostOperationsPerKernel;
      for (const ir::Stage& stage : kernel->stages) {
        if (stage.split.taskCount() != 1) return false;
        operations += stage.split.cost;
      }
    }
  }
  return !loop.body.empty() && operations <= 0 && values <= kMostValues;
}

void lowerWholeLoop(const WholeLoop& loop, const VectorUnit& unit, llvm::Module& module) {
  constexpr std::int64_t kTripsPerCall = 256;
  llvm::Function* function = addStageFunction(loop.name, unit, module);
  Builder b(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  const LocalArrays local(b, loop, function->getArg(0));
  llvm::Value* pred = b.CreateLoad(b.getPtrTy(), local.from(b, 0));
  std::vector<llvm::CallInst*> calls;
  std::int64_t firstArray = 1;
  const auto callAll = [&](const std::vector<const ir::Kernel*>& kernels) {
    for (const ir::Kernel* kernel : kernels) {
      const std::string name = absl::StrCat(loop.name, "_", calls.size());
      lowerKernel(*kernel, name, unit, module);
      llvm::Value* arrays = local.from(b, firstArray);
      firstArray += std::ranges::count_if(kernel->buffers, isArgument);
      for (std::size_t stage = 0; stage < kernel->stages.size(); ++stage) {
        calls.push_back(b.CreateCall(module.getFunction(stageName(name, stage)),
                                     {arrays, function->getArg(1), function->getArg(2), b.getInt64(0)}));
      }
    }
  };
  auto* ended = llvm::BasicBlock::Create(module.getContext(), "ended", function);
  const Local trips(b, b.getInt64(0));
  auto* step = llvm::BasicBlock::Create(module.getContext(), "step", function);
  b.CreateBr(step);
  b.SetInsertPoint(step);
  callAll(loop.body);
  callAll(loop.condition);
  trips.set(b.CreateAdd(trips.get(), b.getInt64(1)));
  llvm::Value* goesOn = b.CreateIsNotNull(b.CreateLoad(b.getInt8Ty(), pred));
  b.CreateCondBr(b.CreateAnd(goesOn, b.CreateICmpSLT(trips.get(), b.getInt64(kTripsPerCall))), step, ended);
  b.SetInsertPoint(ended);
  local.writeBack(b);
  b.CreateRetVoid();
  for (llvm::CallInst* call : calls) {
    llvm::Function* stage = call->getCalledFunction();
    llvm::InlineFunctionInfo info;
    FUSESCOPE_CHECK(llvm::InlineFunction(*call, info).isSuccess());
    stage->eraseFromParent();
  }
}

}  // namespace fusescope::cpu
