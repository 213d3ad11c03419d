#pragma once

#include "engine/hlo/module.h"
#include "engine/trace/buffer_plan.h"

namespace fusescope {

// Checks that:
// 1. values that are live together do not overlap;
// 2. positions that must share have one slice and one layout;
// 3. each slice is aligned and inside its allocation;
// 4. nothing writes to a constant or an undonated parameter;
// 5. each output has storage of its own.
// It uses neither the alias analysis nor liveness: it acts the schedule out, noting what each write destroys.
absl::Status checkBufferPlan(const Module& module, const BufferPlan& plan, std::int64_t alignment);

}  // namespace fusescope
