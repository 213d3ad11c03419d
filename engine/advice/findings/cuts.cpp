#include "engine/advice/cut_plans.h"
#include "engine/advice/findings/finders.h"

namespace fusescope::advice {

std::vector<Finding> findCuts(const Subject& subject) {
  std::vector<const CutPlan*> chosen;
  std::vector<Finding> findings;
  const std::vector<CutPlan> plans = planCuts(subject);
  for (const CutPlan& plan : plans) {
    // The model is rough, so it must promise much, unless there is a plain reason. It underrates what XLA's code pays
    // for each repeat, and for an update in place, which runs on one core.
    const bool isPlain = plan.sparedSlices > 0 || (plan.recomputes() && plan.repeats >= 4);
    const double leastShare = isPlain ? 0.03 : plan.recomputes() ? 0.15 : 0.35;
    if (plan.savedSeconds < leastShare * plan.seconds) continue;
    const auto better = std::ranges::find_if(chosen, [&](const CutPlan* each) {
      return std::ranges::find_first_of(plan.kernels, each->kernels) != plan.kernels.end();
    });
    if (better == chosen.end()) {
      chosen.push_back(&plan);
      findings.push_back(findingFor(subject, plan));
    } else if (plan.isWave && (*better)->isWave) {
      // One call gives the sine and the cosine of an angle, so storing only one of them gains nothing.
      Change& change = findings[better - chosen.begin()].changes.emplace_back(subject.program.changeFor(plan.site));
      change.text += " Do both: one alone may gain nothing.";
      change.goesWithFirst = true;
    }
  }
  return findings;
}

}  // namespace fusescope::advice
