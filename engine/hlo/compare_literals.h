#pragma once

#include <string>

#include <absl/functional/function_ref.h>

#include "engine/hlo/literal.h"

namespace fusescope {

// Floats may differ by `absolute`, or by `relative` times the larger of the expected value and the upper quartile of
// the expected array's magnitudes, so that a few huge elements cannot hide errors in the rest.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// Room for another order of adding, and for other correct versions of functions such as exp.
Tolerance usualTolerance(ElementType type);

// The first thing that is wrong with `actual`, or nothing. Integers must be equal, and NaNs and infinities in the
// same places. Layouts, NaN payloads and the sign of zero do not count.
std::string difference(const Literal& expected, const Literal& actual,
                       absl::FunctionRef<Tolerance(ElementType)> tolerances = usualTolerance);

}  // namespace fusescope
