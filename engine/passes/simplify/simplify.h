#pragma once

#include <optional>

#include "engine/hlo/editor.h"

// Passes that make a module smaller or plainer. None changes a result, down to NaN, infinities and the sign of zero.
namespace fusescope {

// Also removes the control edges, which in a scheduled module only protect its old buffer assignment.
absl::Status dropSchedule(Editor& edit);

absl::Status inlineCalls(Editor& edit);
absl::Status simplifyTuples(Editor& edit);
absl::Status simplifyAlgebra(Editor& edit);

// Gives the value of an instruction from those of its operands, or nothing if it cannot.
using Evaluator = absl::FunctionRef<std::optional<Literal>(const Instruction&, absl::Span<const Literal* const>)>;
absl::Status foldConstants(Editor& edit, Evaluator evaluate);

// These two also work inside fusions.
absl::Status eliminateCommonSubexpressions(Editor& edit);
absl::Status removeDeadCode(Editor& edit);

absl::Status reshapesToBitcasts(Editor& edit);

// Writes as a select each scatter or dynamic-update-slice that puts one known window over most of its array, and each
// scatter of one element into every row of a fresh array.
absl::Status expandUpdates(Editor& edit);

// Has the body of a counted loop over large arrays call the old body several times. Once those calls are inlined,
// the steps can be fused, and each tile takes them all while it is in the cache.
absl::Status unrollLoops(Editor& edit);

}  // namespace fusescope
