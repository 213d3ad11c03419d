#pragma once

#include "engine/fusion/planner.h"
#include "engine/pipeline/catalogue.h"

namespace fusescope {

// Runs a heuristic as the whole of a pass, within the user's overrides, and gives the step its log.
absl::Status runFusionPass(PassContext& context, absl::FunctionRef<void(Planner&)> heuristic);

}  // namespace fusescope
