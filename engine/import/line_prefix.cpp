#include "engine/import/line_prefix.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace fusescope {

LinePrefix::LinePrefix(absl::string_view example) {
  for (std::size_t i = 0; i < example.size(); ++i) {
    const bool isDigit = absl::ascii_isdigit(example[i]);
    if (absl::ascii_isspace(example[i]) || (isDigit && i > 0 && absl::ascii_isdigit(example[i - 1]))) continue;
    pattern_ += isDigit ? '0' : example[i];
  }
}

std::size_t LinePrefix::lengthIn(absl::string_view line) const {
  constexpr std::size_t kAbsent = absl::string_view::npos;
  std::size_t at = 0;
  for (const char wanted : pattern_) {
    at = line.find_first_not_of(" \t", at);
    if (at == kAbsent || (wanted == '0' ? !absl::ascii_isdigit(line[at]) : line[at] != wanted)) return kAbsent;
    at = wanted == '0' ? std::min(line.find_first_not_of("0123456789", at), line.size()) : at + 1;
  }
  return at;
}

}  // namespace fusescope
