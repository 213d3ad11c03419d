#pragma once

#include <string>
#include <vector>

#include "engine/pipeline/pipeline.h"
#include "engine/runtime/planned_executable.h"

namespace fusescope::testing {

// The pipeline's trace, with buffers. Ends the test run on an error, which a plan that fails the checker is.
Trace planOrDie(const Module& module, const Options& options);

// Only the passes that a run cannot do without, so that instructions keep their names.
Options unfused(const std::string& assigner = "heap");

// Interprets each kernel in the memory of a plan. Every allocation has its exact size, so a sanitizer sees overruns.
class ArenaInterpreter : public PlannedExecutable {
 public:
  explicit ArenaInterpreter(const Step& planned);
  void read(const BufferSlice& slice, absl::Span<std::byte> bytes) const override;
  void write(const BufferSlice& slice, absl::Span<const std::byte> bytes) override;

 private:
  bool hasCode(int /*call*/) const override { return false; }
  absl::Status launch(int /*call*/) override { return absl::InternalError("there is no code"); }

  std::vector<std::vector<std::byte>> memory_;
};

// After each kernel, overwrites every byte that the report does not show as live.
absl::StatusOr<Literal> runPoisoned(PlannedExecutable& executable, const MemoryReport& report,
                                    absl::Span<const Literal> arguments);

// What differs between the interpreter's result for the input and a poisoned run of the plan, or nothing. Only
// generated code can read what it is overwriting; without it, a run takes far less time.
std::string faultInPlan(const Trace& trace, absl::Span<const Literal> arguments, bool generateCode = true);

}  // namespace fusescope::testing
