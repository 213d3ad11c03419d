#pragma once

#include <cstdint>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include "engine/hlo/id_table.h"
#include "engine/hlo/module.h"

namespace fusescope {

// Which instructions of one unchanging computation depend on which, through operands and control edges. It takes
// linear memory. Not for several threads at once.
class Reachability {
 public:
  Reachability(const Module& module, CompId computation);

  // True also if they are the same.
  bool reaches(InstrId from, InstrId to) const { return reachesRank(rank(from), rank(to)); }
  // The place in postOrder().
  std::int32_t rank(InstrId id) const;
  bool reachesRank(std::int32_t from, std::int32_t to) const;

 private:
  struct Node {
    std::int32_t firstEdge = 0;
    std::int32_t depth = 0;
    // Places on the longest path: the last that reaches this node, and the first that it reaches. Most far
    // queries need no more.
    std::int32_t spineAbove = -1, spineBelow = INT32_MAX;
  };

  absl::Span<const std::int32_t> predecessors(std::int32_t node) const;
  void markSpine();

  IdTable<InstrId, std::int32_t> ranks_;
  std::vector<Node> nodes_;
  std::vector<std::int32_t> edges_;
  mutable std::vector<std::uint32_t> seen_;
  mutable std::uint32_t search_ = 0;
};

// A topological order of a graph whose nodes get merged. Searches stay between the ranks of their two ends.
class MergeOrder {
 public:
  using Visit = absl::FunctionRef<void(std::int32_t)>;
  using Edges = absl::FunctionRef<void(std::int32_t node, Visit visit)>;
  struct Change {
    std::int32_t node, oldRank;
  };

  // Nodes are numbered in a topological order at first.
  explicit MergeOrder(std::int32_t nodes);

  std::int32_t rank(std::int32_t node) const { return ranks_[node]; }
  // A shortest path with at least one node between its ends, or nothing.
  std::vector<std::int32_t> detour(std::int32_t from, std::int32_t to, Edges predecessors) const;
  // Makes room for `kept` to take over the edges of `gone`. There must be no detour between them.
  std::vector<Change> merge(std::int32_t kept, std::int32_t gone, Edges predecessors, Edges successors);
  void restore(absl::Span<const Change> changes);

 private:
  std::vector<std::int32_t> between(std::int32_t start, std::int32_t low, std::int32_t high, Edges edges) const;

  std::vector<std::int32_t> ranks_;
  mutable std::vector<std::uint32_t> seen_;
  mutable std::uint32_t search_ = 0;
};

}  // namespace fusescope
