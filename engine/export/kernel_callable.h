#pragma once

#include <string>

#include "engine/options/options.h"
#include "engine/trace/trace.h"

// What fusescope.jit gets of a module: a line of JSON, and then a CallableProgram if every kernel has code.
namespace fusescope {

// With a copy after each result that is not in row-major order. JAX gives a transpose the layout that makes it free.
Module withRowMajorResults(const Module& module);

// For a step with our buffers. The JSON has `kernels`, `scratch_bytes`, `thread_scratch_bytes` and `aliases`, which
// pairs arguments with the results that take their place. Unimplemented if the program would need the interpreter.
// It runs the code, so it belongs in a worker.
absl::StatusOr<std::string> compileCallable(const Step& planned, const Options& options);

// In place of that, the JSON has the `refusal`, and `refused[]`: the `op_name` and `reason` of each instruction of
// the entry that has no code, or calls one that has none.
absl::StatusOr<std::string> explainRefusal(const Module& module, const Options& options, const absl::Status& refusal);

}  // namespace fusescope
