#pragma once

#include <optional>

#include "engine/hlo/literal.h"
#include "engine/hlo/text/cursor.h"

namespace fusescope::text {

// The values of a literal of this shape, or nothing if they were elided as {...}.
std::optional<Literal> readLiteral(Cursor& in, const Shape& shape);

double readReal(Cursor& in);

}  // namespace fusescope::text
