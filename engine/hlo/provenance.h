#pragma once

#include <compare>
#include <vector>

#include "engine/hlo/ids.h"

namespace fusescope {

// What one edit did. Instructions that it made and removed again appear nowhere; links pass through them.
struct Provenance {
  // `to` was made from `from`, or took over its uses. `from` is in the module before, `to` in the one after.
  struct Link {
    InstrId from, to;
    auto operator<=>(const Link&) const = default;
  };

  // Each is sorted. `changed` holds survivors whose operands or attributes differ.
  std::vector<InstrId> added, removed, changed;
  std::vector<Link> links;
  bool rearranged = false;  // A root, an order, the header or the set of computations differs.

  bool empty() const { return added.empty() && removed.empty() && changed.empty() && !rearranged; }
};

}  // namespace fusescope
