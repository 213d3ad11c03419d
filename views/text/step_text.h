#pragma once

#include <vector>

#include "engine/trace/trace.h"
#include "views/core/document.h"

namespace fusescope {

struct TextOptions {
  bool diff = true;
  bool onlyChanges = false;  // With a few lines around each.
  bool metadata = false;
};

// A step's module as text, with the lines that its pass removed put back among the others.
struct StepText {
  Document document;
  std::vector<InstrId> instructions;  // By row. Those of removed rows are of the step before.
  std::vector<int> changes;           // The first row of each run of changed ones.
  int added = 0, removed = 0;
};

// Lines are matched by the identity of their instructions and computations, so the time is linear.
StepText stepText(const Trace& trace, int step, const TextOptions& options);

}  // namespace fusescope
