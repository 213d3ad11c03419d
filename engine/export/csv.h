#pragma once

#include <string>
#include <vector>

namespace fusescope {

// RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe in front; numbers stay numbers.
std::string toCsv(const std::vector<std::vector<std::string>>& rows);

}  // namespace fusescope
