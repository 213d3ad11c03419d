#pragma once

#include <map>
#include <vector>

#include "engine/codegen/ir/kernel_ir.h"

namespace fusescope::ir {

// One dimension to loop over.
struct Axis {
  std::int64_t dimension = 0;  // Its place in the index that the body gets.
  std::int64_t extent = 0;
  bool ordered = false;
  // The part of it that one task does, if not all: at most `length` long, with both ends multiples of `granule`.
  Index begin = Index::None, end = Index::None;
  std::int64_t length = 0, granule = 1;
};

// Makes the loops over a set of axes, and learns from the code inside them how to make them better. A kernel is
// built again for as long as learn() finds something: an axis is split in two where an index divides it, as after
// a reshape, and its range is cut where a condition changes, as in a concatenate. Both then simplify away.
class LoopShaper {
 public:
  // Names a set of loops from one build to the next.
  using Key = std::vector<std::int64_t>;
  using Body = absl::FunctionRef<Block(IndexSpan index, Variable innermost)>;
  struct Loops {
    std::vector<Loop> loops;  // At least one.
    Indices index;
  };

  // Starts a build.
  void attach(Kernel& kernel);
  // Axes go from the outermost to the innermost. `body` is called once for each piece that the cuts leave.
  Block nest(const Key& key, absl::Span<const Axis> axes, std::size_t rank, Variable around, Body body);
  // For a reduction, whose range is never cut. Asking again with the same key gives the same loops.
  const Loops& reductionLoops(const Key& key, absl::Span<const Axis> axes, std::size_t rank);

  // From the placed kernel. True if another build would differ.
  bool learn();
  // Cuts copy code, so a kernel that is too large may do better without. True if there were any.
  bool forbidCuts();

 private:
  struct Factor {
    std::int64_t extent = 0;
    std::vector<std::int64_t> cuts;
  };
  struct Domain {
    std::vector<std::vector<Factor>> axes;
    bool mayCut = false;
    std::int64_t piecesWithout(const Factor& factor) const;
  };
  struct Origin {
    Domain* domain = nullptr;
    std::size_t axis = 0, factor = 0;
  };
  struct Nest;

  Domain& domainOf(const Key& key, absl::Span<const Axis> axes, bool mayCut);
  Loop openLoop(const Axis& axis, Origin origin, Range range, Index& position);
  Block descend(const Nest& nest, Origin at, Indices index, Variable innermost);
  const Origin* originOf(Index atom) const;
  bool splitFor(const IndexExpr& division);
  bool cutFor(const ValueInfo& condition);

  Kernel* kernel_ = nullptr;
  std::map<Key, Domain> domains_;
  std::map<Key, Loops> reductions_;
  std::vector<Origin> origins_;  // By variable.
  std::vector<std::pair<const Domain*, std::size_t>> changedAxes_;
  bool cutsAllowed_ = true;
};

}  // namespace fusescope::ir
