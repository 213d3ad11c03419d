#pragma once

#include "app/cli/command.h"

namespace fusescope::cli {

// Checks a folder of cases on a back end, as on a machine with a GPU.
Command testCommand();

}  // namespace fusescope::cli
