#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "engine/trace/trace.h"

namespace fusescope {

struct DiagramOptions {
  bool stubs = true;
  bool unfoldAll = false;
  std::set<InstrId> toggled;  // Fusions that do the opposite of `unfoldAll`.
  std::set<InstrId> pinned;   // Never stubs.
  // With a radius, only what lies within that many edges of the focus is drawn; with a far end, only the paths
  // between it and the focus. Past `boxLimit` boxes, only `partSize` of them are: around the centre, or else the focus.
  InstrId focus = InstrId::None, farEnd = InstrId::None, centre = InstrId::None;
  int radius = 0;
  int boxLimit = 4000, partSize = 4000;

  bool unfolds(InstrId fusion) const { return unfoldAll != toggled.contains(fusion); }
};

// What to draw of one computation, in the order that layOut() wants.
struct Diagram {
  struct Node {
    InstrId id = InstrId::None;
    int group = -1;
    // Operands and users that have no edge to this node, and are named on it instead.
    std::vector<InstrId> operandStubs, userStubs;
  };
  struct Edge {
    int from = 0, to = 0;
    std::int64_t bytes = 0;
  };
  struct Group {
    InstrId fusion = InstrId::None;
    bool planned = false;  // The fusion is in the next snapshot; otherwise it is in this one, unfolded.
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<Group> groups;

  // The whole computation has `total` boxes, of which the options choose some. If `nodes` is a run of those, these are
  // its neighbours, or None.
  int total = 0, chosen = 0, first = 0;
  InstrId previous = InstrId::None, next = InstrId::None;
};

// Instructions with a destination are outlined as the fusion that they will join.
Diagram drawComputation(const Module& module, CompId computation, const DiagramOptions& options = {},
                        const Destinations& destinations = {});

}  // namespace fusescope
