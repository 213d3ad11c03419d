#pragma once

#include "engine/pipeline/pipeline.h"

namespace fusescope::cli {

// Once work has taken half a second, shows its current step on standard error, if that is a terminal. The line goes
// away with the last copy of the result.
Progress terminalProgress();

}  // namespace fusescope::cli
