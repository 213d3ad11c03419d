#pragma once

#include <absl/functional/function_ref.h>
#include <llvm/IR/IRBuilder.h>

// Structured control flow for an IRBuilder. Counters are i64.
namespace fusescope::cpu {

using Builder = llvm::IRBuilder<>;

void writeFor(Builder& b, llvm::Value* begin, llvm::Value* end, llvm::Value* step,
              absl::FunctionRef<void(llvm::Value*)> body);
void writeIf(Builder& b, llvm::Value* condition, absl::FunctionRef<void()> body);

// A variable, which the optimiser then keeps in registers.
class Local {
 public:
  Local(Builder& b, llvm::Value* initial);
  llvm::Value* get() const { return b_->CreateLoad(slot_->getAllocatedType(), slot_); }
  void set(llvm::Value* value) const { b_->CreateStore(value, slot_); }
  llvm::Value* address() const { return slot_; }

 private:
  Builder* b_;
  llvm::AllocaInst* slot_;
};

// first, first + step, ... as integers of that type.
llvm::Constant* laneNumbers(llvm::Type* type, int lanes, std::int64_t step = 1, std::int64_t first = 0);
// True in the first `count` lanes.
llvm::Value* firstLanes(Builder& b, llvm::Value* count, int lanes);

// As LLVM numbers them.
enum class Cache : std::uint8_t { Second = 2, First = 3 };
void prefetch(Builder& b, llvm::Value* address, Cache into);

}  // namespace fusescope::cpu
