#pragma once

#include <absl/container/flat_hash_map.h>

#include "engine/codegen/ir/kernel_ir.h"

// What the lowering does about the way in which a vectorised stage goes through memory.
namespace fusescope::cpu {

// A tile of several steps waits for memory in the first and computes in the others. So that the two overlap, the
// costliest step that reads an operand prefetches its next tile. Gives those loads, and how many elements ahead that
// is.
absl::flat_hash_map<ir::Value, std::int64_t> findPrefetches(const ir::Kernel& kernel, const ir::Stage& stage);

// A load whose lanes lie far apart in memory, while the loop around the vector loop runs along it.
struct CrossingLoad {
  ir::Value load;
  const ir::Loop* vectorLoop;
};
// Those for which `outer` is that loop. They are better transposed in registers, a strip at a time.
std::vector<CrossingLoad> findCrossingLoads(const ir::Kernel& kernel, const ir::For& outer);

}  // namespace fusescope::cpu
