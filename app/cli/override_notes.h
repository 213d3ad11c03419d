#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "engine/pipeline/pipeline.h"

// Tells the user what became of each --force and --forbid.
namespace fusescope::cli {

// runPipeline(), with a warning on standard error for each override that could not be followed.
absl::StatusOr<Trace> runAndWarn(const Module& module, const Options& options);

nlohmann::ordered_json describeOverrides(const Trace& trace, const Options& options);
std::string overridesForPeople(const nlohmann::ordered_json& overrides);

}  // namespace fusescope::cli
