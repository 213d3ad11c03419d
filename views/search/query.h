#pragma once

#include <QString>
#include <stop_token>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

// The instructions that match every word of the query, exact names first and then in the order of the text. A word
// matches a name, opcode, shape, scope or source line, or only one of them after "name:", "op:", "shape:", "scope:" or
// "line:". Names also match as profilers print them: "loop_fusion_3" finds loop_fusion.3.
std::vector<InstrId> search(const Module& module, const QString& query, std::stop_token stop = {});

}  // namespace fusescope
