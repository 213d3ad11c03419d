#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "engine/hlo/module.h"

namespace fusescope {

struct Trace;

// Which fusion holds each instruction of a module.
class FusionOwners {
 public:
  explicit FusionOwners(const Module& module);
  // The fusion whose body this is, or None.
  InstrId fusionOf(CompId body) const { return callers_[indexOf(body)]; }
  // The outermost fusion around the instruction, or the instruction itself.
  InstrId outermost(const Module& module, InstrId id) const;

 private:
  std::vector<InstrId> callers_;
};

// For instructions outside any fusion before a step, the fusions that the step put them in: several for a producer
// that was duplicated. Empty unless the step formed or grew a fusion.
using Destinations = absl::flat_hash_map<InstrId, absl::InlinedVector<InstrId, 2>>;
Destinations fusionDestinations(const Trace& trace, int step);

}  // namespace fusescope
