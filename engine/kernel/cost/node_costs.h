#pragma once

#include <vector>

#include "engine/kernel/fused_graph.h"

namespace fusescope::ir {

// What a CPU does for one node of a kernel. Costs count simple operations on one element, such as an add.
struct NodeCost {
  double own = 0;          // Of one element.
  double upstream = 0;     // Of one element, with all that is computed for it alone.
  double evaluations = 0;  // Elements computed in all; 0 if the node reaches no output.
  // It is computed once into memory, and not wherever it is read.
  bool held = false;
};

// By node; an instruction with several results has its figures on the first. `results` are the nodes that are written.
std::vector<NodeCost> costNodes(const FusedGraph& graph, absl::Span<const NodeId> results);

// Of one element of an instruction that has no loops of its own.
double elementCost(const Instruction& instruction);

// Whether it is a scatter into an array that is given, so that only the updates are work.
bool scattersInPlace(const FusedGraph& graph, const Node& node);

// How many elements of its operands go into each element of a reduce, a window, a dot or a convolution; otherwise 1.
std::int64_t termsOf(const FusedGraph& graph, const Node& node);

struct MatrixSizes {
  std::int64_t batches = 1, left = 1, right = 1, depth = 1;
};
MatrixSizes matrixSizes(const FusedGraph& graph, const Node& product);
// A dot or a convolution that is worth packing and multiplying in register tiles. Others are plain reductions.
bool isMatrixProduct(const FusedGraph& graph, const Node& node);

// Whether partial results of a reduce may be combined in any order.
bool reducesInAnyOrder(const FusedGraph& graph, const Node& node);

}  // namespace fusescope::ir
