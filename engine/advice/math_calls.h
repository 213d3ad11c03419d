#pragma once

#include "engine/kernel/device/device.h"
#include "engine/kernel/kernel_body.h"

namespace fusescope::advice {

// XLA:CPU calls the C library for each element of a sine, a power and the like, where the time model has Fusescope's
// vector code. This is the time of those calls in one execution of a kernel, and 0 on a GPU.
double secondsInMathCalls(const Module& module, const KernelBody& body, const Device& device);

}  // namespace fusescope::advice
