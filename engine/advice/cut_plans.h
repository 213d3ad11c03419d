#pragma once

#include "engine/advice/subject.h"

namespace fusescope::advice {

// What the time model expects of a cut that the user can write.
struct CutPlan {
  Site site;
  std::vector<InstrId> kernels;  // That it would split.
  double seconds = 0;            // Of those kernels now.
  double savedSeconds = 0;       // Negative for a loss.
  double repeats = 1;            // How often each element is computed now.
  int sparedSlices = 0;          // Kernels that only save a part of an array from an update in place, and would go.
  // It parts arithmetic from an operation that XLA:CPU does not vectorise or spread, which the model does not know.
  bool isBesideAwkwardWork = false;
  bool isWave = false;  // It stores a sine or a cosine.

  bool recomputes() const { return repeats >= 2 && savedSeconds > 0; }
};

// For the sites in the costliest kernels, the greatest saving first.
std::vector<CutPlan> planCuts(const Subject& subject);

// Of kind "recomputation" or "cut".
Finding findingFor(const Subject& subject, const CutPlan& plan);

}  // namespace fusescope::advice
