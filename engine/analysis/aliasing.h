#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "engine/analysis/sharing.h"
#include "engine/hlo/module.h"

namespace fusescope {

using ValueId = int;
inline constexpr ValueId kNoValue = -1;  // What a token shows.

// The contents of one array, defined once and shown at any number of positions.
struct Value {
  enum class Kind : std::uint8_t {
    Parameter,  // Of the entry.
    Constant,
    Computed,
    LoopState,  // What the condition and the body of the loop `instruction` receive.
    Joined,     // The result of a loop or a conditional, which has several sources.
    Output,     // What the caller receives; `instruction` is the entry's root.
  };
  Kind kind = Kind::Computed;
  bool readOnly = false;
  int memorySpace = 0;
  InstrId instruction = InstrId::None;
  int leaf = 0;
  std::int64_t bytes = 0;
};

// `target` takes over the storage of `source`. A copy of `source` at that place would undo the tie.
struct Tie {
  enum class Kind : std::uint8_t { InPlace, LoopEntry, LoopBack, BranchResult, Output };
  Kind kind = Kind::InPlace;
  ValueId source = kNoValue, target = kNoValue;
  // Either an operand of `user`, or, if that is None, the root of `computation`.
  CompId computation = CompId::None;
  InstrId user = InstrId::None;
  int slot = 0, leaf = 0;
};

// For an asynchronous operation: which leaves of its result show a leaf of an operand.
std::vector<SharedPair> asyncForwarding(const Module& module, const Instruction& instruction);

// Which value each position of the sequential computations shows, and which values must share storage. Each of those
// computations must have one call site. The answers hold under every schedule.
class Aliasing {
 public:
  explicit Aliasing(const Module& module);

  // By leaf number.
  absl::Span<const ValueId> valuesAt(InstrId id) const {
    const auto [first, count] = positions_[indexOf(id)];
    return {shown_.data() + first, static_cast<std::size_t>(count)};
  }
  const Value& operator[](ValueId value) const { return values_[value]; }
  int valueCount() const { return static_cast<int>(values_.size()); }
  const Sharing& sharing(InstrId kernel) const { return sharing_[indexOf(kernel)]; }
  const std::vector<Tie>& ties() const { return ties_; }
  // Pairs that no copy can part: a loop's state and its result, a donated parameter and its output.
  const std::vector<std::pair<ValueId, ValueId>>& bonds() const { return bonds_; }
  // The earlier value of the bond whose later value this is, or kNoValue.
  ValueId bondedTo(ValueId value) const { return bondedTo_[value]; }
  // Callees first.
  const std::vector<CompId>& computations() const { return computations_; }
  // None for the entry.
  InstrId caller(CompId computation) const { return callers_[indexOf(computation)]; }

 private:
  class Builder;

  std::vector<std::pair<int, int>> positions_;  // By instruction: its first position and how many it has.
  std::vector<ValueId> shown_;
  std::vector<Value> values_;
  std::vector<Sharing> sharing_;
  std::vector<Tie> ties_;
  std::vector<std::pair<ValueId, ValueId>> bonds_;
  std::vector<ValueId> bondedTo_;
  std::vector<CompId> computations_;
  std::vector<InstrId> callers_;
};

}  // namespace fusescope
