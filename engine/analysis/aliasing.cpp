#include "engine/analysis/aliasing.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "engine/hlo/graph.h"
#include "engine/hlo/read_ahead.h"
#include "engine/hlo/tiling.h"

namespace fusescope {
namespace {

struct OperandLeaf {
  int slot, leaf;
  const Shape* shape;
};

std::vector<OperandLeaf> operandLeaves(const Module& module, const Instruction& instruction) {
  std::vector<OperandLeaf> leaves;
  for (int slot = 0; slot < instruction.operands.size(); ++slot) {
    int number = 0;
    for (const ShapeLeaf& leaf : leavesOf(module.operand(instruction, slot).shape)) {
      leaves.push_back({slot, number++, leaf.shape});
    }
  }
  return leaves;
}

int leavesBefore(const Shape& shape, int element) {
  return shape.isTuple() && element < shape.elements.size() ? firstLeafOf(shape, {element}) : 0;
}

}  // namespace

std::vector<SharedPair> asyncForwarding(const Module& module, const Instruction& instruction) {
  int firstOutput = 0;
  int firstOperand = 0;
  int count = 0;
  switch (instruction.opcode) {
    case Opcode::AllGatherStart:
    case Opcode::CollectivePermuteStart:
    case Opcode::AsyncStart:
    case Opcode::Send:
      count = leavesBefore(instruction.shape, 1);
      break;
    case Opcode::CopyStart:
      firstOutput = leavesBefore(instruction.shape, 1);
      count = firstOutput;
      break;
    case Opcode::AllGatherDone:
    case Opcode::CollectivePermuteDone:
    case Opcode::AsyncDone:
      firstOperand = instruction.operands.empty() ? 0 : leavesBefore(module.operand(instruction, 0).shape, 1);
      [[fallthrough]];
    case Opcode::AllReduceDone:
    case Opcode::AsyncUpdate:
    case Opcode::CopyDone:
    case Opcode::RecvDone:
      count = leafCount(instruction.shape);
      break;
    default:
      return {};
  }
  const std::vector<ShapeLeaf> outputs = leavesOf(instruction.shape);
  const std::vector<OperandLeaf> operands = operandLeaves(module, instruction);
  std::vector<SharedPair> pairs;
  for (int i = 0; i < count && firstOutput + i < outputs.size() && firstOperand + i < operands.size(); ++i) {
    const OperandLeaf& from = operands[firstOperand + i];
    const Shape& to = *outputs[firstOutput + i].shape;
    if (to.isArray() && from.shape->isArray() &&
        (from.shape->byteSize() == to.byteSize() || paddedByteSize(*from.shape) == paddedByteSize(to))) {
      pairs.push_back({firstOutput + i, from.slot, from.leaf});
    }
  }
  return pairs;
}

// Works in two sweeps. The first, callees first, finds each position's origin within its own computation, and so
// what a callee hands back unchanged. The second, from the entry down, gives each origin its value.
class Aliasing::Builder {
 public:
  Builder(const Module& module, Aliasing& result) : module_(module), result_(result) {}

  void build() {
    for (const CompId computation : result_.computations_) {
      for (const InstrId id : inTurn(module_, computation, Reading::Whole)) findOrigins(module_[id]);
    }
    result_.shown_.assign(origins_.size(), kNoValue);
    for (const InstrId parameter : module_.entryComputation().parameters) {
      defineAll(module_[parameter], Value::Kind::Parameter);
    }
    visit(module_.entry);
    addOutputs();
    result_.bondedTo_.assign(result_.values_.size(), kNoValue);
    for (const auto& [earlier, later] : result_.bonds_) result_.bondedTo_[later] = earlier;
  }

 private:
  static constexpr int kNowhere = -1;

  int first(InstrId id) const { return result_.positions_[indexOf(id)].first; }
  int count(InstrId id) const { return result_.positions_[indexOf(id)].second; }
  ValueId& shown(InstrId id, int leaf) { return result_.shown_[first(id) + leaf]; }
  bool isOrigin(InstrId id, int leaf) const { return origins_[first(id) + leaf] == first(id) + leaf; }

  // Remembered, since a tuple may have thousands of elements and a reader for each.
  int firstLeafOfElement(InstrId tuple, std::int64_t index) {
    std::vector<int>& starts = elementStarts_[tuple];
    if (starts.empty()) {
      starts.push_back(0);
      for (const Shape& element : module_[tuple].shape.elements) starts.push_back(starts.back() + leafCount(element));
    }
    return starts[index];
  }

  // The caller's origin of what the callee returns at `leaf`, if that is one of its arguments.
  int returnedArgument(CompId callee, int leaf, absl::Span<const InstrId> arguments) const {
    const int origin = origins_[first(module_[callee].root) + leaf];
    const Instruction& owner = module_[owners_[origin]];
    if (owner.opcode != Opcode::Parameter) return kNowhere;
    return origins_[first(arguments[owner.parameterNumber]) + origin - first(owner.id)];
  }

