#include "app/cli/snapshots.h"

#include <absl/strings/numbers.h>

#include "engine/pipeline/pipeline.h"

namespace fusescope::cli {

absl::StatusOr<Trace> traceOf(const Loaded& loaded, const Options& options) {
  return runPipeline(loaded.module, options);
}

absl::StatusOr<Trace> traceUpTo(const Loaded& loaded, const Options& options, const std::string& step) {
  if (step == "input")
    return runPipeline(loaded.module, {.target = options.target, .passes = std::vector<std::string>()});
  ASSIGN_OR_RETURN(Trace trace, traceOf(loaded, options));
  int found = step == "last" ? trace.size() - 1 : trace.find(step);
  if (found < 0 && (!absl::SimpleAtoi(step, &found) || found < 0 || found >= trace.size())) {
    std::string known;
    for (int i = 0; i < trace.size(); ++i) absl::StrAppend(&known, i > 0 ? ", " : "", i, " ", trace[i].pass);
    return badInput("there is no step '", step, "'; the steps are ", known);
  }
  trace.steps.resize(found + 1);
  return trace;
}

}  // namespace fusescope::cli
