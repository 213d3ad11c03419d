#pragma once

#include <utility>

#include "engine/fusion/group_graph.h"
#include "engine/pipeline/catalogue.h"

// From the names that a user gives to what the fusion passes obey.
namespace fusescope {

// An instruction as a user names it: NAME, %NAME or COMPUTATION/NAME. A bare name means the entry's, if it has one.
absl::StatusOr<InstrId> findNamed(const Module& module, absl::string_view name);
// The same for two different instructions, but from one computation if there is one that has both.
absl::StatusOr<std::pair<InstrId, InstrId>> findPair(const Module& module, absl::string_view first,
                                                     absl::string_view second);
absl::StatusOr<std::vector<std::pair<InstrId, InstrId>>> findPairs(const Module& module,
                                                                   absl::Span<const Override> overrides);
// The shortest name that findNamed() resolves to it.
std::string userName(const Module& module, InstrId id);

// The options' overrides in terms of the trace's last module.
absl::StatusOr<std::vector<EdgeOverride>> resolveOverrides(const Trace& trace, const Options& options);

bool forcesAny(const Options& options);
// Adds the pass that makes forced fusions, if any is asked for. It goes before multi-output fusion, whose kernels
// can no longer be copied into their users, or else at the end.
std::vector<Stage> withForcedFusion(std::vector<Stage> stages, const Options& options);

}  // namespace fusescope
