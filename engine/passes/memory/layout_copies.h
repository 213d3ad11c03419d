#pragma once

#include "engine/hlo/editor.h"
#include "engine/trace/copy_log.h"

namespace fusescope {

// Inserts a copy wherever two positions that must share a slice have different layouts.
void insertLayoutCopies(Editor& edit, CopyLog& log);

}  // namespace fusescope
