#include "engine/passes/memory/plan_checker.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <absl/container/flat_hash_map.h>

#include "engine/analysis/aliasing.h"
#include "engine/analysis/sharing.h"
#include "engine/hlo/graph.h"
#include "engine/hlo/read_ahead.h"

namespace fusescope {
namespace {

// What the allocations hold. Each write makes a new content and destroys those that it overlaps.
class Memory {
 public:
  static constexpr int kNothing = -1;  // Held by tokens and empty arrays.

  struct Content {
    BufferSlice slice;
    InstrId writer = InstrId::None;
    InstrId destroyer = InstrId::None;
  };

  const Content& operator[](int content) const { return contents_[content]; }
  bool isLost(int content) const { return content != kNothing && contents_[content].destroyer != InstrId::None; }

  int write(const BufferSlice& slice, InstrId writer) {
    if (slice.size == 0) return kNothing;
    while (true) {
      const auto above = held_.lower_bound({slice.allocation, slice.offset + slice.size});
      if (above == held_.begin()) break;
      const int content = std::prev(above)->second;
      const BufferSlice& old = contents_[content].slice;
      if (old.allocation != slice.allocation || old.offset + old.size <= slice.offset) break;
      destroy(content, writer);
    }
    const int content = static_cast<int>(contents_.size());
    contents_.push_back({slice, writer});
    held_[keyOf(content)] = content;
    journal_.push_back(content);
    return content;
  }

  void destroy(int content, InstrId destroyer) {
    if (isLost(content)) return;
    contents_[content].destroyer = destroyer;
    held_.erase(keyOf(content));
    journal_.push_back(content);
  }

  std::size_t now() const { return journal_.size(); }

  // Goes back to an earlier now(), and adds to `destroyed` what was there then and has been destroyed since.
  void rewind(std::size_t then, std::map<int, InstrId>& destroyed) {
    for (; journal_.size() > then; journal_.pop_back()) {
      const int content = journal_.back();
      if (isLost(content)) {
        destroyed[content] = std::exchange(contents_[content].destroyer, InstrId::None);
        held_[keyOf(content)] = content;
      } else {
        destroyed.erase(content);
        held_.erase(keyOf(content));
      }
    }
  }

 private:
  std::pair<int, std::int64_t> keyOf(int content) const {
    return {contents_[content].slice.allocation, contents_[content].slice.offset};
  }

  std::vector<Content> contents_;
  std::map<std::pair<int, std::int64_t>, int> held_;
  std::vector<int> journal_;  // A content appears when it is written and when it is destroyed.
};

class Checker {
 public:
  Checker(const Module& module, const BufferPlan& plan, std::int64_t alignment)
      : module_(module), plan_(plan), alignment_(alignment), leaves_(module.instructionIdLimit()) {}

  absl::Status check() {
    for (const CompId computation : sequentialComputations(module_)) {
      for (const InstrId id : inTurn(module_, computation, Reading::Whole)) checkSlices(module_[id]);
    }
    if (status_.ok()) {
      checkDonations();
      run(module_.entry);
      checkOutputs();
    }
    return status_;
  }

 private:
  struct Leaf {
    const Shape* shape = nullptr;
    BufferSlice slice;
    int content = Memory::kNothing;
  };
  using Leaves = absl::InlinedVector<Leaf, 1>;

  Leaves& leaves(InstrId id) { return leaves_[indexOf(id)]; }
  const std::string& name(InstrId id) const { return module_[id].name; }

  template <class... Parts>
  void fail(const Parts&... parts) {
    status_.Update(absl::InternalError(absl::StrCat("the buffer plan is unsound: ", parts...)));
  }

  bool isWritable(const BufferSlice& slice) const {
    const Allocation& allocation = plan_.allocations[slice.allocation];
    return allocation.kind != Allocation::Kind::Constant &&
           (allocation.kind != Allocation::Kind::Parameter || allocation.donated);
  }

  void checkSlices(const Instruction& instruction) {
    const std::vector<ShapeLeaf> shapes = leavesOf(instruction.shape);
    if (indexOf(instruction.id) >= plan_.slices.size() ||
        plan_.slices[indexOf(instruction.id)].size() != shapes.size()) {
      return fail(instruction.name, " has no slices");
    }
    const bool isGiven = instruction.opcode == Opcode::Constant ||
                         (instruction.opcode == Opcode::Parameter && instruction.parent == module_.entry);
    for (int number = 0; number < shapes.size(); ++number) {
      const BufferSlice& slice = plan_.slice(instruction.id, number);
      Leaf& leaf = leaves(instruction.id).emplace_back(Leaf{shapes[number].shape, slice});
      if (!leaf.shape->isArray()) continue;
      if (slice.allocation < 0 || slice.allocation >= plan_.allocations.size() || slice.offset < 0 ||
          slice.size < leaf.shape->byteSize() || slice.offset + slice.size > plan_.allocations[slice.allocation].size) {
        return fail(instruction.name, " does not lie inside an allocation");
      }
      if (slice.offset % alignment_ != 0) fail(instruction.name, " is not aligned to ", alignment_, " bytes");
      if (!isGiven) continue;
      const Allocation& allocation = plan_.allocations[slice.allocation];
      if (allocation.source != instruction.id || allocation.sourceLeaf != number || slice.offset != 0) {
        fail(instruction.name, " has no allocation of its own");
      }
      leaf.content = memory_.write(slice, instruction.id);
    }
  }

