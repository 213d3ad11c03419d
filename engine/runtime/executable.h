#pragma once

#include <cstdint>

#include "engine/hlo/literal.h"
#include "engine/hlo/status.h"

namespace fusescope {

// A module made ready to run on one back end, with its buffers allocated.
class Executable {
 public:
  virtual ~Executable() = default;

  // One literal per entry parameter.
  virtual absl::Status setArguments(absl::Span<const Literal> arguments) = 0;
  // Puts back the arguments that the last run overwrote. Not part of the time of a run.
  virtual void restoreArguments() {}
  virtual absl::Status run() = 0;
  // Of the last run.
  virtual Literal result() const = 0;
  // The instructions that have no generated code.
  virtual std::int64_t interpretedOps() const = 0;
};

}  // namespace fusescope
