#pragma once

#include "engine/hlo/editor.h"

// Passes that take the terms of long sums in another order, which HLO allows and which may change their last bits.
namespace fusescope {

// A running sum of n elements is a reduce-window with n² terms. This makes it scans of short blocks and of their
// totals.
absl::Status splitScans(Editor& edit);

// Puts large dots and reductions into the forms that the CPU's tiles suit best.
absl::Status regroupSums(Editor& edit);

}  // namespace fusescope
