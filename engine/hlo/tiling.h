#pragma once

#include <cstdint>

#include "engine/hlo/shape.h"

// What the part of a layout after its colon does to storage.
namespace fusescope {

// What the shape takes on the device, with the padding that tiles T(8,128) and tail padding L(n) add. Without
// those, it is byteSize().
std::int64_t paddedByteSize(const Shape& shape);

// The same where it may not fit in an integer, for checking limits.
double paddedByteBound(const Shape& shape);

// The n of S(n); 0 is the device's main memory.
int memorySpaceOf(const Shape& shape);

}  // namespace fusescope
