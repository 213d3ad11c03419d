#include "app/cli/snapshots.h"

#include <iostream>

#include <absl/strings/numbers.h>

#include "app/cli/override_notes.h"
#include "engine/trace/dump_step.h"

namespace fusescope::cli {

bool showsXla(const Loaded& loaded, const Options& options) {
  return loaded.isWholeDump && options == Options{.target = options.target};
}

absl::StatusOr<Trace> readDumpTrace(const Loaded& loaded) {
  ASSIGN_OR_RETURN(Trace trace, loaded.source->loadTrace(loaded.index, {}));
  for (const auto& step : trace.steps) {
    for (const std::string& problem : step->dump->problems) {
      std::cerr << loaded.source->name << ": warning: left out " << problem << '\n';
    }
  }
  return trace;
}

absl::StatusOr<Trace> traceOf(const Loaded& loaded, const Options& options) {
  return showsXla(loaded, options) ? readDumpTrace(loaded) : runAndWarn(loaded.module, options);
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
