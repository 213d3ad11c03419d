#pragma once

#include <cstdint>

#include "engine/fusion/group_graph.h"
#include "engine/hlo/editor.h"

namespace fusescope {

// XLA numbers the copies of an instruction as it makes them: the fusion that holds `mul.4.7` took in `mul.4` before the
// one that holds `mul.4.9`. So the names in a fused module tell in which order a producer was given to its users.
class CopyNumbers {
 public:
  // `opened` is `fused` with its fusions opened, and links each instruction of their bodies to its new place.
  CopyNumbers(const Module& fused, const Edit& opened);

  // Takes the log of fusing one computation of the opened module again. For each producer whose copies it made in
  // another order than their numbers say, gives the order of users that should agree with them.
  UserOrder corrections(const FusionLog& log) const;

 private:
  // By an instruction of the opened module and the root of a fusion that held a copy of it.
  absl::flat_hash_map<std::pair<InstrId, InstrId>, std::int64_t> numbers_;
};

}  // namespace fusescope
