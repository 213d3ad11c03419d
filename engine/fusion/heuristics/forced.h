#pragma once

#include <optional>

#include "engine/fusion/budgets.h"
#include "engine/fusion/planner.h"

namespace fusescope {

// The limits that bind a user too.
struct HardLimits {
  std::optional<Budgets> budgets;                // On a GPU.
  std::optional<std::int64_t> duplicationLimit;  // Under classic fusion.
  std::int64_t codeSize = 10'000;
};

// The move that would put two groups in one kernel.
struct Join {
  Move move;
  GroupId producer, consumer;
};
Join joinOf(const GroupGraph& graph, GroupId first, GroupId second);

// Whether a group is made of ops that can share a kernel with others.
Verdict checkJoinable(const GroupGraph& graph, GroupId id);

// Reason::Forced, unless the join is illegal or over a limit.
Verdict judgeForced(const GroupGraph& graph, const Join& join, const HardLimits& limits);

FusionKind forcedKind(const GroupGraph& graph, const Join& join, const HardLimits& limits);

// Makes the fusions that the graph's overrides force, in their order.
void forcedFusion(Planner& planner, const HardLimits& limits);

}  // namespace fusescope
