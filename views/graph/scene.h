#pragma once

#include <array>
#include <memory>
#include <vector>

#include "views/graph/colour_scheme.h"

namespace fusescope {

// An instruction that should stay where it is on the screen when the picture is replaced.
struct Anchor {
  InstrId id = InstrId::None;
  int step = 0;
  QPointF offset;  // From the middle of the pane, in pixels.
};

struct SceneRequest {
  ViewState state;
  ColourScheme scheme;
  DiagramOptions diagram;  // Its focus and far end are worked out from the rest.
  bool onlyPaths = false;  // Between the selected pair.
  bool sideBySide = true;
  // The computation stays unless it is gone, or unless the selection must be shown and lies elsewhere.
  CompId computation = CompId::None;
  bool showSelection = false;
  std::vector<Anchor> anchors;  // Best first.
};

// All that the graph view shows of a step.
struct Scene {
  static constexpr int kBefore = 0, kAfter = 1;

  struct Pane {
    int step = -1;                                 // -1 if the pane is hidden.
    std::shared_ptr<const ModulePicture> picture;  // If null, `message` says why.
    QString message;
    bool failed = false;
    Styling styling;
    std::vector<int> changes;  // Nodes, from top to bottom.
    std::vector<int> matches;  // For each node, its counterpart in the other pane, or -1.
    int openingNode = 0;       // Where to look first if nothing anchors the camera.
    int anchorNode = -1;
    QPointF anchorOffset;
  };

  CompId computation = CompId::None;
  QString path;               // The chain of calls from the entry.
  Selection caller;           // Empty for the entry.
  Selection changeElsewhere;  // A change that these pictures do not hold.
  std::set<InstrId> toggled;  // The request's, and the fusion that was unfolded to show the selection.
  std::array<Pane, 2> panes;
};

// Both block, and belong in a Job.
Scene buildScene(const SceneRequest& request, const Layouter& layouter, std::stop_token stop);
std::array<Styling, 2> styleScene(const ViewState& state, const ColourScheme& scheme,
                                  const std::array<std::shared_ptr<const ModulePicture>, 2>& pictures);

}  // namespace fusescope
