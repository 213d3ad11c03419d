#pragma once

#include <cstdint>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "engine/hlo/module.h"

namespace fusescope {

// Of a loop that counts up from one constant to another, fused or not.
std::optional<std::int64_t> tripCount(const Module& module, const Instruction& loop);

// How often each computation is entered in one run. An unknown number of trips counts as one, and so does each branch.
absl::flat_hash_map<CompId, double> entriesPerRun(const Module& module);

}  // namespace fusescope
