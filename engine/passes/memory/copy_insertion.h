#pragma once

#include "engine/hlo/editor.h"
#include "engine/trace/copy_log.h"

namespace fusescope {

// Makes sure that values which must share a slice are never live together, and that nothing writes to a constant or
// an undonated parameter. It starts from a copy at every tie and drops each one whose two sides can share, so every
// copy that is left has a conflict to show. A scheduled module keeps its order. An unscheduled one gets the control
// edges that make every schedule safe.
absl::StatusOr<CopyLog> insertCopies(Editor& edit);

}  // namespace fusescope
