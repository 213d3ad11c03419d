#include "engine/analysis/liveness.h"

#include <algorithm>

#include "engine/hlo/read_ahead.h"

namespace fusescope {
namespace {

void extend(LiveRange& range, const LiveRange& by) {
  if (by.end == range.end && by.heir != range.heir) range.heir = kNoValue;
  if (by.end <= range.end) return;
  range.end = by.end;
  range.heir = by.heir;
  range.lastUser = by.lastUser;
}

}  // namespace

Orders listedOrders(const Module& module, const Aliasing& aliasing) {
  Orders orders(module.computationIdLimit());
  for (const CompId id : aliasing.computations()) orders[indexOf(id)] = module[id].instructions;
  return orders;
}

class Liveness::Builder {
 public:
  Builder(const Module& module, const Aliasing& aliasing, const Orders& orders, Liveness& result)
      : module_(module),
        aliasing_(aliasing),
        orders_(orders),
        result_(result),
        rootTies_(module.computationIdLimit()) {}

  void build() {
    for (const Tie& tie : aliasing_.ties()) {
      if (tie.user == InstrId::None) rootTies_[indexOf(tie.computation)].push_back(&tie);
    }
    // Parameters and constants are there from the start, wherever they are listed.
    result_.ranges_.resize(aliasing_.valueCount());
    for (ValueId value = 0; value < aliasing_.valueCount(); ++value) result_.ranges_[value].push_back({.value = value});
    const int end = timeAt(visit(module_.entry, module_.entryComputation().root), Phase::Writes);
    for (ValueId value = 0; value < aliasing_.valueCount(); ++value) {
      LiveRange& whole = result_.ranges_[value].front();
      if (aliasing_[value].readOnly) extend(whole, {.end = end, .lastUser = whole.lastUser});
      tidy(result_.ranges_[value]);
    }
  }

 private:
  // A branch that is being walked.
  struct Branch {
    int begin;     // Its first time.
    int decision;  // When its conditional reads the selector.
  };

  static void tidy(absl::InlinedVector<LiveRange, 1>& ranges) {
    std::ranges::sort(ranges, {}, &LiveRange::begin);
    std::size_t kept = 0;
    for (std::size_t next = 1; next < ranges.size(); ++next) {
      if (ranges[next].begin <= ranges[kept].end) {
        extend(ranges[kept], ranges[next]);
      } else {
        ranges[++kept] = ranges[next];
      }
    }
    ranges.resize(kept + 1);
  }

  int addTick(InstrId id, CompId ends = CompId::None) {
    result_.ticks_.push_back({id, ends});
    return static_cast<int>(result_.ticks_.size()) - 1;
  }

  // The first range of a value starts at its definition: for a conditional's result, the one in the last branch.
  void define(ValueId value, int tick, Phase phase) {
    auto& ranges = result_.ranges_[value];
    if (ranges.front().end > 0) ranges.push_back(LiveRange(ranges.front()));
    ranges.front() = {timeAt(tick, phase), timeAt(tick, Phase::Writes), value};
  }

  void use(ValueId value, int time, InstrId user, ValueId heir = kNoValue) {
    if (value == kNoValue) return;
    auto& ranges = result_.ranges_[value];
    for (auto branch = branches_.rbegin(); branch != branches_.rend() && branch->begin > ranges.front().begin;
         ++branch) {
      ranges.push_back({branch->begin, time, value, heir, user});
      time = branch->decision;
      heir = kNoValue;
    }
    extend(ranges.front(), {0, time, value, heir, user});
    if (ranges.front().lastUser == InstrId::None) ranges.front().lastUser = user;
  }

