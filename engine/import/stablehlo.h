#pragma once

#include <stop_token>
#include <string>

#include "engine/hlo/status.h"

namespace fusescope {

bool isMlirBytecode(absl::string_view bytes);
// As text or as bytecode.
bool isStableHlo(absl::string_view bytes);

// Has the jaxlib of that Python make an HloModuleProto, in a child process.
absl::StatusOr<std::string> stableHloToProto(absl::string_view bytes, const std::string& python,
                                             const std::stop_token& stop);

}  // namespace fusescope
