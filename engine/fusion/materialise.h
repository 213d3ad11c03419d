#pragma once

#include "engine/fusion/group_graph.h"
#include "engine/hlo/editor.h"

namespace fusescope {

// Turns each group that a move has changed into a fusion instruction, and removes what only copies are left of.
// The editor's computation must still be as the graph's module has it. Bodies that lose their fusion are added to
// `orphans`; another fusion may still call one.
void materialise(const GroupGraph& graph, Editor& edit, std::vector<CompId>& orphans);

// Removes those that nothing calls.
void removeOrphans(Editor& edit, std::vector<CompId> orphans);

}  // namespace fusescope
