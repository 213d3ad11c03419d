#pragma once

#include <string>

#include <absl/strings/string_view.h>

namespace fusescope {

// What a log or a mail puts before each line of a program. Times and line numbers vary, so any digits match any others.
class LinePrefix {
 public:
  LinePrefix() = default;
  explicit LinePrefix(absl::string_view example);

  bool empty() const { return pattern_.empty(); }
  // npos if the line does not have it.
  std::size_t lengthIn(absl::string_view line) const;

 private:
  std::string pattern_;
};

}  // namespace fusescope
