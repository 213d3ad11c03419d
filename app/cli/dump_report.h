#pragma once

#include "app/cli/console.h"

namespace fusescope::cli {

// What `report` says of a dump: XLA's passes, kernels and memory, with nothing of ours among them.
absl::Status reportDump(const Loaded& loaded, bool json);

}  // namespace fusescope::cli
