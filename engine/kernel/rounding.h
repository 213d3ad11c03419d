#pragma once

#include <cstdint>

// For a value that is not negative and a unit that is positive.
namespace fusescope {

constexpr std::int64_t ceilDiv(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit; }
constexpr std::int64_t roundUp(std::int64_t value, std::int64_t unit) { return ceilDiv(value, unit) * unit; }

}  // namespace fusescope
