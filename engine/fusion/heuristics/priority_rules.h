#pragma once

#include <vector>

#include "engine/fusion/group_times.h"
#include "engine/fusion/heuristics/priority.h"

namespace fusescope {

// What priority fusion allows, and what it gains. The order in which it asks is the queue's.
class PriorityRules {
 public:
  PriorityRules(const GroupGraph& graph, const TimeModel& model, const PriorityLimits& limits);

  // Whether the group can be either side of a fusion.
  Verdict takesPart(GroupId id) const;
  bool isBitcast(GroupId id) const;
  bool isConstant(GroupId id) const;
  // Everything but time, for one pair.
  Verdict check(GroupId producer, GroupId consumer);
  // A verdict for each of graph.users(producer), time included. Only bitcasts and constants go into some users and
  // not others.
  std::vector<Verdict> rate(GroupId producer);

  // Hands the verdict to the planner, and says whether the move was made.
  bool decide(Planner& planner, GroupId producer, GroupId consumer, Verdict verdict);
  GroupTimes& times() { return times_; }

 private:
  Verdict checkConstant(GroupId constant, GroupId consumer) const;
  Verdict checkScatter(GroupId producer, GroupId consumer) const;
  Verdict checkReductions(GroupId producer, GroupId consumer);
  Verdict checkCodeSize(GroupId producer, GroupId consumer);
  Verdict checkUpdate(GroupId producer, GroupId consumer) const;
  Verdict compareTimes(GroupId producer, absl::Span<const GroupId> users);

  const GroupGraph& graph_;
  PriorityLimits limits_;
  bool onGpu_;
  GroupTimes times_;
  BudgetChecker budgets_;
};

}  // namespace fusescope