  int passedThrough(const Instruction& caller, int leaf) const {
    const absl::Span<const InstrId> operands = caller.operands;
    if (caller.opcode == Opcode::Call) {
      return returnedArgument(caller.attributes.computation(Attr::ToApply), leaf, operands);
    }
    if (caller.opcode == Opcode::While) {
      const Computation& body = module_[caller.attributes.computation(Attr::Body)];
      const bool unchanged = origins_[first(body.root) + leaf] == first(body.parameters[0]) + leaf;
      return unchanged ? origins_[first(operands[0]) + leaf] : kNowhere;
    }
    const absl::Span<const CompId> branches = caller.attributes.computations(Attr::BranchComputations);
    const int origin = returnedArgument(branches[0], leaf, operands.subspan(1));
    for (std::size_t branch = 1; branch < branches.size(); ++branch) {
      if (returnedArgument(branches[branch], leaf, operands.subspan(branch + 1)) != origin) return kNowhere;
    }
    return origin;
  }

  void findOrigins(const Instruction& instruction) {
    const int start = static_cast<int>(origins_.size());
    const int leaves = leafCount(instruction.shape);
    result_.positions_[indexOf(instruction.id)] = {start, leaves};
    owners_.resize(start + leaves, instruction.id);
    origins_.resize(start + leaves);
    std::iota(origins_.begin() + start, origins_.end(), start);
    const auto forward = [&](int leaf, int from, int many) {
      std::copy_n(origins_.begin() + from, many, origins_.begin() + start + leaf);
    };
    switch (instruction.opcode) {
      case Opcode::Tuple: {
        int leaf = 0;
        for (const InstrId element : instruction.operands) {
          forward(leaf, first(element), count(element));
          leaf += count(element);
        }
        break;
      }
      case Opcode::GetTupleElement: {
        const InstrId tuple = instruction.operands[0];
        forward(0, first(tuple) + firstLeafOfElement(tuple, instruction.attributes.integer(Attr::Index)), leaves);
        break;
      }
      case Opcode::Bitcast:
      case Opcode::OptBarrier:
      case Opcode::AddDependency:
      case Opcode::Domain:
        forward(0, first(instruction.operands[0]), std::min(leaves, count(instruction.operands[0])));
        break;
      case Opcode::Call:
      case Opcode::While:
      case Opcode::Conditional:
        for (int leaf = 0; leaf < leaves; ++leaf) {
          if (const int origin = passedThrough(instruction, leaf); origin != kNowhere) origins_[start + leaf] = origin;
        }
        break;
      default:
        for (const SharedPair& pair : asyncForwarding(module_, instruction)) {
          forward(pair.output, first(instruction.operands[pair.slot]) + pair.operandLeaf, 1);
        }
    }
  }

  ValueId define(Value::Kind kind, InstrId id, int leaf, const Shape& shape) {
    if (!shape.isArray()) return kNoValue;
    const bool readOnly = kind == Value::Kind::Parameter || kind == Value::Kind::Constant;
    result_.values_.push_back({kind, readOnly, memorySpaceOf(shape), id, leaf, paddedByteSize(shape)});
    return result_.valueCount() - 1;
  }

  // Gives a new value to each leaf that passes none on.
  void defineAll(const Instruction& instruction, Value::Kind kind) {
    int number = 0;
    for (const ShapeLeaf& leaf : leavesOf(instruction.shape)) {
      if (isOrigin(instruction.id, number)) {
        shown(instruction.id, number) = define(kind, instruction.id, number, *leaf.shape);
      }
      ++number;
    }
  }

  void tie(const Tie& tie) {
    if (tie.source != kNoValue && tie.target != kNoValue) result_.ties_.push_back(tie);
  }

  void tieRoot(Tie::Kind kind, CompId callee, InstrId caller) {
    for (int leaf = 0; leaf < count(caller); ++leaf) {
      if (!isOrigin(caller, leaf)) continue;
      tie({kind, shown(module_[callee].root, leaf), shown(caller, leaf), callee, InstrId::None, 0, leaf});
    }
  }

  void enter(CompId callee, const Instruction& caller, absl::Span<const InstrId> arguments) {
    FUSESCOPE_CHECK(result_.caller(callee) == InstrId::None);
    result_.callers_[indexOf(callee)] = caller.id;
    for (std::size_t number = 0; number < arguments.size(); ++number) {
      std::ranges::copy(result_.valuesAt(arguments[number]),
                        result_.shown_.begin() + first(module_[callee].parameters[number]));
    }
    visit(callee);
  }

