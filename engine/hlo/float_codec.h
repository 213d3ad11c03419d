#pragma once

#include <cstdint>

#include "engine/hlo/element_type.h"

namespace fusescope {

// Exact, for every float type. The bits are in the low end of the word.
double decodeFloat(ElementType type, std::uint64_t bits);

// Rounds to nearest, ties to even. A value too large for the type becomes infinity, else NaN, else the
// largest value, whichever the type has first.
std::uint64_t encodeFloat(ElementType type, double value);

}  // namespace fusescope
