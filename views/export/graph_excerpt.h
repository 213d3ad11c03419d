#pragma once

#include <QStringList>

#include "engine/export/graph_sheet.h"
#include "views/graph/picture_painter.h"

namespace fusescope {

// A copy of a graph on the screen, as it is coloured there.
struct GraphExcerpt {
  Picture picture;
  Styling styling;
  Highlight highlight;
};

// By node: what is selected or pointed out, and its direct neighbours.
std::vector<bool> selectedNodes(const Picture& picture, const Highlight& highlight);
// Only those nodes. The result needs place() before it is painted.
GraphExcerpt selectionOf(const GraphExcerpt& whole);

GraphSheet sheetOf(const GraphExcerpt& graph, const QStringList& caption);

}  // namespace fusescope
