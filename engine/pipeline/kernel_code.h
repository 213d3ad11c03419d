#pragma once

#include <string>

#include "engine/pipeline/options.h"
#include "engine/trace/trace.h"

namespace fusescope {

// One kernel as people read it.
struct KernelCode {
  std::string hlo;  // The instruction and what it calls.
  // Both are empty if no code is generated for it; `note` then says what runs in its place.
  std::string llvmIr, assembly;
  std::string note;
};

// For one of listKernels(step.module), of any step. Safe on any thread; runs nothing.
absl::StatusOr<KernelCode> generateKernelCode(const Step& step, InstrId kernel, const Options& options);

}  // namespace fusescope
