#pragma once

#include <string>

#include <absl/strings/string_view.h>

// The user's text inside SVG, HTML and DOT.
namespace fusescope {

// Valid UTF-8 of at most that many characters, with an ellipsis if it was cut, and no control characters.
std::string printable(absl::string_view text, std::size_t longest = std::string::npos);
// Of printable text.
std::size_t characterCount(absl::string_view text);

// For an element's content or a quoted attribute.
std::string escapeMarkup(absl::string_view text);

}  // namespace fusescope
