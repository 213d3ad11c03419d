#include "engine/codegen/cpu/control.h"

namespace fusescope::cpu {
namespace {

llvm::BasicBlock* newBlock(Builder& b, const char* name) {
  return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
}

}  // namespace

void writeIf(Builder& b, llvm::Value* condition, absl::FunctionRef<void()> body) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    if (known->isOne()) body();
    return;
  }
  llvm::BasicBlock* then = newBlock(b, "then");
  llvm::BasicBlock* after = newBlock(b, "after");
  b.CreateCondBr(condition, then, after);
  b.SetInsertPoint(then);
  body();
  b.CreateBr(after);
  after->moveAfter(b.GetInsertBlock());
  b.SetInsertPoint(after);
}

void writeFor(Builder& b, llvm::Value* begin, llvm::Value* end, llvm::Value* step,
              absl::FunctionRef<void(llvm::Value*)> body) {
  writeIf(b, b.CreateICmpSLT(begin, end), [&] {
    const bool known =
        llvm::isa<llvm::Constant>(begin) && llvm::isa<llvm::Constant>(end) && llvm::isa<llvm::Constant>(step);
    if (known && b.CreateICmpSLT(b.CreateAdd(begin, step), end) == b.getFalse()) {
      body(begin);
      return;
    }
    llvm::BasicBlock* before = b.GetInsertBlock();
    llvm::BasicBlock* loop = newBlock(b, "loop");
    b.CreateBr(loop);
    b.SetInsertPoint(loop);
    llvm::PHINode* counter = b.CreatePHI(b.getInt64Ty(), 2, "i");
    counter->addIncoming(begin, before);
    body(counter);
    llvm::Value* next = b.CreateNSWAdd(counter, step);
    counter->addIncoming(next, b.GetInsertBlock());
    llvm::BasicBlock* done = newBlock(b, "done");
    b.CreateCondBr(b.CreateICmpSLT(next, end), loop, done);
    b.SetInsertPoint(done);
  });
}

Local::Local(Builder& b, llvm::Value* initial) : b_(&b) {
  llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
  slot_ = Builder(&entry, entry.begin()).CreateAlloca(initial->getType());
  set(initial);
}

llvm::Constant* laneNumbers(llvm::Type* type, int lanes, std::int64_t step, std::int64_t first) {
  llvm::SmallVector<llvm::Constant*, 64> numbers;
  for (int lane = 0; lane < lanes; ++lane)
    numbers.push_back(
        llvm::ConstantInt::get(type, llvm::APInt(64, first + lane * step).trunc(type->getScalarSizeInBits())));
  return llvm::ConstantVector::get(numbers);
}

llvm::Value* firstLanes(Builder& b, llvm::Value* count, int lanes) {
  llvm::Value* capped =
      b.CreateTrunc(b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count, b.getInt64(lanes)), b.getInt32Ty());
  return b.CreateICmpSLT(laneNumbers(b.getInt32Ty(), lanes), b.CreateVectorSplat(lanes, capped));
}

void prefetch(Builder& b, llvm::Value* address, Cache into) {
  b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                    {address, b.getInt32(0), b.getInt32(static_cast<int>(into)), b.getInt32(1)});
}

}  // namespace fusescope::cpu
