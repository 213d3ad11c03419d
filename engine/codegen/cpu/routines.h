#pragma once

#include "engine/codegen/cpu/control.h"
#include "engine/codegen/llvm/operations.h"

// The statements of the kernel IR that stand for whole algorithms.
namespace fusescope::cpu {

struct MatMulArguments {
  llvm::Type* element;
  llvm::Value *lhs, *rhs, *result;  // Their first elements.
  llvm::Value *rows, *columns, *depth, *earlierDepth;
};
void writeMatMul(Builder& b, const ir::MatMul& product, const MatMulArguments& arguments);

void writeSort(Builder& b, ir::Operations& operations, const ir::Kernel& kernel, const ir::Sort& sort,
               const ir::LlvmValues& arrays);

}  // namespace fusescope::cpu
