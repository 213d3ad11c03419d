#pragma once

#include "engine/fusion/heuristics/classic.h"

namespace fusescope {

// XLA:CPU's rules for classic fusion, in each revision.
Verdict judgeForCpu(const ClassicEdge& edge);

FusionKind cpuFusionKind(const GroupGraph& graph, GroupId producer, GroupId consumer);

}  // namespace fusescope
