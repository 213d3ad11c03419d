#pragma once

#include "engine/hlo/text/cursor.h"

namespace fusescope::text {

// Whether a shape starts at the cursor, and not a name or an opcode.
bool atShape(const Cursor& in);

// Braces after the dimensions are a layout, unless they hold a computation or the values of a literal.
enum class AfterShape : std::uint8_t { Other, Values };
Shape readShape(Cursor& in, AfterShape after = AfterShape::Other);

// Refuses a shape that is past the limits on size, rank or nesting, at `offset`.
void checkShapeLimits(Cursor& in, std::size_t offset, const Shape& shape);

}  // namespace fusescope::text
