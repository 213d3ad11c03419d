#pragma once

#include <string>

#include "app/cli/console.h"
#include "engine/trace/trace.h"

namespace fusescope::cli {

inline constexpr const char* kStepHelp = "input, last, the name of a pass, or the number of a step";

// True of a dump unless the user asks for something of ours: a heuristic, passes, a setting, an override or --from.
bool showsXla(const Loaded& loaded, const Options& options);

// XLA's own run, with a warning on standard error for each file that could not be read.
absl::StatusOr<Trace> readDumpTrace(const Loaded& loaded);

// The run that a command is about: XLA's if showsXla(), or else our pipeline's, under these options.
absl::StatusOr<Trace> traceOf(const Loaded& loaded, const Options& options);

// That run, cut off after one step. A pass that ran several times means its first run.
absl::StatusOr<Trace> traceUpTo(const Loaded& loaded, const Options& options, const std::string& step);

}  // namespace fusescope::cli
