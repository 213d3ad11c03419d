#include "engine/import/session_input.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

namespace fusescope {

absl::StatusOr<std::optional<std::string>> inputOfSession(absl::string_view text) {
  if (!absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{")) return std::nullopt;
  nlohmann::json session = nlohmann::json::parse(text.begin(), text.end(), nullptr, false);
  if (!session.is_object() || session["application"] != "fusescope") return std::nullopt;
  if (session["format"] != 1) return badInput("this session is not of format 1, so it needs a later Fusescope");
  nlohmann::json& input = session["input"];
  if (input.is_object() && input["hlo"].is_string()) return input["hlo"].get<std::string>();
  std::string archive;
  if (input.is_object() && input["dump"].is_string() &&
      absl::Base64Unescape(input["dump"].get<std::string>(), &archive))
    return archive;
  return badInput("this session holds no input");
}

}  // namespace fusescope
