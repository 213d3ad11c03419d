#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/analysis/liveness.h"

namespace fusescope {

// From the tick `begin` up to but not including `end`.
struct TickSpan {
  int begin = 0, end = 0;
};

// Values grouped by the slice that they will share. A set is named by any of its values.
class StorageSets {
 public:
  struct Set {
    std::int64_t bytes = 0;
    ValueId given = kNoValue;   // Its parameter or constant.
    ValueId output = kNoValue;  // Its value of Kind::Output.
    bool readOnly = false;
    std::multimap<int, LiveRange> ranges;  // By beginning.
  };
  struct Clash {
    LiveRange first, second;
  };

  // Only bonded values start together.
  StorageSets(const Aliasing& aliasing, const Liveness& liveness);

  // The value that stands for the whole set.
  ValueId leader(ValueId value) const;
  const Set& operator[](ValueId value) const { return sets_[leader(value)]; }
  // In order of their first values.
  std::vector<ValueId> leaders() const;
  // When its slice is in use, without overlaps.
  std::vector<TickSpan> spans(ValueId value) const;

  // A range of each of two sets that rule out uniting them. A read-only value clashes with every other.
  std::optional<Clash> clash(ValueId a, ValueId b) const;
  void unite(ValueId a, ValueId b);
  // For a module that has had its copies inserted.
  void uniteTies();
  // Lets results take the slices of operands that die in making them.
  void uniteHeirs();

  // The most bytes live at once among the sets of these leaders.
  std::int64_t maxLive(absl::Span<const ValueId> leaders) const;

 private:
  const Aliasing& aliasing_;
  const Liveness& liveness_;
  std::vector<ValueId> parents_;
  std::vector<Set> sets_;
};

}  // namespace fusescope
