#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/base/status.h"

// What the operating system says of this machine.
namespace fusescope {

// The cores that this process may use.
int availableThreads();
std::string processorName();
// Of the data cache of level 1, 2 or 3.
std::optional<std::int64_t> cacheBytes(int level);

// Refuses more bytes than this machine or container has, with both figures. `what` begins the message.
absl::Status checkFitsInMemory(double bytes, absl::string_view what);

}  // namespace fusescope
