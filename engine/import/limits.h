#pragma once

#include "engine/hlo/limits.h"

// The limits on what holds several modules. Those on each module are in engine/hlo/limits.h.
namespace fusescope::limits {

inline constexpr std::int64_t kFiles = 1'000'000;
// Of all of an archive's files, unpacked.
inline constexpr std::int64_t kArchiveBytes = std::int64_t{1} << 34;

}  // namespace fusescope::limits
