#include "engine/codegen/gpu/lowering.h"

#include <limits>
#include <map>
#include <numeric>
#include <set>

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "engine/codegen/llvm/operations.h"

namespace fusescope::gpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using ir::BufferId;
using BufferKind = ir::Buffer::Kind;
using ValueKind = ir::ValueInfo::Kind;

// Of every array, and the size of the widest load.
constexpr std::int64_t kAlignment = 16;
// One short of the type at the top, so that the end of a loop fits too.
constexpr Range kNarrow = {std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max() - 1};

// An element of a buffer, written so that neighbours differ only in the last number.
using Spot = std::vector<std::int64_t>;

class Lowering {
 public:
  Lowering(const Kernel& kernel, const Launch& launch, llvm::Function& function)
      : kernel_(kernel),
        launch_(launch),
        code_(launch.code),
        function_(function),
        b_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
        ops_(b_, [this](Opcode opcode, llvm::ArrayRef<llvm::Value*> operands) { return math(opcode, operands); }),
        values_(code_.valueCount()),
        variables_(code_.indices.variableCount()),
        bases_(code_.buffers.size()) {}

  void run() {
    declareBuffers();
    attributeTo(InstrId::None);
    llvm::Value* block = b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}, {}, "block");
    b_.CreateAssumption(b_.CreateICmpULT(block, b_.getInt32(launch_.blocks())));
    thread_ = b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {}, {}, "thread");
    std::int64_t start = 0;
    for (std::size_t i = 0; i < code_.stages.size(); ++i) {
      const std::int64_t end = start + launch_.stageBlocks[i];
      llvm::BasicBlock* later = end == launch_.blocks() ? nullptr : enterIf(b_.CreateICmpULT(block, b_.getInt32(end)));
      within(code_.stages[i].task, b_.CreateSub(block, b_.getInt32(std::exchange(start, end))), code_.stages[i].body);
      b_.CreateRetVoid();
      if (later != nullptr) b_.SetInsertPoint(later);
    }
  }

  void operator()(const ir::Compute& compute) {
    for (const ir::Value value : compute.values) {
      if (loads_->early.erase(value) > 0) continue;
      attributeTo(code_[value].source);
      valueAt(value) = define(value);
    }
  }

  void operator()(const ir::For& statement) {
    const ir::Loop& loop = statement.loop;
    if (loop.variable == launch_.thread) return within(loop.variable, thread_, statement.body);
    const IndexExpr& begin = code_[loop.begin];
    const IndexExpr& end = code_[loop.end];
    if (begin.terms == end.terms && end.constant == begin.constant + 1)
      return within(loop.variable, index(loop.begin), statement.body);

    llvm::Type* type = typeFor({begin.range.low, end.range.high});
    llvm::Value* first = index(loop.begin, type);
    llvm::Value* limit = index(loop.end, type);
    llvm::PHINode* counter = enterLoop(first);
    llvm::BasicBlock* after = enterIf(b_.CreateICmpSLT(counter, limit));
    within(loop.variable, counter, statement.body);
    attributeTo(InstrId::None);
    repeatWith(counter, b_.CreateNSWAdd(counter, llvm::ConstantInt::get(type, 1)), after);
  }

  void operator()(const ir::Store& store) {
    if (store.writes.empty()) return;
    attributeTo(code_[store.writes.front().value].source);
    // Addresses are worked out before the branch, as later statements may use their parts.
    std::map<Spot, const ir::Write*> pending;
    for (const ir::Write& write : store.writes) pending[spotOf(write.buffer, write.address)] = &write;
    std::vector<std::pair<Access, std::vector<const ir::Write*>>> runs;
    while (!pending.empty()) {
      const ir::Write& first = *pending.begin()->second;
      const std::vector<const ir::Write*> run = takeRun(pending, first.buffer, first.address);
      runs.emplace_back(accessTo(first.buffer, first.address, false), run);
    }
    llvm::BasicBlock* after = store.condition == ir::Value::None ? nullptr : enterIf(get(store.condition));
    for (const auto& [access, run] : runs) {
      const ir::Value value = run.front()->value;
      attributeTo(code_[value].source);
      if (store.combiner >= 0) {
        attributeTo(code_[code_.combiners[store.combiner].accumulators[0]].source);
        update(access, code_.combiners[store.combiner], value);
      } else {
        b_.CreateAlignedStore(packed(run), access.pointer, access.alignment);
      }
    }
    if (after == nullptr) return;
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
  }

  void operator()(const ir::Reduce& reduce) {
    for (const int id : reduce.reductions) {
      for (const ir::Value init : code_.reductions[id].inits) {
        b_.CreateStore(get(init), sums_[id].emplace_back(addVariable(get(init)->getType())));
      }
    }
    lowerBlock(reduce.body);
    for (const int id : reduce.reductions) {
      const ir::LlvmValues results = sumsOf(id);
      for (std::size_t i = 0; i < results.size(); ++i) valueAt(code_.reductions[id].results[i]) = results[i];
      sums_.erase(id);
    }
  }

  void operator()(const ir::Accumulate& accumulate) {
    for (const int id : accumulate.reductions) {
      const ir::Reduction& reduction = code_.reductions[id];
      attributeTo(code_[reduction.results[0]].source);
      const ir::LlvmValues before = sumsOf(id);
      const ir::LlvmValues after =
          ops_.combine(code_, code_.combiners[reduction.combiner], before, get(reduction.elements));
      for (std::size_t i = 0; i < after.size(); ++i) {
        const bool always = reduction.condition == ir::Value::None;
        b_.CreateStore(always ? after[i] : b_.CreateSelect(get(reduction.condition), after[i], before[i]),
                       sums_[id][i]);
      }
    }
  }

  void operator()(const ir::Barrier& /*barrier*/) {
    b_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b_.getInt32(0)});
  }

  void operator()(const auto& /*libraryCall*/) { invariantFailed("a launch calls no library", __FILE__, __LINE__); }

 private:
  struct Access {
    llvm::Value* pointer;
    llvm::Align alignment;
  };
  // Of one block of statements, from buffers that the launch only reads.
  struct Loads {
    std::map<Spot, ir::Value> pending;
    std::set<ir::Value> early;  // They came with a neighbour.
  };

  void attributeTo(InstrId source) {
    const unsigned line = static_cast<int>(source) + 1;
    b_.SetCurrentDebugLocation(llvm::DILocation::get(b_.getContext(), line, 0, function_.getSubprogram()));
  }

  llvm::AllocaInst* addVariable(llvm::Type* type) {
    return llvm::IRBuilder<>(&function_.getEntryBlock(), function_.getEntryBlock().begin()).CreateAlloca(type);
  }

  void declareBuffers() {
    for (const ir::Stage& stage : code_.stages) {
      ir::forEachStatement(stage.body, [&](const ir::Statement& statement) {
        if (const auto* store = std::get_if<ir::Store>(&statement.is)) {
          for (const ir::Write& write : store->writes) written_.insert(write.buffer);
        }
      });
    }
    for (llvm::Argument& argument : function_.args()) {
      const auto slot = static_cast<std::size_t>(launch_.arguments[argument.getArgNo()]);
      const BufferKind kind = code_.buffers[slot].kind;
      const char* role = kind == BufferKind::Operand ? "operand" : kind == BufferKind::Result ? "result" : "array";
      argument.setName(absl::StrCat(role, "_", slot));
      argument.addAttr(llvm::Attribute::getWithAlignment(b_.getContext(), llvm::Align(kAlignment)));
      const bool overlaid =
          kind == BufferKind::Operand && absl::c_linear_search(kernel_.overlaidOperands, code_.buffers[slot].operand);
      if (!overlaid && !written_.contains(static_cast<BufferId>(slot))) {
        // Its loads may then use the read-only cache, and move ahead of stores.
        argument.addAttr(llvm::Attribute::NoAlias);
        argument.addAttr(llvm::Attribute::ReadOnly);
      }
      bases_[slot] = &argument;
    }
    for (std::size_t slot = 0; slot < code_.buffers.size(); ++slot) {
      const ir::Buffer& buffer = code_.buffers[slot];
      if (buffer.kind == BufferKind::Register) bases_[slot] = addVariable(ops_.registerType(buffer.type));
      if (buffer.kind != BufferKind::TaskScratch) continue;
      // External, so that no optimisation changes the size that we report.
      llvm::Type* type = llvm::ArrayType::get(b_.getInt8Ty(), llvm::alignTo(buffer.bytes(), kAlignment));
      auto* array =
          new llvm::GlobalVariable(*function_.getParent(), type, false, llvm::GlobalValue::ExternalLinkage,
                                   llvm::UndefValue::get(type), function_.getName() + absl::StrCat("_shared_", slot),
                                   nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
      array->setAlignment(llvm::Align(kAlignment));
      bases_[slot] = array;
    }
  }

  // Goes on where the condition holds, and gives the block for where it does not.
  llvm::BasicBlock* enterIf(llvm::Value* condition) {
    auto* then = llvm::BasicBlock::Create(b_.getContext(), "then", &function_);
    auto* otherwise = llvm::BasicBlock::Create(b_.getContext(), "after", &function_);
    b_.CreateCondBr(condition, then, otherwise);
    b_.SetInsertPoint(then);
    return otherwise;
  }

  llvm::PHINode* enterLoop(llvm::Value* first) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    auto* head = llvm::BasicBlock::Create(b_.getContext(), "loop", &function_);
    b_.CreateBr(head);
    b_.SetInsertPoint(head);
    llvm::PHINode* carried = b_.CreatePHI(first->getType(), 2);
    carried->addIncoming(first, before);
    return carried;
  }

  void repeatWith(llvm::PHINode* carried, llvm::Value* next, llvm::BasicBlock* after) {
    carried->addIncoming(next, b_.GetInsertBlock());
    b_.CreateBr(carried->getParent());
    after->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(after);
  }

  void within(Variable variable, llvm::Value* value, const ir::Block& body) {
    variables_[static_cast<std::size_t>(variable)] = value;
    const std::size_t outer = scoped_.size();
    lowerBlock(body);
    for (; scoped_.size() > outer; scoped_.pop_back()) indices_.erase(scoped_.back());
  }

  void lowerBlock(const ir::Block& block) {
    Loads loads;
    for (const ir::Statement& statement : block) {
      const auto* compute = std::get_if<ir::Compute>(&statement.is);
      for (const ir::Value value : compute != nullptr ? absl::MakeConstSpan(compute->values) : ir::ValueSpan()) {
        const auto buffer = static_cast<BufferId>(code_[value].first);
        if (code_[value].kind == ValueKind::Load && !written_.contains(buffer))
          loads.pending[spotOf(buffer, code_[value].index)] = value;
      }
    }
    Loads* outer = std::exchange(loads_, &loads);
    for (const ir::Statement& statement : block) std::visit(*this, statement.is);
    loads_ = outer;
  }

  llvm::Value*& valueAt(ir::Value value) { return values_[static_cast<std::size_t>(value)]; }
  llvm::Value* get(ir::Value value) { return code_.isConstant(value) ? ops_.constant(code_[value]) : valueAt(value); }
  ir::LlvmValues get(ir::ValueSpan values) {
    ir::LlvmValues found;
    for (const ir::Value value : values) found.push_back(get(value));
    return found;
  }

  ir::LlvmValues sumsOf(int reduction) {
    ir::LlvmValues values;
    for (llvm::AllocaInst* sum : sums_[reduction]) values.push_back(b_.CreateLoad(sum->getAllocatedType(), sum));
    return values;
  }

  llvm::Type* typeFor(Range range) { return range.within(kNarrow) ? b_.getInt32Ty() : b_.getInt64Ty(); }
  llvm::Value* index(Index id, llvm::Type* type) { return b_.CreateSExtOrTrunc(index(id), type); }

  // In 32 bits where its range allows. A sum may wrap on the way, and still end up right.
  llvm::Value* index(Index id) {
    const IndexExpr& expression = code_[id];
    if (expression.kind == IndexExpr::Kind::Variable) {
      const ir::Value value = code_.valueOf(expression.variable);
      return value == ir::Value::None ? variables_[static_cast<std::size_t>(expression.variable)] : get(value);
    }
    if (const auto found = indices_.find(id); found != indices_.end()) return found->second;
    Range range = expression.range;
    if (expression.kind != IndexExpr::Kind::Sum) {
      const Range operand = code_[expression.operand].range;
      range = {std::min(operand.low, expression.limits.low),
               std::max({operand.high, expression.limits.high, expression.divisor})};
    }
    llvm::Type* type = typeFor(range);
    llvm::Value* value = ops_.index(code_.indices, id, type, [&](Index part) { return index(part, type); });
    scoped_.push_back(id);
    return indices_[id] = value;
  }

  Spot spotOf(BufferId buffer, Index address) const {
    Spot spot = {static_cast<int>(buffer), std::ssize(code_[address].terms)};
    for (const auto& [atom, coefficient] : code_[address].terms)
      spot.insert(spot.end(), {static_cast<int>(atom), coefficient});
    spot.push_back(code_[address].constant);
    return spot;
  }

  // The most elements, in a widest load, that surely divide the part of the address that varies.
  std::int64_t granuleOf(BufferId buffer, Index address) const {
    std::int64_t granule = kAlignment / byteWidth(code_[buffer].type);
    for (const IndexExpr::Term& term : code_[address].terms) granule = std::gcd(granule, term.coefficient);
    return granule;
  }

  // Removes the longest whole and aligned run of neighbours around the address, which is among the pending.
  template <class Item>
  std::vector<Item> takeRun(std::map<Spot, Item>& pending, BufferId buffer, Index address) const {
    Spot spot = spotOf(buffer, address);
    const std::int64_t own = spot.back();
    for (std::int64_t width = std::gcd(granuleOf(buffer, address), code_[buffer].elements);; width /= 2) {
      std::vector<typename std::map<Spot, Item>::iterator> entries;
      for (spot.back() = floorDivide(own, width) * width; std::ssize(entries) < width && pending.contains(spot);
           ++spot.back()) {
        entries.push_back(pending.find(spot));
      }
      if (std::ssize(entries) < width) continue;
      std::vector<Item> run;
      run.reserve(width);
      for (const auto entry : entries) run.push_back(pending.extract(entry).mapped());
      return run;
    }
  }

  // A guarded address that misses its buffer moves to the start, with its aligned neighbours.
  Access accessTo(BufferId buffer, Index address, bool guarded) {
    const IndexExpr& expression = code_[address];
    const ir::Buffer& array = code_[buffer];
    if (array.kind == BufferKind::Register) return {bases_[static_cast<std::size_t>(buffer)], llvm::Align(1)};
    const std::int64_t granule = std::gcd(granuleOf(buffer, address), guarded ? array.elements : 0);
    const std::int64_t inside = guarded ? floorDivide(expression.constant, granule) * granule : 0;
    const std::int64_t outside = expression.constant - inside;
    llvm::Type* type =
        typeFor({expression.range.low - outside, std::max(expression.range.high - outside, array.elements)});
    llvm::Value* position = llvm::ConstantInt::getSigned(type, inside, true);
    for (const auto& [atom, coefficient] : expression.terms) {
      position = b_.CreateAdd(b_.CreateMul(index(atom, type), llvm::ConstantInt::getSigned(type, coefficient, true)),
                              position);
    }
    if (guarded) {
      position = b_.CreateSelect(b_.CreateICmpULT(position, llvm::ConstantInt::get(type, array.elements)), position,
                                 llvm::ConstantInt::get(type, 0));
    }
    llvm::Type* element = ops_.memoryType(array.type);
    llvm::Value* pointer =
        b_.CreateGEP(element, bases_[static_cast<std::size_t>(buffer)], b_.CreateSExt(position, b_.getInt64Ty()));
    return {outside == 0 ? pointer : b_.CreateGEP(element, pointer, b_.getInt64(outside)),
            llvm::Align(std::gcd(granule, expression.constant) * byteWidth(array.type))};
  }

  llvm::Value* packed(const std::vector<const ir::Write*>& run) {
    const ir::Buffer& buffer = code_[run.front()->buffer];
    if (buffer.kind == BufferKind::Register) return get(run.front()->value);
    if (run.size() == 1) return ops_.toMemory(get(run.front()->value), buffer.type);
    llvm::Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(ops_.memoryType(buffer.type), run.size()));
    for (std::size_t i = 0; i < run.size(); ++i)
      vector = b_.CreateInsertElement(vector, ops_.toMemory(get(run[i]->value), buffer.type), i);
    return vector;
  }

  llvm::Value* load(ir::Value value) {
    const auto buffer = static_cast<BufferId>(code_[value].first);
    const ir::Buffer& array = code_[buffer];
    if (array.kind == BufferKind::Register)
      return b_.CreateLoad(ops_.registerType(array.type), bases_[static_cast<std::size_t>(buffer)]);
    const bool readOnly = !written_.contains(buffer);
    const std::vector<ir::Value> run =
        readOnly ? takeRun(loads_->pending, buffer, code_[value].index) : std::vector{value};
    const bool guarded = std::ranges::any_of(run, [&](ir::Value part) { return code_[part].guarded; });
    const Access access = accessTo(buffer, code_[run.front()].index, guarded);
    llvm::Type* element = ops_.memoryType(array.type);
    llvm::LoadInst* loaded = b_.CreateAlignedLoad(
        run.size() == 1 ? element : llvm::FixedVectorType::get(element, run.size()), access.pointer, access.alignment);
    for (std::size_t i = 0; i < run.size(); ++i) {
      valueAt(run[i]) = ops_.fromMemory(run.size() == 1 ? loaded : b_.CreateExtractElement(loaded, i), array.type);
      if (run[i] != value) loads_->early.insert(run[i]);
    }
    return valueAt(value);
  }

  llvm::Value* define(ir::Value value) {
    const ir::ValueInfo& info = code_[value];
    if (info.kind == ValueKind::Load) return load(value);
    if (info.kind == ValueKind::FromIndex) return index(info.index, ops_.registerType(info.type));
    if (info.kind == ValueKind::InRange) {
      const Range range = code_[info.index].range;
      return ops_.inRange(
          code_, info,
          index(info.index, typeFor({std::min(range.low, info.first), std::max(range.high, info.second)})));
    }
    const ir::LlvmValues operands = get(info.operands);
    if (info.opcode == kShuffle) return shuffle(operands[0], info.first);
    if (info.opcode == kMultiplyAdd) return b_.CreateIntrinsic(intrinsic::fma, {operands[0]->getType()}, operands);
    return ops_.operation(code_, info, operands);
  }

  llvm::Value* shuffle(llvm::Value* value, std::int64_t distance) {
    const auto exchange = [&](llvm::Value* word) {
      return b_.CreateIntrinsic(intrinsic::nvvm_shfl_sync_bfly_i32,
                                {b_.getInt32(~0U), word, b_.getInt32(distance), b_.getInt32(kWarp - 1)});
    };
    llvm::Type* whole = b_.getIntNTy(value->getType()->getScalarSizeInBits());
    llvm::Value* bits = b_.CreateBitCast(value, whole);
    llvm::Value* result = b_.CreateZExtOrTrunc(exchange(b_.CreateZExtOrTrunc(bits, b_.getInt32Ty())), whole);
    if (whole == b_.getInt64Ty()) {
      llvm::Value* high = exchange(b_.CreateTrunc(b_.CreateLShr(bits, 32), b_.getInt32Ty()));
      result = b_.CreateOr(result, b_.CreateShl(b_.CreateZExt(high, whole), 32));
    }
    return b_.CreateBitCast(result, value->getType());
  }

  llvm::Value* math(Opcode opcode, llvm::ArrayRef<llvm::Value*> operands) {
    llvm::Type* type = operands[0]->getType();
    if (opcode == Opcode::Logistic) {
      llvm::Value* one = llvm::ConstantFP::get(type, 1);
      return b_.CreateFDiv(one, b_.CreateFAdd(one, math(Opcode::Exponential, {b_.CreateFNeg(operands[0])})));
    }
    const std::string name = absl::StrCat("__nv_", opcode == Opcode::Rsqrt ? "rsqrt" : ir::libraryName(opcode),
                                          type->isFloatTy() ? "f" : "");
    auto* signature = llvm::FunctionType::get(type, std::vector(operands.size(), type), false);
    return b_.CreateCall(function_.getParent()->getOrInsertFunction(name, signature), operands);
  }

  std::optional<llvm::AtomicRMWInst::BinOp> nativeAtomic(const ir::Combiner& combiner, ElementType type) const {
    using Atomic = llvm::AtomicRMWInst;
    const ir::ValueInfo& result = code_[combiner.results[0]];
    if (combiner.identities.empty() || result.type != type || bitWidth(type) < 32) return std::nullopt;
    if (isFloat(type)) return result.opcode == Opcode::Add ? std::optional(Atomic::FAdd) : std::nullopt;
    const std::map<Opcode, Atomic::BinOp> operations = {{Opcode::Add, Atomic::Add},
                                                        {Opcode::And, Atomic::And},
                                                        {Opcode::Or, Atomic::Or},
                                                        {Opcode::Xor, Atomic::Xor},
                                                        {Opcode::Maximum, isSigned(type) ? Atomic::Max : Atomic::UMax},
                                                        {Opcode::Minimum, isSigned(type) ? Atomic::Min : Atomic::UMin}};
    return operations.contains(result.opcode) ? std::optional(operations.at(result.opcode)) : std::nullopt;
  }

  void update(const Access& access, const ir::Combiner& combiner, ir::Value value) {
    const ElementType type = code_.typeOf(value);
    const llvm::Align alignment(byteWidth(type));
    const llvm::SyncScope::ID device = b_.getContext().getOrInsertSyncScopeID("device");
    constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;
    if (combiner.results[0] == combiner.elements[0]) {
      b_.CreateAlignedStore(ops_.toMemory(get(value), type), access.pointer, alignment);
      return;
    }
    if (const auto operation = nativeAtomic(combiner, type)) {
      b_.CreateAtomicRMW(*operation, access.pointer, get(value), alignment, kRelaxed, device);
      return;
    }
    llvm::Type* bits = b_.getIntNTy(bitWidth(type));
    const ElementType inner = code_.typeOf(combiner.accumulators[0]);
    llvm::PHINode* expected = enterLoop(b_.CreateAlignedLoad(bits, access.pointer, alignment));
    llvm::Value* old =
        ops_.convert(ops_.fromMemory(b_.CreateBitCast(expected, ops_.memoryType(type)), type), type, inner);
    llvm::Value* combined = ops_.combine(code_, combiner, {old}, {ops_.convert(get(value), type, inner)})[0];
    llvm::Value* wanted =
        b_.CreateBitCast(ops_.toMemory(ops_.convert(combined, code_.typeOf(combiner.results[0]), type), type), bits);
    llvm::Value* outcome =
        b_.CreateAtomicCmpXchg(access.pointer, expected, wanted, alignment, kRelaxed, kRelaxed, device);
    llvm::BasicBlock* after = enterIf(b_.CreateNot(b_.CreateExtractValue(outcome, 1)));
    repeatWith(expected, b_.CreateExtractValue(outcome, 0), after);
  }

  const Kernel& kernel_;
  const Launch& launch_;
  const ir::Kernel& code_;
  llvm::Function& function_;
  llvm::IRBuilder<> b_;
  ir::Operations ops_;
  llvm::Value* thread_ = nullptr;
  std::vector<llvm::Value*> values_, variables_, bases_;
  absl::flat_hash_map<Index, llvm::Value*> indices_;
  std::vector<Index> scoped_;
  std::map<int, std::vector<llvm::AllocaInst*>> sums_;  // By reduction.
  std::set<BufferId> written_;
  Loads* loads_ = nullptr;
};

}  // namespace

