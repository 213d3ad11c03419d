#pragma once

#include <functional>
#include <vector>

#include "views/graph/module_picture.h"

namespace fusescope {

struct SchemeInput {
  const ViewState& state;
  // Its step is the current one or, in the left pane, the one before.
  const ModulePicture& picture;
  // The other pane's, or null. A scale should cover both.
  const ModulePicture* beside = nullptr;

  const Module& module() const { return state.trace[picture.step].module; }
  const Theme& theme() const { return *state.theme; }
};

// One entry of the graph's "Colour" box.
struct ColourScheme {
  QString name;
  // Runs on a background thread. Gives a style for each of the picture's nodes, and a legend; where the scheme does
  // not apply, only a legend that says why.
  std::function<Styling(const SchemeInput&)> style;
};

// The first suits itself to the step.
std::vector<ColourScheme> standardSchemes();

// What the current step did to each of the picture's nodes.
std::vector<NodeStyle::Mark> changeMarks(const ViewState& state, const ModulePicture& picture);

// The scheme's colours with the marks of added and removed nodes. While the user steps through a fusion pass's
// decisions, the left pane shows the groups so far instead.
Styling stylePane(const ColourScheme& scheme, const SchemeInput& input);

}  // namespace fusescope
