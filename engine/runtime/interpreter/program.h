#pragma once

#include <unordered_map>
#include <vector>

#include "engine/runtime/interpreter/operations.h"

namespace fusescope::interpreter {

struct Step {
  const Instruction* instruction = nullptr;
  Operation operation = nullptr;  // Null for one that only passes values along or calls a computation.
  // Values are numbered by the step that makes them.
  absl::InlinedVector<std::size_t, 4> operands;
  absl::InlinedVector<std::size_t, 4> dying;  // No later step uses these.
};

// A computation whose instructions have all been found runnable.
struct Program {
  std::vector<Step> steps;
  std::size_t root = 0;
  double peakBytes = 0;  // An upper estimate, with the parameters and what callees need.
};

// Prepares each computation of a module once, when it is first needed.
class Programs {
 public:
  explicit Programs(const Module& module) : module_(module) {}

  // These prepare all that is called too. An error names the instruction that cannot run.
  absl::Status prepare(CompId computation);
  absl::StatusOr<Step> prepare(const Instruction& instruction);

  const Program& operator[](CompId prepared) const { return programs_.at(prepared); }
  // What a prepared step allocates while it runs, its result included.
  double workingBytes(const Step& step) const;

 private:
  const Module& module_;
  std::unordered_map<CompId, Program> programs_;
};

}  // namespace fusescope::interpreter
