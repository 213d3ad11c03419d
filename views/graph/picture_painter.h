#pragma once

#include <set>
#include <utility>
#include <vector>

#include "views/graph/picture.h"

class QPainter;

namespace fusescope {

// The part of a picture at a point.
struct Hit {
  enum class Kind : std::uint8_t { Nothing, Node, Opener, Stub, Edge, Cluster, ClusterFolder };

  Kind kind = Kind::Nothing;
  int index = -1;  // Of the node, edge or cluster.
  int stub = -1;
  bool operator==(const Hit&) const = default;
};

// `reach` is how far from an edge still counts as on it.
Hit hitTest(const Picture& picture, QPointF point, double reach);

struct Highlight {
  std::set<InstrId> selected;  // Nodes, stubs and clusters.
  // Nodes by index: the selected pair, and a path to point out. Where no edge joins them, a dashed line does.
  std::pair<int, int> pair{-1, -1};
  std::vector<int> path;
};

// The painter's transform must already map the picture's units to the device.
struct PaintJob {
  const Picture& picture;
  const Styling& styling;
  const Highlight& highlight;
  const Theme& theme;
  Hit hovered;
  QRectF visible;
  double zoom = 1;
};
void paintPicture(QPainter& painter, const PaintJob& job);
// Flat boxes and straight lines only, for any scale.
void paintOverview(QPainter& painter, const PaintJob& job);

}  // namespace fusescope
