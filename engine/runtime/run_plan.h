#pragma once

#include <vector>

#include "engine/hlo/module.h"
#include "engine/trace/buffer_plan.h"

namespace fusescope {

// One use of a kernel, and where its arrays are.
struct KernelCall {
  InstrId kernel = InstrId::None;
  std::vector<std::vector<BufferSlice>> operands;  // By slot, then leaf number.
  std::vector<BufferSlice> results;                // By leaf number.
};

// One step of a run. Control flow moves no data, as the buffer plan gives both sides the same slices.
struct Thunk {
  enum class Kind : std::uint8_t { Kernel, While, Conditional };

  Kind kind = Kind::Kernel;
  int call = -1;  // Into RunPlan::calls.
  // A loop's pred. A conditional's pred (true is the first branch) or s32 (out of range is the last).
  BufferSlice selector;
  std::vector<std::vector<Thunk>> bodies;  // A loop's condition and body, or the branches.
};

// What to run in which order. It knows nothing of how kernels are compiled or where memory is.
struct RunPlan {
  std::vector<KernelCall> calls;
  std::vector<Thunk> thunks;
};

// For a scheduled module and its buffers.
RunPlan planRun(const Module& module, const BufferPlan& buffers);

}  // namespace fusescope
