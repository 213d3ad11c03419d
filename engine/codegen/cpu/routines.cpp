#include "engine/codegen/cpu/routines.h"

#include <bit>

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace fusescope::cpu {
namespace {

using LlvmValue = llvm::Value*;

// Up to here, inserting into the sorted front beats sorting everything.
constexpr std::int64_t kMostKeptByInsertion = 128;
constexpr std::int64_t kTermsAhead = 12;

LlvmValue minimum(Builder& b, LlvmValue x, LlvmValue y) { return b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, x, y); }

// The form of the products of integer pairs is the one that LLVM turns into a single instruction.
LlvmValue multiplyAndAdd(Builder& b, LlvmValue x, LlvmValue y, LlvmValue sum, bool inPairs) {
  if (sum->getType()->isFPOrFPVectorTy() && inPairs) {
    auto* halves = llvm::FixedVectorType::get(b.getBFloatTy(), 2 * ir::lanesOf(sum));
    return b.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512,
                             {sum, b.CreateBitCast(x, halves), b.CreateBitCast(y, halves)});
  }
  if (sum->getType()->isFPOrFPVectorTy())
    return b.CreateIntrinsic(llvm::Intrinsic::fmuladd, {sum->getType()}, {x, y, sum});
  if (!inPairs) return b.CreateAdd(sum, b.CreateMul(x, y));
  const int lanes = ir::lanesOf(sum);
  const auto halves = [&](LlvmValue pairs) {
    return b.CreateSExt(b.CreateBitCast(pairs, llvm::FixedVectorType::get(b.getInt16Ty(), 2 * lanes)),
                        llvm::FixedVectorType::get(b.getInt32Ty(), 2 * lanes));
  };
  LlvmValue left = halves(x);
  LlvmValue products = b.CreateMul(left, halves(y));
  LlvmValue even = b.CreateShuffleVector(products, llvm::createStrideMask(0, 2, lanes));
  return b.CreateAdd(sum, b.CreateAdd(even, b.CreateShuffleVector(products, llvm::createStrideMask(1, 2, lanes))));
}

class Sorter {
 public:
  Sorter(Builder& b, ir::Operations& operations, const ir::Kernel& kernel, const ir::Sort& sort,
         const ir::LlvmValues& arrays)
      : b_(b),
        operations_(operations),
        kernel_(kernel),
        sort_(sort),
        arrays_(arrays),
        length_(b.getInt64(sort.length)),
        one_(b.getInt64(1)) {}

