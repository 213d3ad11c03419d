#pragma once

#include <string>

namespace fusescope::testing {

// Of a file in the checkout, such as "resources/examples/softmax.hlo".
std::string sourcePath(const std::string& relative);
// Of a file under tests/fixtures.
std::string fixturePath(const std::string& relative);
// Of a built program, such as "fusescope-cli".
std::string programPath(const std::string& name);

}  // namespace fusescope::testing
