#pragma once

#include <memory>
#include <vector>

#include "engine/diagram/diagram.h"
#include "engine/diagram/node_text.h"
#include "views/core/format.h"
#include "views/graph/picture.h"

namespace fusescope {

// One computation of one step as a picture, and where in it each instruction is.
struct ModulePicture : Picture {
  int step = 0;
  // Of the next step, if the picture shows what that step was given.
  std::shared_ptr<const Destinations> destinations = std::make_shared<const Destinations>();
  int total = 0, chosen = 0, first = 0;
  InstrId previous = InstrId::None, next = InstrId::None;

  // The instruction's node, the folded fusion around it, or the root of the unfolded fusion that it is. Otherwise -1.
  int nodeOf(InstrId id) const { return indexOf(id) < nodeById.size() ? nodeById[indexOf(id)] : -1; }
  // The same, or else a node that names it on a stub.
  int nodeShowing(InstrId id) const {
    return nodeOf(id) >= 0 || indexOf(id) >= hostById.size() ? nodeOf(id) : hostById[indexOf(id)];
  }

  std::vector<int> nodeById, hostById;
};

// Not yet placed. If `withDestinations`, instructions are outlined by the fusions that the next step puts them in.
ModulePicture pictureOf(const Trace& trace, int step, CompId computation, const DiagramOptions& options,
                        bool withDestinations);

inline QString shapeText(const Shape& shape) { return qs(shapeLabel(shape)); }
inline QString operationText(const Module& module, const Instruction& instruction) {
  return qs(operationLabel(module, instruction));
}

}  // namespace fusescope
