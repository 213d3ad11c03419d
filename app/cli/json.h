#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace fusescope::cli {

using Json = nlohmann::ordered_json;

// The version of the JSON that every command prints.
inline constexpr int kJsonSchema = 1;

// Paths and metadata need not be UTF-8, and dump() would throw on such bytes unless told to replace them.
inline std::string jsonText(const Json& report) {
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fusescope::cli
