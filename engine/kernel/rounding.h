#pragma once

#include <cstdint>

namespace fusescope {

constexpr std::int64_t ceilDiv(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace fusescope