  // Returns the tick of its end.
  int visit(CompId computation, InstrId owner) {
    for (const InstrId id : inTurn(module_, orders_[indexOf(computation)], Reading::Links)) {
      const Instruction& instruction = module_[id];
      if (hasTrait(instruction.opcode, kNoWork)) continue;
      const int tick = addTick(id);
      if (instruction.opcode == Opcode::While) {
        visitLoop(instruction, tick);
      } else if (instruction.opcode == Opcode::Conditional) {
        visitConditional(instruction, tick);
      } else if (instruction.opcode == Opcode::Call) {
        visit(instruction.attributes.computation(Attr::ToApply), id);
      } else {
        visitKernel(instruction, tick);
      }
    }
    const int end = addTick(owner, computation);
    for (const Tie* tie : rootTies_[indexOf(computation)]) {
      use(tie->source, timeAt(end, Phase::TieReads), module_[computation].root);
      define(tie->target, end, Phase::TieWrites);
    }
    return end;
  }

  void visitLoop(const Instruction& loop, int tick) {
    const CompId condition = loop.attributes.computation(Attr::Condition);
    const absl::Span<const ValueId> initial = aliasing_.valuesAt(loop.operands[0]);
    const absl::Span<const ValueId> state = aliasing_.valuesAt(module_[condition].parameters[0]);
    for (std::size_t leaf = 0; leaf < state.size(); ++leaf) {
      if (state[leaf] == initial[leaf]) continue;
      use(initial[leaf], timeAt(tick, Phase::TieReads), loop.id);
      define(state[leaf], tick, Phase::TieWrites);
    }
    // The whole state outlasts the condition, since it may turn out to be the result.
    const int tested = timeAt(visit(condition, loop.id), Phase::Writes);
    use(aliasing_.valuesAt(module_[condition].root)[0], tested, loop.id);
    for (const ValueId value : state) use(value, tested, loop.id);
    const int end = timeAt(visit(loop.attributes.computation(Attr::Body), loop.id), Phase::Writes);
    for (std::size_t leaf = 0; leaf < state.size(); ++leaf) {
      if (state[leaf] == initial[leaf]) use(state[leaf], end, loop.id);
    }
  }

  void visitConditional(const Instruction& conditional, int tick) {
    const int decision = timeAt(tick, Phase::Reads);
    use(aliasing_.valuesAt(conditional.operands[0])[0], decision, conditional.id);
    for (const CompId branch : conditional.attributes.computations(Attr::BranchComputations)) {
      branches_.push_back({timeAt(static_cast<int>(result_.ticks_.size()), Phase::TieReads), decision});
      visit(branch, conditional.id);
      branches_.pop_back();
    }
  }

  void visitKernel(const Instruction& kernel, int tick) {
    const Sharing& sharing = aliasing_.sharing(kernel.id);
    const absl::Span<const ValueId> results = aliasing_.valuesAt(kernel.id);
    const auto isNew = [&](ValueId value) { return value != kNoValue && aliasing_[value].instruction == kernel.id; };
    for (int leaf = 0; leaf < results.size(); ++leaf) {
      if (!isNew(results[leaf])) continue;
      const bool inPlace = std::ranges::find(sharing.must, leaf, &SharedPair::output) != sharing.must.end();
      define(results[leaf], tick, inPlace ? Phase::TieWrites : Phase::Writes);
    }
    const SharedPair* may = sharing.may.begin();  // In order of slot.
    for (int slot = 0; slot < kernel.operands.size(); ++slot) {
      const ValueId heir = may != sharing.may.end() && may->slot == slot ? results[(may++)->output] : kNoValue;
      const absl::Span<const ValueId> operands = aliasing_.valuesAt(kernel.operands[slot]);
      for (int leaf = 0; leaf < operands.size(); ++leaf) {
        const bool tied = std::ranges::any_of(sharing.must, [&](const SharedPair& pair) {
          return pair.slot == slot && pair.operandLeaf == leaf && isNew(results[pair.output]);
        });
        use(operands[leaf], timeAt(tick, tied ? Phase::TieReads : Phase::Writes), kernel.id, tied ? kNoValue : heir);
      }
    }
  }

  const Module& module_;
  const Aliasing& aliasing_;
  const Orders& orders_;
  Liveness& result_;
  std::vector<std::vector<const Tie*>> rootTies_;  // By computation.
  std::vector<Branch> branches_;
};

Liveness::Liveness(const Module& module, const Aliasing& aliasing, const Orders& orders) {
  Builder(module, aliasing, orders, *this).build();
}

}  // namespace fusescope
