#pragma once

#include <vector>

#include "engine/analysis/aliasing.h"

namespace fusescope {

// One computation as the orderings need it. Nodes are numbered as its instructions are listed.
class Dependencies {
 public:
  using Nodes = absl::InlinedVector<int, 4>;

  Dependencies(const Module& module, const Aliasing& aliasing, CompId computation);

  int size() const { return static_cast<int>(nodes_.size()); }
  int root() const { return root_; }
  InstrId id(int node) const { return nodes_[node].id; }
  // Each is distinct. Predecessors and successors take in control edges.
  absl::Span<const int> operands(int node) const { return predecessors(node).first(nodes_[node].operandCount); }
  absl::Span<const int> predecessors(int node) const { return nodes_[node].predecessors; }
  absl::Span<const int> successors(int node) const { return nodes_[node].successors; }
  absl::Span<const ValueId> reads(int node) const { return nodes_[node].reads; }
  int userCount(int node) const { return nodes_[node].userCount; }
  std::vector<int> predecessorCounts() const;

 private:
  struct Node {
    InstrId id = InstrId::None;
    int operandCount = 0, userCount = 0;
    Nodes predecessors, successors, reads;
  };

  std::vector<Node> nodes_;
  int root_ = 0;
};

}  // namespace fusescope
