#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "engine/pipeline/options.h"
#include "engine/trace/trace.h"

// The part of `report` that --codegen adds.
namespace fusescope::cli {

// The report's kernels are those of listKernels().
absl::Status addCodegen(const Step& step, const Options& options, nlohmann::ordered_json& report);

// Empty if addCodegen() added nothing to show.
std::string codegenForPeople(const nlohmann::ordered_json& report);

}  // namespace fusescope::cli
