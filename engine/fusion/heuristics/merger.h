#pragma once

#include "engine/fusion/budgets.h"
#include "engine/fusion/planner.h"

namespace fusescope {

struct MergerOptions {
  std::int64_t duplicationLimit = 15;
  Budgets budgets = Budgets::of2021();
};

// XLA:GPU's fusion merger of 2021: copies a loop fusion into all its users if that reads little more memory.
void mergeFusions(Planner& planner, const MergerOptions& options);

}  // namespace fusescope
