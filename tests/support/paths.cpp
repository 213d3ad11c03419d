#include "tests/support/paths.h"

namespace fusescope::testing {

std::string sourcePath(const std::string& relative) { return FUSESCOPE_SOURCE_DIR "/" + relative; }
std::string fixturePath(const std::string& relative) { return sourcePath("tests/fixtures/" + relative); }
std::string programPath(const std::string& name) { return FUSESCOPE_BINARY_DIR "/" + name; }

}  // namespace fusescope::testing
