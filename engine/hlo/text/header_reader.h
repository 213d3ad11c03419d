#pragma once

#include "engine/hlo/module.h"
#include "engine/hlo/text/cursor.h"

namespace fusescope::text {

// The HloModule line and the frame tables, either of which may be missing.
ModuleHeader readHeader(Cursor& in);

}  // namespace fusescope::text