  void write() {
    if (sort_.keep <= kMostKeptByInsertion && (sort_.length <= 8 || 8 * sort_.keep <= sort_.length)) {
      insert(b_.getInt64(0), length_, sort_.keep);
      return;
    }
    // Passes alternate between the halves of the arrays, so an even number ends in the first.
    const int doublings = std::max(2, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(sort_.length - 1))));
    const int passes = (doublings - 1) / 2 * 2;
    const std::int64_t run = std::int64_t{1} << (doublings - passes);
    writeFor(b_, b_.getInt64(0), length_, b_.getInt64(run),
             [&](LlvmValue begin) { insert(begin, minimum(b_, b_.CreateAdd(begin, b_.getInt64(run)), length_), run); });
    writeFor(b_, b_.getInt64(0), b_.getInt64(passes), one_, [&](LlvmValue pass) {
      LlvmValue width = b_.CreateShl(b_.getInt64(run), pass);
      LlvmValue from = b_.CreateMul(b_.CreateAnd(pass, 1), length_);
      writeFor(b_, b_.getInt64(0), length_, b_.CreateShl(width, 1),
               [&](LlvmValue begin) { merge(from, begin, width); });
    });
  }

 private:
  llvm::Type* typeOf(std::size_t array) const { return operations_.memoryType(kernel_[sort_.arrays[array]].type); }

  ir::LlvmValues load(LlvmValue place) {
    ir::LlvmValues values;
    for (std::size_t i = 0; i < arrays_.size(); ++i)
      values.push_back(b_.CreateLoad(typeOf(i), b_.CreateGEP(typeOf(i), arrays_[i], place)));
    return values;
  }

  void store(LlvmValue place, const ir::LlvmValues& values) {
    for (std::size_t i = 0; i < arrays_.size(); ++i)
      b_.CreateStore(values[i], b_.CreateGEP(typeOf(i), arrays_[i], place));
  }

  LlvmValue precedes(ir::LlvmValues first, ir::LlvmValues second) {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      first[i] = operations_.fromMemory(first[i], kernel_[sort_.arrays[i]].type);
      second[i] = operations_.fromMemory(second[i], kernel_[sort_.arrays[i]].type);
    }
    return operations_.combine(kernel_, kernel_.combiners[sort_.comparator], first, second).front();
  }

  // What does not make the first `keep` lands just behind them.
  void insert(LlvmValue begin, LlvmValue end, std::int64_t keep) {
    writeFor(b_, b_.CreateAdd(begin, one_), end, one_, [&](LlvmValue next) {
      const ir::LlvmValues moved = load(next);
      const Local hole(b_, minimum(b_, next, b_.CreateAdd(begin, b_.getInt64(keep))));
      llvm::Function* function = b_.GetInsertBlock()->getParent();
      auto* compare = llvm::BasicBlock::Create(b_.getContext(), "compare", function);
      auto* shift = llvm::BasicBlock::Create(b_.getContext(), "shift", function);
      auto* place = llvm::BasicBlock::Create(b_.getContext(), "place", function);
      b_.CreateBr(compare);
      b_.SetInsertPoint(compare);
      LlvmValue before = b_.CreateSub(hole.get(), one_);
      const ir::LlvmValues neighbour = load(before);
      b_.CreateCondBr(precedes(moved, neighbour), shift, place);
      b_.SetInsertPoint(shift);
      store(hole.get(), neighbour);
      hole.set(before);
      b_.CreateCondBr(b_.CreateICmpSGT(before, begin), compare, place);
      b_.SetInsertPoint(place);
      store(hole.get(), moved);
    });
  }

  // Stays in range whatever the comparator answers.
  void merge(LlvmValue from, LlvmValue begin, LlvmValue width) {
    LlvmValue middle = minimum(b_, b_.CreateAdd(begin, width), length_);
    LlvmValue end = minimum(b_, b_.CreateAdd(middle, width), length_);
    LlvmValue last = b_.CreateSub(end, one_);
    const Local left(b_, begin);
    const Local right(b_, middle);
    writeFor(b_, begin, end, one_, [&](LlvmValue place) {
      LlvmValue i = left.get();
      LlvmValue j = right.get();
      ir::LlvmValues values = load(b_.CreateAdd(from, minimum(b_, i, last)));
      const ir::LlvmValues others = load(b_.CreateAdd(from, minimum(b_, j, last)));
      LlvmValue takesRight = precedes(others, values);
      takesRight = b_.CreateOr(takesRight, b_.CreateICmpSGE(i, middle));
      takesRight = b_.CreateAnd(takesRight, b_.CreateICmpSLT(j, end));
      // Chosen by index, since a select between floats would become a branch that cannot be predicted.
      LlvmValue source = b_.CreateAdd(i, b_.CreateAnd(b_.CreateSub(j, i), b_.CreateSExt(takesRight, b_.getInt64Ty())));
      values = load(b_.CreateAdd(from, source));
      store(b_.CreateAdd(b_.CreateSub(length_, from), place), values);
      LlvmValue step = b_.CreateZExt(takesRight, b_.getInt64Ty());
      left.set(b_.CreateSub(b_.CreateAdd(i, one_), step));
      right.set(b_.CreateAdd(j, step));
    });
  }

  Builder& b_;
  ir::Operations& operations_;
  const ir::Kernel& kernel_;
  const ir::Sort& sort_;
  const ir::LlvmValues& arrays_;
  LlvmValue length_, one_;
};

}  // namespace

