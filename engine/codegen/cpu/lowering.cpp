#include "engine/codegen/cpu/lowering.h"

#include <algorithm>
#include <limits>

#include <absl/container/flat_hash_map.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include "engine/codegen/cpu/inline_math.h"
#include "engine/codegen/cpu/memory_hints.h"
#include "engine/codegen/cpu/routines.h"
#include "engine/codegen/cpu/vectoriser.h"

namespace fusescope::cpu {
namespace {

using namespace ir;

constexpr std::int64_t kCacheLine = 64;
// A loop of so few vectors is masked throughout, where masks are cheap, so as to be compiled only once.
constexpr std::int64_t kMostMaskedTrips = 4;
// LLVM's time grows with the square of a function's length, so a long row of values is cut into functions of about
// this many operations.
constexpr int kWeightOfPart = 512;

// One stage as a function. A value is a vector if it changes with the variable of the loop that has lanes.
class StageLowering {
 public:
  StageLowering(const Kernel& kernel, const VectorUnit& unit, llvm::Function& function)
      : kernel_(kernel),
        unit_(unit),
        function_(function),
        b_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
        operations_(
            b_,
            [this](Opcode opcode, llvm::ArrayRef<llvm::Value*> operands) { return writeMath(b_, opcode, operands); },
            true),
        values_(kernel.valueCount()),
        variables_(kernel.indices.variableCount()) {}

  void lower(const Stage& stage) {
    int argument = 0;
    for (const Buffer& buffer : kernel_.buffers) {
      if (isArgument(buffer)) {
        buffers_.push_back(b_.CreateLoad(b_.getPtrTy(),
                                         b_.CreateConstGEP1_64(b_.getPtrTy(), function_.getArg(0), argument++),
                                         buffer.kind == Buffer::Kind::Result ? "result" : "operand"));
      } else {
        buffers_.push_back(b_.CreateConstGEP1_64(b_.getInt8Ty(),
                                                 function_.getArg(buffer.kind == Buffer::Kind::SharedScratch ? 1 : 2),
                                                 buffer.offset, "scratch"));
      }
    }
    variables_[static_cast<std::size_t>(stage.task)] = function_.getArg(3);
    prefetches_ = findPrefetches(kernel_, stage);
    lower(stage.body);
    // Streaming stores are not ordered with the one by which the pool learns that the task has ended.
    if (streams_) b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
    b_.CreateRetVoid();
    if (parts_.empty()) return;
    const llvm::CodeExtractorAnalysisCache analyses(function_);
    for (const std::vector<llvm::BasicBlock*>& blocks : parts_) {
      llvm::CodeExtractor extractor(blocks, nullptr, false, nullptr, nullptr, nullptr, false, /*AllowAlloca=*/true);
      FUSESCOPE_CHECK(extractor.extractCodeRegion(analyses) != nullptr);
      llvm::MergeBlockIntoPredecessor(blocks.front());
    }
  }

  void operator()(const Compute& compute) {
    const auto weightOf = [&](Value value) { return hasTrait(kernel_[value].opcode, kTranscendental) ? 16 : 1; };
    std::int64_t total = 0;
    for (const Value value : compute.values) total += weightOf(value);
    auto next = compute.values.begin();
    const auto defineSome = [&] {
      for (int weight = 0; next != compute.values.end() && weight < kWeightOfPart; weight += weightOf(*next++))
        values_[static_cast<std::size_t>(*next)] = define(*next);
    };
    while (next != compute.values.end()) total > 2 * kWeightOfPart ? writePart(defineSome) : defineSome();
  }

