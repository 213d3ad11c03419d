#pragma once

#include <string>

#include "engine/hlo/module.h"

namespace fusescope::text {

std::string printValue(const Module& module, Attr key, const AttrValue& value);
std::string printMetadata(const Metadata& metadata);
// The HloModule line, without its line break.
std::string printHeader(const ModuleHeader& header);
std::string printFrameTables(const FrameTables& tables);
std::string inQuotes(absl::string_view text);

}  // namespace fusescope::text
