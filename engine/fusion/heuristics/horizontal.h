#pragma once

#include "engine/fusion/budgets.h"
#include "engine/fusion/planner.h"

namespace fusescope {

// XLA:GPU's horizontal fusion of 2021. It saves launches by joining small independent kernels that feed one
// consumer: loops are laid end to end, and reductions of one shape share a kernel.
void horizontalFusion(Planner& planner, const Budgets& budgets);

}  // namespace fusescope