  void operator()(const For& statement) {
    const Loop& loop = statement.loop;
    llvm::Value* begin = scalarIndex(loop.begin);
    llvm::Value* end = scalarIndex(loop.end);
    const auto body = [&](llvm::Value* counter) {
      variables_[static_cast<std::size_t>(loop.variable)] = counter;
      const std::vector<CrossingLoad> crossings = findCrossingLoads(kernel_, statement);
      for (const CrossingLoad& crossing : crossings)
        fillStrip(crossing, b_.CreateSub(counter, begin), b_.CreateSub(end, counter));
      lower(statement.body);
      for (const CrossingLoad& crossing : crossings) stripRows_.erase(crossing.load);
    };
    llvm::Value* step = b_.getInt64(loop.lanes);
    if (loop.lanes == 1 && isWrittenOut(statement)) {
      for (std::int64_t trip = 0; trip < *knownTrips(loop); ++trip) body(b_.CreateAdd(begin, b_.getInt64(trip)));
      return;
    }
    if (loop.lanes == 1) {
      writeFor(b_, begin, end, step, body);
      return;
    }
    const auto maskedBody = [&](llvm::Value* counter) {
      mask_ = firstLanes(b_, b_.CreateSub(end, counter), loop.lanes);
      body(counter);
      mask_ = nullptr;
    };
    vectorLoop_ = &loop;
    gathers_ = false;
    const std::optional<std::int64_t> trips = knownTrips(loop);
    if (trips ? *trips % loop.lanes == 0
              : granule(loop.begin) % loop.lanes == 0 && granule(loop.end) % loop.lanes == 0) {
      writeFor(b_, begin, end, step, body);
    } else if (trips && *trips < loop.lanes) {
      mask_ = firstLanes(b_, b_.getInt64(*trips), loop.lanes);
      body(begin);
      mask_ = nullptr;
    } else if (loop.trips < loop.lanes || (unit_.masks && loop.trips <= kMostMaskedTrips * loop.lanes)) {
      writeFor(b_, begin, end, step, maskedBody);
    } else {
      llvm::Value* count =
          trips ? b_.getInt64(*trips)
                : b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, b_.CreateSub(end, begin), b_.getInt64(0));
      llvm::Value* rest = b_.CreateAnd(count, loop.lanes - 1);
      llvm::Value* tail = b_.CreateSub(end, rest);
      writeFor(b_, begin, tail, step, body);
      writeIf(b_, b_.CreateIsNotNull(rest), [&] {
        mask_ = firstLanes(b_, rest, loop.lanes);
        body(tail);
        mask_ = nullptr;
      });
    }
    vectorLoop_ = nullptr;
  }

  void operator()(const Store& store) {
    llvm::Value* condition = store.condition == Value::None ? b_.getTrue() : valueOf(store.condition);
    llvm::Value* mask = lanesOf(condition) > 1 ? both(mask_, condition) : mask_;
    writeIf(b_, lanesOf(condition) > 1 ? b_.getTrue() : condition, [&] {
      for (const Write& write : store.writes) this->write(write, mask);
    });
  }

  void operator()(const Reduce& reduce) {
    int ownLanes = 1;
    forEachStatement(reduce.body, [&](const Statement& statement) {
      const auto* loop = std::get_if<For>(&statement.is);
      const std::vector<Loop>& own = kernel_.reductions[reduce.reductions.front()].loops;
      if (loop != nullptr && std::ranges::count(own, loop->loop.variable, &Loop::variable) > 0)
        ownLanes = std::max(ownLanes, loop->loop.lanes);
    });
    for (const int id : reduce.reductions) accumulators_.insert_or_assign(id, start(kernel_.reductions[id], ownLanes));
    lower(reduce.body);
    for (const int id : reduce.reductions) finish(kernel_.reductions[id], accumulators_.at(id));
  }

  void operator()(const Accumulate& accumulate) {
    for (const int id : accumulate.reductions) add(kernel_.reductions[id], accumulators_.at(id));
  }

  void operator()(const MatMul& product) {
    const auto first = [&](const Matrix& matrix) { return pointer(matrix.buffer, scalarIndex(matrix.offset)); };
    writeMatMul(b_, product,
                {memoryType(product.result.buffer), first(product.lhs), first(product.rhs), first(product.result),
                 scalarIndex(product.rows), scalarIndex(product.columns), scalarIndex(product.depth),
                 scalarIndex(product.earlierDepth)});
  }

