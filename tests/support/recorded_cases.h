#pragma once

#include <string>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope::testing {

// A small module with arguments full of edge values, and what XLA:CPU (jaxlib 0.9.0) made of them, rounding after each
// instruction. In tests/fixtures/recorded, NAME.values has one literal to a line: the arguments, then the result.
struct RecordedCase {
  Module module;
  std::vector<Literal> arguments;
  Literal expected;  // For difference(), with its default tolerances.
};

// For a _data() function: a row for each case, whose name is in the QString column "name".
void addRecordedCases();

RecordedCase loadRecordedCase(const std::string& name);

}  // namespace fusescope::testing