  absl::Span<Leaf> part(InstrId id, const ShapeIndex& index) {
    const Shape& shape = module_[id].shape;
    return absl::MakeSpan(leaves(id)).subspan(firstLeafOf(shape, index), leafCount(shape.at(index)));
  }

  void checkDonations() {
    const Computation& entry = module_.entryComputation();
    std::vector<bool> offered(plan_.allocations.size(), false);
    for (const auto* aliases : {&module_.header.inputOutputAliases, &module_.header.bufferDonors}) {
      for (const Alias& alias : *aliases) {
        for (const Leaf& leaf : part(entry.parameters[alias.operand], alias.operandIndex)) {
          if (leaf.shape->isArray()) offered[leaf.slice.allocation] = true;
        }
      }
    }
    for (std::size_t allocation = 0; allocation < offered.size(); ++allocation) {
      if (plan_.allocations[allocation].donated && !offered[allocation]) fail("a parameter is donated without leave");
    }
    for (const Alias& alias : module_.header.inputOutputAliases) {
      const InstrId parameter = entry.parameters[alias.operand];
      if (!std::ranges::equal(part(parameter, alias.operandIndex), part(entry.root, alias.output), {}, &Leaf::slice,
                              &Leaf::slice)) {
        fail("an output must share with ", name(parameter));
      }
    }
  }

  void checkOutputs() {
    const InstrId root = module_.entryComputation().root;
    read(root, root);
    std::vector<int> contents;
    for (const Leaf& leaf : leaves(root)) {
      if (leaf.content == Memory::kNothing) continue;
      contents.push_back(leaf.content);
      if (!isWritable(leaf.slice) || plan_.allocations[leaf.slice.allocation].kind == Allocation::Kind::Temporary) {
        fail("an output has no storage of its own");
      }
    }
    std::ranges::sort(contents);
    if (std::ranges::adjacent_find(contents) != contents.end()) fail("two outputs have one slice");
  }

  void read(const Leaf& leaf, InstrId reader) {
    if (!memory_.isLost(leaf.content)) return;
    const Memory::Content& lost = memory_[leaf.content];
    fail(name(lost.destroyer), " overwrites ", name(lost.writer), ", which ", name(reader), " still needs");
  }

  void read(InstrId id, InstrId reader) {
    for (const Leaf& leaf : leaves(id)) read(leaf, reader);
  }

  // `to`, a part of `owner`, shows what `from` holds.
  void pass(absl::Span<const Leaf> from, Leaf* to, InstrId owner, bool sameLayouts = true) {
    for (const Leaf& leaf : from) {
      if (leaf.slice != to->slice) fail(name(owner), " must share a slice with its source");
      if (sameLayouts && !sameLayout(*leaf.shape, *to->shape)) fail(name(owner), " differs in layout from its source");
      (to++)->content = leaf.content;
    }
  }
  void pass(InstrId from, InstrId to) { pass(leaves(from), leaves(to).data(), to); }

  InstrId call(CompId callee, absl::Span<const InstrId> arguments) {
    for (std::size_t number = 0; number < arguments.size(); ++number) {
      pass(arguments[number], module_[callee].parameters[number]);
    }
    run(callee);
    return module_[callee].root;
  }

  // One trip stands for all, since it leaves a whole state in the slices where it found one.
  void runLoop(const Instruction& loop) {
    const InstrId initial = loop.operands[0];
    pass(initial, loop.id);
    read(call(loop.attributes.computation(Attr::Condition), {initial}), loop.id);
    read(initial, loop.id);
    pass(call(loop.attributes.computation(Attr::Body), {initial}), loop.id);
    read(loop.id, loop.id);
  }