  void operator()(const Sort& sort) {
    LlvmValues arrays;
    for (const BufferId array : sort.arrays) arrays.push_back(buffers_[static_cast<std::size_t>(array)]);
    writeSort(b_, operations_, kernel_, sort, arrays);
  }

  void operator()(const Barrier& /*barrier*/) {}

 private:
  struct Accumulators {
    std::vector<Local> values;
    // Which lanes have had an element, when there is no identity or init to start from.
    std::optional<Local> started;
    bool acrossLanes = false;  // The lanes hold parts of one result.
  };
  using KnownIndices = absl::flat_hash_map<Index, llvm::Value*>;

  void lower(const Block& block) {
    for (const Statement& statement : block) std::visit(*this, statement.is);
  }

  llvm::BasicBlock* startBlock() {
    auto* block = llvm::BasicBlock::Create(b_.getContext(), "part", &function_);
    b_.CreateBr(block);
    b_.SetInsertPoint(block);
    return block;
  }

  void writePart(absl::FunctionRef<void()> write) {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    llvm::BasicBlock* first = startBlock();
    const llvm::BasicBlock::iterator older = entry.begin();
    write();
    // Its variables go with it.
    first->splice(first->begin(), &entry, entry.begin(), older);
    std::vector<llvm::BasicBlock*>& blocks = parts_.emplace_back();
    for (llvm::BasicBlock* block = first; block != nullptr; block = block->getNextNode()) blocks.push_back(block);
    startBlock();
  }

  Variable lane() const { return vectorLoop_ != nullptr ? vectorLoop_->variable : Variable::None; }
  int lanes() const { return vectorLoop_ != nullptr ? vectorLoop_->lanes : 1; }
  std::int64_t granule(Index index) const { return kernel_.indices.granule(index); }
  llvm::Type* memoryType(BufferId buffer) const { return operations_.memoryType(kernel_[buffer].type); }
  llvm::Value* pointer(BufferId buffer, llvm::Value* element) {
    return b_.CreateGEP(memoryType(buffer), buffers_[static_cast<std::size_t>(buffer)], element);
  }
  // Null stands for all lanes.
  llvm::Value* both(llvm::Value* mask, llvm::Value* other) {
    return mask == nullptr
               ? other
               : b_.CreateAnd(operations_.spread(mask, lanesOf(other)), operations_.spread(other, lanesOf(mask)));
  }

  std::optional<std::int64_t> knownTrips(const Loop& loop) const {
    const IndexExpr& begin = kernel_[loop.begin];
    const IndexExpr& end = kernel_[loop.end];
    return begin.terms == end.terms ? std::optional(std::max<std::int64_t>(end.constant - begin.constant, 0))
                                    : std::nullopt;
  }

  // A few short trips, such as those over the three parts of a position.
  bool isWrittenOut(const For& statement) const {
    constexpr std::int64_t kMostTrips = 4;
    const std::size_t mostValues = kernel_.valueCount() <= kWeightOfPart / 2 ? kWeightOfPart : 12;
    const auto isShort = [&](const Statement& inner) {
      const auto* compute = std::get_if<Compute>(&inner.is);
      return compute != nullptr ? compute->values.size() <= mostValues : std::holds_alternative<Store>(inner.is);
    };
    return knownTrips(statement.loop).value_or(kMostTrips + 1) <= kMostTrips &&
           std::ranges::all_of(statement.body, isShort);
  }

  llvm::Value* valueOf(Value value) {
    return kernel_.isConstant(value) ? operations_.constant(kernel_[value]) : values_[static_cast<std::size_t>(value)];
  }

  LlvmValues valuesOf(ValueSpan values, int lanes = 1) {
    LlvmValues result;
    for (const Value value : values) result.push_back(operations_.spread(valueOf(value), lanes));
    return result;
  }

