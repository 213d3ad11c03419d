#pragma once

#include <cstdint>
#include <vector>

#include "engine/analysis/aliasing.h"

namespace fusescope {

// An order for each sequential computation, by indexOf(CompId).
using Orders = std::vector<std::vector<InstrId>>;
Orders listedOrders(const Module& module, const Aliasing& aliasing);

// The timeline has a tick for each instruction that does something, and one for the end of each computation. A tick
// has four times, so that the source of a tie ends just before its target begins, with room for a copy between them.
enum class Phase : std::uint8_t { TieReads, TieWrites, Reads, Writes };
constexpr int timeAt(int tick, Phase phase) { return 4 * tick + static_cast<int>(phase); }
constexpr int tickOf(int time) { return time / 4; }

// A closed stretch of time in which a value's storage must be left alone.
struct LiveRange {
  int begin = 0, end = 0;
  ValueId value = kNoValue;
  ValueId heir = kNoValue;           // Defined at `end`, and may take the very same slice.
  InstrId lastUser = InstrId::None;  // None if nothing reads it.
};

inline bool interfere(const LiveRange& a, const LiveRange& b) {
  const auto whollyBefore = [](const LiveRange& first, const LiveRange& then) {
    return first.end < then.begin || (first.end == then.begin && first.heir == then.value);
  };
  return !whollyBefore(a, b) && !whollyBefore(b, a);
}

// When each value is live, with callees placed at their calls. Only one branch of a conditional runs, so a value is
// dead in a branch from its last use there, even if a later branch reads it.
class Liveness {
 public:
  struct Tick {
    InstrId instruction = InstrId::None;  // At the end of a computation, its caller or the entry's root.
    CompId ends = CompId::None;
  };

  Liveness(const Module& module, const Aliasing& aliasing, const Orders& orders);

  const std::vector<Tick>& ticks() const { return ticks_; }
  // Disjoint, in order of time.
  absl::Span<const LiveRange> ranges(ValueId value) const { return ranges_[value]; }

 private:
  class Builder;

  std::vector<Tick> ticks_;
  std::vector<absl::InlinedVector<LiveRange, 1>> ranges_;
};

}  // namespace fusescope