void writeMatMul(Builder& b, const ir::MatMul& product, const MatMulArguments& arguments) {
  const int vectors = product.width / product.lanes;
  auto* vector = llvm::FixedVectorType::get(arguments.element, product.lanes);
  const llvm::Align align(arguments.element->getScalarSizeInBits() / 8);
  LlvmValue zero = llvm::Constant::getNullValue(vector);
  const auto at = [&](LlvmValue base, LlvmValue steps, std::int64_t stride) {
    return b.CreateGEP(arguments.element, base, b.CreateMul(steps, b.getInt64(stride)));
  };
  ir::LlvmValues masks;
  for (int v = 0; v < vectors; ++v)
    masks.push_back(firstLanes(b, b.CreateSub(arguments.columns, b.getInt64(v * product.lanes)), product.lanes));
  const auto* knownRows = llvm::dyn_cast<llvm::ConstantInt>(arguments.rows);
  const bool wholeTiles = knownRows != nullptr && knownRows->getSExtValue() % product.height == 0;

  writeFor(b, b.getInt64(0), arguments.rows, b.getInt64(product.height), [&](LlvmValue top) {
    // A tile that hangs over the edge does its last row several times.
    ir::LlvmValues lhsRows;
    ir::LlvmValues results;
    std::vector<Local> sums;
    for (int h = 0; h < product.height; ++h) {
      LlvmValue below = wholeTiles
                            ? b.getInt64(h)
                            : minimum(b, b.getInt64(h), b.CreateSub(b.CreateSub(arguments.rows, top), b.getInt64(1)));
      lhsRows.push_back(at(at(arguments.lhs, top, product.lhs.rowStride), below, product.lhs.rowStride));
      LlvmValue row = at(at(arguments.result, top, product.result.rowStride), below, product.result.rowStride);
      for (int v = 0; v < vectors; ++v) {
        results.push_back(at(row, b.getInt64(v), product.lanes));
        sums.emplace_back(b, zero);
      }
    }
    writeIf(b, b.CreateIsNotNull(arguments.earlierDepth), [&] {
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i].set(b.CreateMaskedLoad(vector, results[i], align, masks[i % vectors], zero));
    });
    writeFor(b, b.getInt64(0), arguments.depth, b.getInt64(1), [&](LlvmValue term) {
      LlvmValue panelRow = at(arguments.rhs, term, product.rhs.rowStride);
      // Each term then has a line of its own, and the processor sees no stream.
      if (product.lhs.columnStride > product.lanes)
        prefetch(b, at(lhsRows.back(), b.CreateAdd(term, b.getInt64(kTermsAhead)), product.lhs.columnStride),
                 Cache::First);
      ir::LlvmValues columns;
      for (int v = 0; v < vectors; ++v)
        columns.push_back(b.CreateAlignedLoad(vector, at(panelRow, b.getInt64(v), product.lanes), align));
      for (int h = 0; h < product.height; ++h) {
        LlvmValue factor = b.CreateVectorSplat(
            product.lanes, b.CreateLoad(arguments.element, at(lhsRows[h], term, product.lhs.columnStride)));
        for (int v = 0; v < vectors; ++v) {
          const Local& sum = sums[h * vectors + v];
          sum.set(multiplyAndAdd(b, factor, columns[v], sum.get(), product.inPairs));
        }
      }
    });
    for (std::size_t i = 0; i < sums.size(); ++i)
      b.CreateMaskedStore(sums[i].get(), results[i], align, masks[i % vectors]);
  });
}

void writeTransposedStrip(Builder& b, const StripArguments& strip) {
  const int lanes = strip.lanes;
  auto* vector = llvm::FixedVectorType::get(strip.element, lanes);
  const llvm::Align align(strip.element->getScalarSizeInBits() / 8);
  const auto at = [&](LlvmValue base, LlvmValue offset, LlvmValue steps, std::int64_t stride) {
    return b.CreateGEP(strip.element, base, b.CreateAdd(offset, b.CreateMul(steps, b.getInt64(stride))));
  };
  LlvmValue zero = b.getInt64(0);
  LlvmValue inSquares =
      b.CreateSelect(b.CreateICmpEQ(strip.rows, b.getInt64(lanes)), b.CreateAnd(strip.columns, -lanes), zero);
  writeFor(b, zero, inSquares, b.getInt64(lanes), [&](LlvmValue column) {
    ir::LlvmValues square;
    for (int i = 0; i < lanes; ++i)
      square.push_back(b.CreateAlignedLoad(
          vector, at(at(strip.from, zero, column, strip.stride), zero, b.getInt64(i), strip.stride), align));
    // Each round interleaves the two halves of the square, and log2(lanes) of them transpose it.
    for (int round = 1; round < lanes; round *= 2) {
      ir::LlvmValues next;
      for (int i = 0; i < lanes; ++i) {
        llvm::SmallVector<int, 16> picks;
        for (int lane = 0; lane < lanes; ++lane) picks.push_back(lane % 2 * lanes + i % 2 * lanes / 2 + lane / 2);
        next.push_back(b.CreateShuffleVector(square[i / 2], square[i / 2 + lanes / 2], picks));
      }
      square = std::move(next);
    }
    for (int i = 0; i < lanes; ++i)
      b.CreateAlignedStore(square[i], at(strip.into, column, b.getInt64(i), strip.pitch), align);
  });
  writeFor(b, inSquares, strip.columns, b.getInt64(1), [&](LlvmValue column) {
    writeFor(b, zero, strip.rows, b.getInt64(1), [&](LlvmValue row) {
      LlvmValue value = b.CreateLoad(strip.element, at(strip.from, row, column, strip.stride));
      b.CreateStore(value, at(strip.into, column, row, strip.pitch));
    });
  });
}

void writeSort(Builder& b, ir::Operations& operations, const ir::Kernel& kernel, const ir::Sort& sort,
               const ir::LlvmValues& arrays) {
  if (sort.lanes > 1) return writeSortingNetwork(b, operations, kernel, sort, arrays);
  Sorter(b, operations, kernel, sort, arrays).write();
}

}  // namespace fusescope::cpu