  // Vectors of indices are 32 bits wide where that is enough. With no `spreading`, it gives the first lane's.
  llvm::Value* writeIndex(Index index, bool spreading, KnownIndices& known) {
    if (const auto found = known.find(index); found != known.end()) return found->second;
    const IndexExpr& expression = kernel_[index];
    // A merged loop runs past the range of its variable, but not past its end.
    const bool isLane = vectorLoop_ != nullptr && expression.variable == lane();
    const Range range = kernel_[isLane                              ? vectorLoop_->end
                                : expression.operand == Index::None ? index
                                                                    : expression.operand]
                            .range;
    const bool narrow =
        spreading && kernel_.varies(index, lane()) &&
        range.within({std::numeric_limits<std::int32_t>::min() / 2, std::numeric_limits<std::int32_t>::max() / 2}) &&
        expression.divisor <= std::numeric_limits<std::int32_t>::max() &&
        expression.limits.within({std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max()});
    llvm::Type* type = b_.getIntNTy(narrow ? 32 : 64);
    const auto fitted = [&](llvm::Value* value) { return b_.CreateSExtOrTrunc(value, typeLike(value, type)); };
    llvm::Value* result = nullptr;
    if (expression.kind != IndexExpr::Kind::Variable) {
      result = operations_.index(kernel_.indices, index, type,
                                 [&](Index part) { return fitted(writeIndex(part, spreading, known)); });
    } else if (const Value value = kernel_.valueOf(expression.variable); value != Value::None) {
      result = fitted(valueOf(value));
    } else if (spreading && isLane) {
      result = b_.CreateAdd(b_.CreateVectorSplat(lanes(), fitted(variables_[static_cast<std::size_t>(lane())])),
                            laneNumbers(type, lanes()));
    } else {
      result = variables_[static_cast<std::size_t>(expression.variable)];
    }
    return known[index] = result;
  }

  llvm::Value* scalarIndex(Index index) {
    KnownIndices known;
    return writeIndex(index, false, known);
  }

  llvm::Value* vectorIndex(Index index) {
    KnownIndices known;
    return writeIndex(index, true, known);
  }

  llvm::Value* define(Value value) {
    const ValueInfo& info = kernel_[value];
    if (info.kind == ValueInfo::Kind::Load) return operations_.fromMemory(load(value), info.type);
    if (info.kind == ValueInfo::Kind::Operation) return operations_.operation(kernel_, info, valuesOf(info.operands));
    llvm::Value* index = vectorIndex(info.index);
    if (info.kind == ValueInfo::Kind::InRange) return operations_.inRange(kernel_, info, index);
    return b_.CreateSExtOrTrunc(index, typeLike(index, operations_.registerType(info.type)));
  }

  llvm::Value* isInside(llvm::Value* address, const Buffer& buffer) {
    const std::int64_t most =
        address->getType()->getScalarSizeInBits() == 32 ? std::numeric_limits<std::int32_t>::max() : buffer.elements;
    return b_.CreateICmpULT(address, llvm::ConstantInt::get(address->getType(), std::min(most, buffer.elements)));
  }