  void visitLoop(const Instruction& loop) {
    const CompId condition = loop.attributes.computation(Attr::Condition);
    const CompId body = loop.attributes.computation(Attr::Body);
    const InstrId state = module_[condition].parameters[0];
    const std::vector<ShapeLeaf> leaves = leavesOf(loop.shape);
    for (int leaf = 0; leaf < leaves.size(); ++leaf) {
      const ValueId initial = shown(loop.operands[0], leaf);
      shown(state, leaf) =
          isOrigin(loop.id, leaf) ? define(Value::Kind::LoopState, loop.id, leaf, *leaves[leaf].shape) : initial;
      if (isOrigin(loop.id, leaf))
        tie({Tie::Kind::LoopEntry, initial, shown(state, leaf), loop.parent, loop.id, 0, leaf});
    }
    enter(condition, loop, {});
    enter(body, loop, {state});
    defineAll(loop, Value::Kind::Joined);
    tieRoot(Tie::Kind::LoopBack, body, loop.id);
    for (int leaf = 0; leaf < leaves.size(); ++leaf) {
      if (shown(state, leaf) != shown(loop.id, leaf))
        result_.bonds_.emplace_back(shown(state, leaf), shown(loop.id, leaf));
    }
  }

  void visitConditional(const Instruction& conditional) {
    const absl::Span<const CompId> branches = conditional.attributes.computations(Attr::BranchComputations);
    for (std::size_t branch = 0; branch < branches.size(); ++branch) {
      enter(branches[branch], conditional, {conditional.operands[branch + 1]});
    }
    defineAll(conditional, Value::Kind::Joined);
    for (const CompId branch : branches) tieRoot(Tie::Kind::BranchResult, branch, conditional.id);
  }

  void visitCall(const Instruction& call) {
    const CompId callee = call.attributes.computation(Attr::ToApply);
    enter(callee, call, call.operands);
    std::ranges::copy(result_.valuesAt(module_[callee].root), result_.shown_.begin() + first(call.id));
  }

  void visitKernel(const Instruction& kernel) {
    defineAll(kernel, Value::Kind::Computed);
    Sharing& sharing = result_.sharing_[indexOf(kernel.id)];
    for (const SharedPair& pair : (sharing = sharingOf(module_, kernel)).must) {
      if (!isOrigin(kernel.id, pair.output)) continue;
      tie({Tie::Kind::InPlace, shown(kernel.operands[pair.slot], pair.operandLeaf), shown(kernel.id, pair.output),
           kernel.parent, kernel.id, pair.slot, pair.operandLeaf});
    }
  }

  void visit(CompId computation) {
    for (const InstrId id : inTurn(module_, computation, Reading::Bodies)) {
      const Instruction& instruction = module_[id];
      for (int leaf = 0; leaf < count(id); ++leaf) shown(id, leaf) = result_.shown_[origins_[first(id) + leaf]];
      if (instruction.opcode == Opcode::While) {
        visitLoop(instruction);
      } else if (instruction.opcode == Opcode::Conditional) {
        visitConditional(instruction);
      } else if (instruction.opcode == Opcode::Call) {
        visitCall(instruction);
      } else if (instruction.opcode == Opcode::Constant) {
        defineAll(instruction, Value::Kind::Constant);
      } else if (!hasTrait(instruction.opcode, kNoWork)) {
        visitKernel(instruction);
      }
    }
  }

  // Makes the parameter's arrays writable, and returns them.
  absl::Span<const ValueId> donate(const Alias& alias) {
    const Instruction& parameter = module_[module_.entryComputation().parameters[alias.operand]];
    const absl::Span<const ValueId> values = result_.valuesAt(parameter.id)
                                                 .subspan(firstLeafOf(parameter.shape, alias.operandIndex),
                                                          leafCount(parameter.shape.at(alias.operandIndex)));
    for (const ValueId value : values) {
      if (value != kNoValue) result_.values_[value].readOnly = false;
    }
    return values;
  }

  void addOutputs() {
    const Instruction& root = module_.rootOf(module_.entry);
    std::vector<ValueId> outputs;
    for (const ShapeLeaf& leaf : leavesOf(root.shape)) {
      const int number = static_cast<int>(outputs.size());
      outputs.push_back(define(Value::Kind::Output, root.id, number, *leaf.shape));
      tie({Tie::Kind::Output, shown(root.id, number), outputs.back(), module_.entry, InstrId::None, 0, number});
    }
    for (const Alias& donor : module_.header.bufferDonors) donate(donor);
    for (const Alias& alias : module_.header.inputOutputAliases) {
      std::size_t output = firstLeafOf(root.shape, alias.output);
      for (const ValueId parameter : donate(alias)) {
        if (parameter != kNoValue && output < outputs.size() && outputs[output] != kNoValue) {
          result_.bonds_.emplace_back(parameter, outputs[output]);
        }
        ++output;
      }
    }
  }

  const Module& module_;
  Aliasing& result_;
  std::vector<int> origins_;     // By position.
  std::vector<InstrId> owners_;  // By position.
  absl::flat_hash_map<InstrId, std::vector<int>> elementStarts_;
};

Aliasing::Aliasing(const Module& module)
    : positions_(module.instructionIdLimit()),
      sharing_(module.instructionIdLimit()),
      computations_(sequentialComputations(module)),
      callers_(module.computationIdLimit(), InstrId::None) {
  Builder(module, *this).build();
}

}  // namespace fusescope