  void runConditional(const Instruction& conditional) {
    read(conditional.operands[0], conditional.id);
    Leaves& results = leaves(conditional.id);
    const absl::Span<const CompId> branches = conditional.attributes.computations(Attr::BranchComputations);
    std::vector<bool> differs(results.size(), false);
    std::vector<InstrId> lostTo(results.size(), InstrId::None);
    std::map<int, InstrId> destroyed;
    const std::size_t start = memory_.now();
    for (std::size_t branch = 0; branch < branches.size(); ++branch) {
      const Leaves before = results;
      pass(call(branches[branch], {conditional.operands[branch + 1]}), conditional.id);
      for (std::size_t leaf = 0; leaf < results.size(); ++leaf) {
        const int content = results[leaf].content;
        if (branch > 0 && content != before[leaf].content) differs[leaf] = true;
        if (memory_.isLost(content)) lostTo[leaf] = memory_[content].destroyer;
      }
      if (branches.size() > 1) memory_.rewind(start, destroyed);
    }
    for (const auto& [content, destroyer] : destroyed) memory_.destroy(content, destroyer);
    for (std::size_t leaf = 0; leaf < results.size(); ++leaf) {
      if (!differs[leaf]) continue;
      if (lostTo[leaf] != InstrId::None) fail(name(lostTo[leaf]), " overwrites a result of ", conditional.name);
      results[leaf].content = memory_.write(results[leaf].slice, conditional.id);
    }
  }

  void runKernel(const Instruction& kernel) {
    Leaves& results = leaves(kernel.id);
    for (const InstrId operand : kernel.operands) read(operand, kernel.id);
    std::vector<bool> forwarded(results.size(), false);
    for (const SharedPair& pair : asyncForwarding(module_, kernel)) {
      pass({leaves(kernel.operands[pair.slot])[pair.operandLeaf]}, &results[pair.output], kernel.id, false);
      forwarded[pair.output] = true;
    }
    for (std::size_t number = 0; number < results.size(); ++number) {
      Leaf& result = results[number];
      if (forwarded[number] || !result.shape->isArray()) continue;
      if (!isWritable(result.slice)) fail(kernel.name, " writes to a constant or an undonated parameter");
      result.content = memory_.write(result.slice, kernel.id);
    }
    read(kernel.id, kernel.id);

    const Sharing sharing = sharingOf(module_, kernel);
    const auto shares = [&](const SharedPair& pair) {
      return leaves(kernel.operands[pair.slot])[pair.operandLeaf].slice == results[pair.output].slice;
    };
    for (const SharedPair& pair : sharing.must) {
      if (!shares(pair) && !forwarded[pair.output])
        fail(kernel.name, " must share a slice with the operand that it updates");
    }
    for (int slot = 0; slot < kernel.operands.size(); ++slot) {
      const Leaves& operands = leaves(kernel.operands[slot]);
      for (int number = 0; number < operands.size(); ++number) {
        if (!memory_.isLost(operands[number].content)) continue;
        const auto excuses = [&](const SharedPair& pair) {
          return pair.slot == slot && pair.operandLeaf == number && shares(pair);
        };
        if (std::ranges::none_of(sharing.must, excuses) && std::ranges::none_of(sharing.may, excuses)) {
          fail(kernel.name, " reads ", name(kernel.operands[slot]), " while overwriting it");
        }
      }
    }
  }

  absl::Span<const Leaf> element(InstrId tuple, std::int64_t index) {
    std::vector<absl::Span<const Leaf>>& elements = elements_[tuple];
    if (elements.empty()) {
      const Leaf* next = leaves(tuple).data();
      for (const Shape& shape : module_[tuple].shape.elements)
        next += elements.emplace_back(next, leafCount(shape)).size();
    }
    return elements[index];
  }

  void run(CompId computation) {
    for (const InstrId id : inTurn(module_, computation, Reading::Bodies)) {
      const Instruction& instruction = module_[id];
      Leaf* results = leaves(id).data();
      switch (instruction.opcode) {
        case Opcode::Parameter:
        case Opcode::Constant:
        case Opcode::AfterAll:
          break;
        case Opcode::Tuple:
          for (const InstrId operand : instruction.operands) {
            pass(leaves(operand), results, id);
            results += leaves(operand).size();
          }
          break;
        case Opcode::GetTupleElement:
          pass(element(instruction.operands[0], instruction.attributes.integer(Attr::Index)), results, id);
          break;
        case Opcode::Bitcast:
        case Opcode::OptBarrier:
        case Opcode::AddDependency:
        case Opcode::Domain:
          pass(absl::MakeConstSpan(leaves(instruction.operands[0])).subspan(0, leaves(id).size()), results, id,
               instruction.opcode != Opcode::Bitcast);
          break;
        case Opcode::Call:
          pass(call(instruction.attributes.computation(Attr::ToApply), instruction.operands), id);
          break;
        case Opcode::While:
          runLoop(instruction);
          break;
        case Opcode::Conditional:
          runConditional(instruction);
          break;
        default:
          runKernel(instruction);
      }
    }
  }

  const Module& module_;
  const BufferPlan& plan_;
  std::int64_t alignment_;
  std::vector<Leaves> leaves_;  // By instruction.
  absl::flat_hash_map<InstrId, std::vector<absl::Span<const Leaf>>> elements_;
  Memory memory_;
  absl::Status status_;
};

}  // namespace

absl::Status checkBufferPlan(const Module& module, const BufferPlan& plan, std::int64_t alignment) {
  return Checker(module, plan, alignment).check();
}

}  // namespace fusescope