  // On every `lanes`th trip of the outer loop, transposes what the load will read in that many.
  void fillStrip(const CrossingLoad& crossing, llvm::Value* trip, llvm::Value* tripsLeft) {
    const ValueInfo& info = kernel_[crossing.load];
    const Loop& inner = *crossing.vectorLoop;
    const auto buffer = static_cast<BufferId>(info.first);
    const int lanes = unit_.bytes / std::max(4, byteWidth(info.type));
    // Room for a last vector that is only partly used.
    const std::int64_t pitch = (inner.trips + inner.lanes - 1) / inner.lanes * inner.lanes + lanes;
    llvm::AllocaInst* strip = Builder(&function_.getEntryBlock(), function_.getEntryBlock().begin())
                                  .CreateAlloca(llvm::ArrayType::get(memoryType(buffer), lanes * pitch));
    strip->setAlignment(llvm::Align(kCacheLine));
    llvm::Value* row = b_.CreateAnd(trip, lanes - 1);
    llvm::Value* begin = variables_[static_cast<std::size_t>(inner.variable)] = scalarIndex(inner.begin);
    writeIf(b_, b_.CreateIsNull(row), [&] {
      llvm::Value* from = pointer(buffer, scalarIndex(info.index));
      llvm::Value* rows = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, tripsLeft, b_.getInt64(lanes));
      llvm::Value* columns =
          b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, b_.CreateSub(scalarIndex(inner.end), begin), b_.getInt64(0));
      writeTransposedStrip(b_, {memoryType(buffer), from, strip, rows, columns,
                                *kernel_.stride(info.index, inner.variable), pitch, lanes});
    });
    stripRows_[crossing.load] =
        b_.CreateGEP(memoryType(buffer), strip, b_.CreateSub(b_.CreateMul(row, b_.getInt64(pitch)), begin));
  }

  void prefetch(llvm::Value* first, std::int64_t distance, std::int64_t elementBytes) {
    for (std::int64_t offset = 0; offset < lanes() * elementBytes; offset += kCacheLine) {
      cpu::prefetch(b_, b_.CreateConstGEP1_64(b_.getInt8Ty(), first, distance * elementBytes + offset), Cache::Second);
    }
  }

  llvm::Value* load(Value value) {
    const ValueInfo& info = kernel_[value];
    const auto id = static_cast<BufferId>(info.first);
    llvm::Type* element = memoryType(id);
    const std::optional<std::int64_t> stride = kernel_.stride(info.index, lane());
    if (stride == 0) {
      llvm::Value* address = scalarIndex(info.index);
      if (info.guarded) address = b_.CreateSelect(isInside(address, kernel_[id]), address, b_.getInt64(0));
      return b_.CreateLoad(element, pointer(id, address));
    }
    const llvm::Align align(byteWidth(info.type));
    auto* vector = llvm::FixedVectorType::get(element, lanes());
    if (const auto row = stripRows_.find(value); row != stripRows_.end()) {
      return b_.CreateAlignedLoad(
          vector, b_.CreateGEP(element, row->second, variables_[static_cast<std::size_t>(lane())]), align);
    }
    llvm::Value* zero = llvm::Constant::getNullValue(vector);
    const auto addresses = [&] { return operations_.spread(vectorIndex(info.index), lanes()); };
    llvm::Value* mask = info.guarded ? both(mask_, isInside(addresses(), kernel_[id])) : mask_;
    const bool shuffles = stride > 1 && stride <= kWidestShuffledStride;
    const bool knowsLanes = mask == nullptr || (llvm::isa<llvm::Constant>(mask) && stride != -1 && !shuffles);
    if (!stride || (!knowsLanes && *stride != 1 && !(shuffles && unit_.masks))) {
      gathers_ = true;
      return b_.CreateMaskedGather(vector, pointer(id, addresses()), align, mask, zero);
    }

    llvm::Value* first = pointer(id, scalarIndex(info.index));
    if (const auto ahead = prefetches_.find(value); ahead != prefetches_.end())
      prefetch(first, ahead->second, byteWidth(info.type));
    if (*stride == 1)
      return mask == nullptr ? static_cast<llvm::Value*>(b_.CreateAlignedLoad(vector, first, align))
                             : b_.CreateMaskedLoad(vector, first, align, mask, zero);
    if (*stride == -1)
      return b_.CreateVectorReverse(
          b_.CreateAlignedLoad(vector, b_.CreateGEP(element, first, b_.getInt64(1 - lanes())), align));
    if (shuffles) return loadEvery(static_cast<int>(*stride), vector, first, mask);
    llvm::Value* gathered = zero;
    for (int i = 0; i < lanes(); ++i) {
      if (mask != nullptr && llvm::cast<llvm::Constant>(mask)->getAggregateElement(i)->isNullValue()) continue;
      gathered = b_.CreateInsertElement(
          gathered, b_.CreateLoad(element, b_.CreateGEP(element, first, b_.getInt64(i * *stride))), i);
    }
    return gathered;
  }

  // Whole vectors, of which the last is moved back so as to end on the last element that is wanted.
  llvm::Value* loadEvery(int stride, llvm::FixedVectorType* vector, llvm::Value* first, llvm::Value* mask) {
    const llvm::Align align(vector->getScalarSizeInBits() / 8);
    const auto from = [&](int start) -> llvm::Value* {
      llvm::Value* address = b_.CreateConstGEP1_64(vector->getElementType(), first, start);
      if (mask == nullptr) return b_.CreateAlignedLoad(vector, address, align);
      return b_.CreateMaskedLoad(vector, address, align, movedApart(mask, stride, start),
                                 llvm::Constant::getNullValue(vector));
    };
    const int span = (lanes() - 1) * stride + 1;
    llvm::Value* result = from(0);
    llvm::SmallVector<int, 64> picks(lanes());
    for (int part = 1; part * lanes() < span; ++part) {
      const int start = std::min(part * lanes(), span - lanes());
      for (int i = 0; i < lanes(); ++i) {
        const int place = i * stride;
        picks[i] = place < part * lanes()    ? (part == 1 ? place : i)
                   : place < start + lanes() ? lanes() + place - start
                                             : -1;
      }
      result = b_.CreateShuffleVector(result, from(start), picks);
    }
    return result;
  }

  // Lane i goes to place i * stride, with zeros between. Gives one vector of those places, from `start`.
  llvm::Value* movedApart(llvm::Value* value, int stride, int start) {
    llvm::SmallVector<int, 64> picks;
    for (int place = start; place < start + lanes(); ++place)
      picks.push_back(place % stride == 0 ? place / stride : lanes());
    value = operations_.spread(value, lanes());
    return b_.CreateShuffleVector(value, llvm::Constant::getNullValue(value->getType()), picks);
  }

  void storeWhere(llvm::Value* mask, llvm::Value* value, llvm::Value* first) {
    // When LLVM 22 knows that a narrowing store has one lane on, it writes that lane at its old width, over its
    // neighbours. So it must not know the mask.
    if (unit_.masks && value->getType()->isIntOrIntVectorTy()) {
      llvm::Type* bits = b_.getIntNTy(lanesOf(mask));
      llvm::CallInst* hidden = b_.CreateCall(
          llvm::InlineAsm::get(llvm::FunctionType::get(b_.getInt64Ty(), {b_.getInt64Ty()}, false), "", "=r,0", false),
          b_.CreateZExt(b_.CreateBitCast(mask, bits), b_.getInt64Ty()));
      hidden->setDoesNotAccessMemory();
      mask = b_.CreateBitCast(b_.CreateTrunc(hidden, bits), mask->getType());
    }
    b_.CreateMaskedStore(value, first, llvm::Align(value->getType()->getScalarSizeInBits() / 8), mask);
  }

  // Masked stores of whole vectors.
  void storeEvery(int stride, llvm::Value* value, llvm::Value* first, llvm::Value* mask) {
    for (int start = 0; start <= (lanes() - 1) * stride; start += lanes()) {
      storeWhere(movedApart(mask != nullptr ? mask : b_.getTrue(), stride, start), movedApart(value, stride, start),
                 b_.CreateConstGEP1_64(value->getType()->getScalarType(), first, start));
    }
  }

  // Only whole cache lines may go past the caches.
  bool fillsLines(const Write& write) const {
    const std::int64_t perLine = kCacheLine / byteWidth(kernel_[write.buffer].type);
    const IndexExpr& address = kernel_[write.address];
    const IndexExpr& begin = kernel_[vectorLoop_->begin];
    const auto keepsLines = [&](const IndexExpr::Term& term) {
      return kernel_[term.atom].variable == lane() || term.coefficient % perLine == 0;
    };
    return (address.constant + begin.constant) % perLine == 0 && std::ranges::all_of(address.terms, keepsLines) &&
           std::ranges::all_of(begin.terms, keepsLines) && vectorLoop_->trips >= perLine;
  }

  void write(const Write& write, llvm::Value* mask) {
    const Buffer& buffer = kernel_[write.buffer];
    llvm::Value* value = operations_.spread(operations_.toMemory(valueOf(write.value), buffer.type), lanes());
    const llvm::Align align(byteWidth(buffer.type));
    const std::int64_t stride = kernel_.stride(write.address, lane()).value_or(0);
    if (unit_.masks && stride > 1 && stride <= kWidestShuffledStride)
      return storeEvery(static_cast<int>(stride), value, pointer(write.buffer, scalarIndex(write.address)), mask);
    if (lanes() > 1 && stride != 1) {
      b_.CreateMaskedScatter(value, pointer(write.buffer, operations_.spread(vectorIndex(write.address), lanes())),
                             align, mask);
      return;
    }
    llvm::Value* first = pointer(write.buffer, scalarIndex(write.address));
    if (mask != nullptr) return storeWhere(mask, value, first);
    llvm::StoreInst* store = b_.CreateAlignedStore(value, first, align);
    // Streaming stores between gathers take twice as long as plain ones.
    if (!buffer.streamed || gathers_ || lanes() == 1 || !fillsLines(write)) return;
    store->setAlignment(llvm::Align(std::min<std::int64_t>(kCacheLine, lanes() * byteWidth(buffer.type))));
    store->setMetadata(llvm::LLVMContext::MD_nontemporal,
                       llvm::MDNode::get(b_.getContext(), llvm::ConstantAsMetadata::get(b_.getInt32(1))));
    streams_ = true;
  }

  Accumulators start(const Reduction& reduction, int ownLanes) {
    const Combiner& combiner = kernel_.combiners[reduction.combiner];
    const int width = std::max(ownLanes, kernel_.varies(reduction.results.front(), lane()) ? lanes() : 1);
    Accumulators accumulators{.acrossLanes = ownLanes > 1};
    const Values& first = accumulators.acrossLanes ? combiner.identities : reduction.inits;
    for (llvm::Value* value : valuesOf(first, width)) accumulators.values.emplace_back(b_, value);
    if (!first.empty()) return accumulators;
    accumulators.started.emplace(b_, operations_.spread(b_.getFalse(), width));
    for (const Value result : reduction.results) {
      accumulators.values.emplace_back(
          b_,
          operations_.spread(llvm::Constant::getNullValue(operations_.registerType(kernel_.typeOf(result))), width));
    }
    return accumulators;
  }

  static LlvmValues read(const Accumulators& accumulators) {
    LlvmValues values;
    for (const Local& local : accumulators.values) values.push_back(local.get());
    return values;
  }

  LlvmValues select(llvm::Value* condition, LlvmValues ifTrue, const LlvmValues& ifFalse) {
    for (std::size_t i = 0; condition != nullptr && i < ifTrue.size(); ++i)
      ifTrue[i] = b_.CreateSelect(condition, ifTrue[i], ifFalse[i]);
    return ifTrue;
  }

  // A sum's order is open anyway, so its products need not be rounded first.
  bool addsProducts(const Reduction& reduction) const {
    const Combiner& combiner = kernel_.combiners[reduction.combiner];
    const ValueInfo& element = kernel_[reduction.elements.front()];
    return combiner.identities.size() == 1 && kernel_[combiner.results.front()].opcode == Opcode::Add &&
           element.opcode == Opcode::Multiply && isFloat(element.type) && bitWidth(element.type) >= 32;
  }

  void add(const Reduction& reduction, const Accumulators& accumulators) {
    const LlvmValues old = read(accumulators);
    const int width = lanesOf(old.front());
    const LlvmValues elements = valuesOf(reduction.elements, width);
    LlvmValues next;
    if (addsProducts(reduction)) {
      const LlvmValues factors = valuesOf(kernel_[reduction.elements.front()].operands, width);
      next = {b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {old.front()->getType()},
                                 {factors[0], factors[1], old.front()})};
    } else {
      next = operations_.combine(kernel_, kernel_.combiners[reduction.combiner], old, elements);
    }
    llvm::Value* counts = accumulators.acrossLanes ? mask_ : nullptr;
    if (reduction.condition != Value::None) counts = both(counts, valueOf(reduction.condition));
    if (accumulators.started) {
      llvm::Value* started = accumulators.started->get();
      next = select(started, next, elements);
      accumulators.started->set(
          b_.CreateOr(started, operations_.spread(counts != nullptr ? counts : b_.getTrue(), width)));
    }
    next = select(counts, next, old);
    for (std::size_t i = 0; i < next.size(); ++i) accumulators.values[i].set(next[i]);
  }

  void finish(const Reduction& reduction, const Accumulators& accumulators) {
    const Combiner& combiner = kernel_.combiners[reduction.combiner];
    LlvmValues totals = read(accumulators);
    llvm::Value* started = accumulators.started ? accumulators.started->get() : nullptr;
    for (int half = accumulators.acrossLanes ? lanesOf(totals.front()) / 2 : 0; half > 0; half /= 2) {
      const auto part = [&](llvm::Value* value, int first) {
        return half == 1 ? b_.CreateExtractElement(value, first)
                         : b_.CreateShuffleVector(value, llvm::createSequentialMask(first, half, 0));
      };
      LlvmValues low;
      LlvmValues high;
      for (llvm::Value* total : totals) {
        low.push_back(part(total, 0));
        high.push_back(part(total, half));
      }
      totals = operations_.combine(kernel_, combiner, low, high);
      if (started == nullptr) continue;
      llvm::Value* lowStarted = part(started, 0);
      llvm::Value* highStarted = part(started, half);
      totals = select(highStarted, select(lowStarted, totals, high), low);
      started = b_.CreateOr(lowStarted, highStarted);
    }
    if (accumulators.acrossLanes && !reduction.inits.empty()) {
      const LlvmValues inits = valuesOf(reduction.inits);
      totals = select(started, operations_.combine(kernel_, combiner, inits, totals), inits);
    }
    for (std::size_t i = 0; i < totals.size(); ++i) values_[static_cast<std::size_t>(reduction.results[i])] = totals[i];
  }

  const Kernel& kernel_;
  VectorUnit unit_;
  llvm::Function& function_;
  Builder b_;
  Operations operations_;
  std::vector<llvm::Value*> buffers_, values_, variables_;
  std::map<int, Accumulators> accumulators_;
  std::vector<std::vector<llvm::BasicBlock*>> parts_;  // Each becomes a function.
  absl::flat_hash_map<Value, std::int64_t> prefetches_;
  absl::flat_hash_map<Value, llvm::Value*> stripRows_;  // Where element 0 of the vector loop would be.
  const Loop* vectorLoop_ = nullptr;
  llvm::Value* mask_ = nullptr;  // The lanes that are in the loop's range; null if all are.
  bool streams_ = false;
  bool gathers_ = false;  // In the present vector loop.
};

}  // namespace

bool isArgument(const Buffer& buffer) {
  return buffer.kind != Buffer::Kind::SharedScratch && buffer.kind != Buffer::Kind::TaskScratch;
}

std::string stageName(const std::string& kernelName, std::size_t stage) {
  return absl::StrCat(kernelName, "_stage", stage);
}

llvm::Function* addStageFunction(const std::string& name, const VectorUnit& unit, llvm::Module& module) {
  Builder b(module.getContext());
  auto* signature =
      llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy(), b.getPtrTy(), b.getInt64Ty()}, false);
  llvm::Function* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  for (const char* attribute : {"prefer-vector-width", "min-legal-vector-width"})
    function->addFnAttr(attribute, std::to_string(8 * unit.bytes));
  int position = 0;
  for (const char* argument : {"arrays", "shared", "local", "task"}) function->getArg(position++)->setName(argument);
  return function;
}

void lowerKernel(const Kernel& kernel, const std::string& name, const VectorUnit& unit, llvm::Module& module) {
  for (std::size_t stage = 0; stage < kernel.stages.size(); ++stage)
    StageLowering(kernel, unit, *addStageFunction(stageName(name, stage), unit, module)).lower(kernel.stages[stage]);
}

}  // namespace fusescope::cpu
