#pragma once

#include "engine/pipeline/catalogue.h"
#include "engine/pipeline/pipeline.h"

namespace fusescope {

// The name of both the heuristic and its pass.
inline constexpr const char* kSearch = "search";

void addSearch(Catalogue& catalogue);

// Runs every other heuristic on the trace's last module, improves their plans from the best one down while the budget
// lasts, and appends the steps that lead to the winner. The step `search` lists what was tried in its details, and
// what each move gained in its log. With `search_measure`, this runs generated code in the calling process.
absl::StatusOr<Trace> withSearch(const Trace& trace, const Options& options, const Progress& progress);

}  // namespace fusescope
