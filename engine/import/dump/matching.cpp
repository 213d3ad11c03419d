#include "engine/import/dump/matching.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

namespace fusescope::dump {
namespace {

bool sameWork(const Instruction& a, const Instruction& b) {
  return a.shape == b.shape && a.operands == b.operands && a.attributes == b.attributes &&
         a.parameterNumber == b.parameterNumber && a.controlPredecessors == b.controlPredecessors &&
         a.unknownOpcode == b.unknownOpcode && a.unknownAttributes == b.unknownAttributes &&
         (a.literal && b.literal ? *a.literal == *b.literal : a.literal == b.literal);
}

bool sameMetadata(const Instruction& a, const Instruction& b) {
  const auto fields = [](const Metadata& of) {
    return std::tie(of.opType, of.opName, of.sourceFile, of.sourceLine, of.stackFrameId, of.others);
  };
  return a.metadata && b.metadata ? fields(*a.metadata) == fields(*b.metadata) : a.metadata == b.metadata;
}

class Renumbering {
 public:
  Renumbering(const Module& before, const Module& parsed)
      : before_(before),
        parsed_(parsed),
        match_{before},
        ids_(parsed.instructionIdLimit()),
        computations_(parsed.computationIdLimit()),
        kept_(before.instructionIdLimit()) {}

  Match run() && {
    matchComputations();
    for (const CompId id : parsed_.computationIds()) copyComputation(parsed_[id]);
    for (const CompId computation : before_.computationIds()) {
      for (const InstrId id : before_[computation].instructions) {
        if (kept_[indexOf(id)]) continue;
        module().erase(id);
        match_.provenance.removed.push_back(id);
      }
    }
    std::ranges::sort(match_.provenance.removed);
    std::ranges::sort(match_.provenance.changed);
    const ModuleHeader& header = parsed_.header;
    match_.provenance.rearranged |= header.isScheduled != before_.header.isScheduled ||
                                    header.others != before_.header.others ||
                                    header.inputOutputAliases != before_.header.inputOutputAliases;
    module().header = header;
    return std::move(match_);
  }

 private:
  Module& module() { return match_.module; }

  void matchComputations() {
    absl::flat_hash_map<absl::string_view, CompId> unmatched;
    for (const CompId id : before_.computationIds()) {
      if (id != before_.entry) unmatched.emplace(before_[id].name, id);
    }
    for (const CompId id : parsed_.computationIds()) {
      if (id == parsed_.entry) {
        computations_[indexOf(id)] = before_.entry;
      } else if (const auto node = unmatched.extract(parsed_[id].name)) {
        computations_[indexOf(id)] = node.mapped();
      } else {
        computations_[indexOf(id)] = module().addComputation(parsed_[id].name);
      }
    }
    for (const auto& [name, id] : unmatched) module().erase(id);
  }

  template <class Ids>
  void renumber(Ids& ids) const {
    for (InstrId& id : ids) id = ids_[indexOf(id)];
  }

  void copyComputation(Computation computation) {
    computation.id = computations_[indexOf(computation.id)];
    absl::flat_hash_map<absl::string_view, InstrId> earlier;
    if (before_.contains(computation.id)) {
      for (const InstrId id : before_[computation.id].instructions) earlier.emplace(before_[id].name, id);
    }
    for (const InstrId id : computation.instructions) {
      const auto found = earlier.find(parsed_[id].name);
      const bool isSame = found != earlier.end() && before_[found->second].opcode == parsed_[id].opcode;
      ids_[indexOf(id)] = copyInstruction(parsed_[id], computation.id, isSame ? found->second : InstrId::None);
    }
    renumber(computation.instructions);
    renumber(computation.parameters);
    computation.root = ids_[indexOf(computation.root)];
    const auto fields = [](const Computation& of) {
      return std::tie(of.name, of.instructions, of.parameters, of.root, of.executionThread);
    };
    if (fields(computation) == fields(module()[computation.id])) return;
    match_.provenance.rearranged = true;
    computation.position = module()[computation.id].position;
    Computation& slot = module().change(computation.id);
    slot = std::move(computation);
  }

  // Positions are of the first snapshot's text, so a new instruction has none until it is linked.
  InstrId copyInstruction(Instruction instruction, CompId parent, InstrId same) {
    renumber(instruction.operands);
    renumber(instruction.controlPredecessors);
    instruction.mapCallees([&](CompId id) { return computations_[indexOf(id)]; });
    instruction.position = {};
    if (same == InstrId::None)
      return match_.provenance.added.emplace_back(module().append(parent, std::move(instruction)));

    kept_[indexOf(same)] = true;
    const Instruction& old = before_[same];
    if (!sameWork(instruction, old)) {
      match_.provenance.changed.push_back(same);
    } else if (sameMetadata(instruction, old)) {
      return same;
    }
    match_.provenance.rearranged = true;
    instruction.id = same;
    instruction.parent = parent;
    instruction.position = old.position;
    module().change(same) = std::move(instruction);
    return same;
  }

  const Module& before_;
  const Module& parsed_;
  Match match_;
  std::vector<InstrId> ids_;          // By id in `parsed_`.
  std::vector<CompId> computations_;  // Likewise.
  std::vector<bool> kept_;            // By id in `before_`.
};

}  // namespace

Match matchSnapshots(const Module& before, const Module& parsed) {
  Match match = Renumbering(before, parsed).run();
  if (!match.provenance.added.empty() || !match.provenance.removed.empty()) linkSnapshots(before, match);
  return match;
}

}  // namespace fusescope::dump
