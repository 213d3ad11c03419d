#pragma once

#include "engine/fusion/heuristics/classic.h"

// XLA:GPU's rules of 2021, which its classic pass, its merger and its multi-output pass share.
namespace fusescope {

bool isExpensiveOnGpu(const Module& module, const Instruction& instruction);

// Whether one loop over its result computes the group.
Verdict checkLoopFusible(const GroupGraph& graph, GroupId id, RuleRevision revision);
Verdict checkNestedLoop(const GroupGraph& graph, GroupId producer, GroupId consumer, RuleRevision revision);
// Whether the inputs of the highest rank are laid out alike.
Verdict checkLayouts(const GroupGraph& graph, GroupId producer, GroupId consumer);
// All that the classic pass and the merger both ask of a pair. `revision` says which reductions are unnested.
Verdict checkCompatible(const GroupGraph& graph, GroupId producer, GroupId consumer, RuleRevision revision);

Verdict judgeForGpu(const ClassicEdge& edge, BudgetChecker& budgets);

}  // namespace fusescope
