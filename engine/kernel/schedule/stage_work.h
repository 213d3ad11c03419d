#pragma once

#include <absl/functional/function_ref.h>

#include "engine/kernel/schedule/cpu_schedule.h"

namespace fusescope::ir {

// `isFromEarlierStage` tells the held nodes that the stage only reads.
CpuWork countWork(const FusedGraph& graph, const CpuSchedule& schedule, const CpuStage& stage,
                  absl::FunctionRef<bool(NodeId)> isFromEarlierStage);

}  // namespace fusescope::ir
