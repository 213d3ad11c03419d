#pragma once

#include "engine/fusion/group_graph.h"
#include "engine/pipeline/catalogue.h"

namespace fusescope {

// The pass `priority-fusion`, its settings, and the heuristic `priority`.
void addPriorityPasses(Catalogue& catalogue);

// What `priority-fusion` would say, under these options, to fusing a producer into one of its users right now.
absl::StatusOr<Verdict> ratePriority(const GroupGraph& graph, GroupId producer, GroupId consumer,
                                     const Options& options);

}  // namespace fusescope
