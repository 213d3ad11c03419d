#pragma once

#include <vector>

#include "engine/passes/memory/storage_sets.h"
#include "engine/trace/memory_report.h"

namespace fusescope {

struct ColouredSets {
  Colouring colouring;
  std::vector<ValueId> values;  // One of each set of the colouring.
};

// Colours the interference graph of the sets that loops, calls and conditionals force together. Every forced union
// must have been made, or two sets could be merged that a later one makes overlap.
ColouredSets colourColocatedSets(const Module& module, const Aliasing& aliasing, const StorageSets& sets);

}  // namespace fusescope
