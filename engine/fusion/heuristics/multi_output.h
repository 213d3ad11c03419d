#pragma once

#include <functional>

#include "engine/fusion/budgets.h"
#include "engine/fusion/planner.h"

namespace fusescope {

struct MultiOutputOptions {
  RuleRevision revision = RuleRevision::Year2021;
  Budgets budgets = Budgets::of2021();
  std::int64_t duplicationLimit = 15;
  // Today's last test of a producer and a consumer: whether one kernel is faster than the two.
  std::function<Verdict(const GroupGraph&, GroupId producer, GroupId consumer)> judgeTime;
};

// XLA:GPU's multi-output fusion: kernels that read the same value become one, and so do a producer that others
// need and one of its users. Gives the counts of its cache of budget figures.
CacheCounts multiOutputFusion(Planner& planner, const MultiOutputOptions& options);

// What the pass's rules say of one pair as the graph stands. `shared` is a value that both siblings read.
Verdict judgeSiblings(const GroupGraph& graph, GroupId first, GroupId second, InstrId shared,
                      const MultiOutputOptions& options);

}  // namespace fusescope
