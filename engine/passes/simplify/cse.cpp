#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "engine/hlo/graph.h"
#include "engine/hlo/printer.h"
#include "engine/hlo/properties.h"
#include "engine/hlo/read_ahead.h"
#include "engine/passes/simplify/simplify.h"

namespace fusescope {
namespace {

// Numbers computations so that two get one number only if they differ in nothing but names. JAX gives every
// reduce its own copy of the reducer.
class ComputationClasses {
 public:
  explicit ComputationClasses(const Module& module)
      : module_(module), classes_(module.computationIdLimit(), CompId::None) {}

  CompId classOf(CompId computation) {
    if (classes_[indexOf(computation)] == CompId::None) {
      classes_[indexOf(computation)] = byDescription_.try_emplace(describe(computation), computation).first->second;
    }
    return classes_[indexOf(computation)];
  }

  Attributes attributesOf(const Instruction& instruction) {
    Instruction copy{.attributes = instruction.attributes};
    copy.mapCallees([this](CompId callee) { return classOf(callee); });
    return std::move(copy.attributes);
  }

 private:
  std::string describe(CompId computation) {
    std::string text;
    absl::flat_hash_map<InstrId, std::size_t> places;
    for (const InstrId id : module_[computation].instructions) {
      const Instruction& instruction = module_[id];
      if (instruction.isElidedConstant() || !instruction.controlPredecessors.empty())
        return absl::StrCat(indexOf(computation));
      places.emplace(id, places.size());
      absl::StrAppend(&text, id == module_[computation].root ? "ROOT " : "", instruction.opcodeName(), " ",
                      instruction.parameterNumber, instruction.literal ? toString(*instruction.literal) : "");
      appendShape(text, instruction.shape, Layouts::Print);
      for (const InstrId operand : instruction.operands) absl::StrAppend(&text, " ", places.at(operand));
      const Instruction canonical{.attributes = attributesOf(instruction),
                                  .unknownAttributes = instruction.unknownAttributes};
      for (const auto& [key, value] : printAttributes(module_, canonical)) absl::StrAppend(&text, ",", key, "=", value);
      text += '\n';
    }
    return text;
  }

  const Module& module_;
  std::vector<CompId> classes_;
  absl::flat_hash_map<std::string, CompId> byDescription_;
};

Operands canonicalOperands(const Instruction& instruction) {
  Operands operands = instruction.operands;
  // Which zero maximum(+0, -0) gives may depend on the order.
  const bool orderMatters = isFloat(instruction.shape.type) &&
                            (instruction.opcode == Opcode::Maximum || instruction.opcode == Opcode::Minimum);
  if (hasTrait(instruction.opcode, kCommutative) && !orderMatters) std::ranges::sort(operands);
  return operands;
}

struct ValueHash {
  std::size_t operator()(const Instruction* instruction) const {
    const Attributes& attributes = instruction->attributes;
    std::size_t hash =
        absl::HashOf(instruction->opcode, instruction->shape.type, instruction->shape.dims,
                     canonicalOperands(*instruction), attributes.integer(Attr::Index), attributes.dimensions());
    for (const SliceDim& dim : attributes.slice()) hash = absl::HashOf(hash, dim.start);
    if (!instruction->literal) return hash;
    const absl::Span<const std::byte> bytes = instruction->literal->bytes();
    return absl::HashOf(hash, absl::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
};

struct SameValue {
  ComputationClasses* classes;

  bool operator()(const Instruction* a, const Instruction* b) const {
    if (a->opcode != b->opcode || a->shape != b->shape || canonicalOperands(*a) != canonicalOperands(*b)) return false;
    if (a->literal && *a->literal != *b->literal) return false;
    return a->attributes == b->attributes ||
           (!a->callees().empty() && classes->attributesOf(*a) == classes->attributesOf(*b));
  }
};

bool mayMerge(const Editor& edit, const Instruction& instruction, const SideEffects& hasSideEffect) {
  return instruction.opcode != Opcode::Parameter && instruction.opcode != Opcode::AfterAll &&
         !instruction.isElidedConstant() && !instruction.isOpaque() && !hasSideEffect(instruction) &&
         !edit.hasControlEdges(instruction.id);
}

}  // namespace

absl::Status eliminateCommonSubexpressions(Editor& edit) {
  const SideEffects hasSideEffect(edit.module());
  ComputationClasses classes(edit.module());
  for (const CompId computation : inTurn(edit.module(), calleesFirst(edit.module()), Reading::Whole)) {
    if (edit.cancelled()) return absl::CancelledError("cancelled");
    // Operands are merged before their users are seen, so nothing in the set changes later.
    absl::flat_hash_set<const Instruction*, ValueHash, SameValue> seen(0, ValueHash(), SameValue{&classes});
    seen.reserve(edit[computation].instructions.size());
    for (const InstrId id : inTurn(edit.module(), edit.instructions(computation), Reading::Whole)) {
      if (!mayMerge(edit, edit[id], hasSideEffect)) continue;
      const auto [first, isNew] = seen.insert(&edit[id]);
      if (isNew) continue;
      edit.replaceUses(id, (*first)->id);
      edit.remove(id);
    }
    // Its callers will describe it, which needs its list to be current.
    edit.instructions(computation);
  }
  return absl::OkStatus();
}

}  // namespace fusescope
