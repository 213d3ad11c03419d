#pragma once

#include "engine/hlo/compare_literals.h"

namespace fusescope::testing {
using fusescope::difference;
}  // namespace fusescope::testing