std::string entryName(const std::string& kernel, std::size_t launch) {
  std::string name = kernel;
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return absl::StrCat(!name.empty() && absl::ascii_isalpha(name[0]) ? "" : "kernel_", name, "_launch", launch);
}

void lower(const Kernel& kernel, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  llvm::DIBuilder debug(module);
  llvm::DIFile* file = debug.createFile("hlo", "");
  debug.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "", true, "", 0, "", llvm::DICompileUnit::DebugDirectivesOnly);
  for (std::size_t i = 0; i < kernel.launches.size(); ++i) {
    const Launch& launch = kernel.launches[i];
    const std::vector<llvm::Type*> parameters(launch.arguments.size(), llvm::PointerType::get(context, kGlobalSpace));
    auto* function = llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), parameters, false),
                                            llvm::GlobalValue::ExternalLinkage, entryName(kernel.name, i), module);
    function->setCallingConv(llvm::CallingConv::PTX_Kernel);
    function->setConvergent();
    function->setDoesNotThrow();
    function->addFnAttr("nvvm.reqntid", absl::StrCat(launch.threads));
    function->setSubprogram(debug.createFunction(file, function->getName(), "", file, 0,
                                                 debug.createSubroutineType(debug.getOrCreateTypeArray({})), 0,
                                                 llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition));
    Lowering(kernel, launch, *function).run();
  }
  debug.finalize();
}

InstrId sourceOfLine(unsigned line) { return static_cast<InstrId>(static_cast<int>(line) - 1); }

InstrId sourceOf(const llvm::Instruction& instruction) {
  return instruction.getDebugLoc() ? sourceOfLine(instruction.getDebugLoc().getLine()) : InstrId::None;
}

ir::BufferId bufferOf(const llvm::Value& base) {
  int slot = 0;
  FUSESCOPE_CHECK(absl::SimpleAtoi(base.getName().rsplit('_').second.str(), &slot));
  return static_cast<BufferId>(slot);
}

}  // namespace fusescope::gpu
