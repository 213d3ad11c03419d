#pragma once

#include <string>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

struct PrintOptions {
  bool metadata = true;  // And the frame tables.
  // Constants of more elements print as {...}, which loses their values. Negative means no limit.
  std::int64_t literalElementLimit = -1;
};

// Text that XLA parses, and that parses here to a module that prints the same.
std::string printModule(const Module& module, const PrintOptions& options = {});

struct Listing {
  std::string text;
  std::vector<InstrId> lines;  // The instruction on each line, or None.
};
Listing listModule(const Module& module, const PrintOptions& options = {});

// The computation alone, without those that it calls.
std::string printComputation(const Module& module, CompId computation, const PrintOptions& options = {});
// One line, without indentation or ROOT.
std::string printInstruction(const Module& module, InstrId id, const PrintOptions& options = {});
// Each attribute but metadata as it prints, unknown ones too.
std::vector<RawAttribute> printAttributes(const Module& module, const Instruction& instruction);

}  // namespace fusescope
