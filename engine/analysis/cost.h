#pragma once

#include <cstdint>

#include "engine/hlo/module.h"

namespace fusescope {

// XLA's cost analysis. A loop's body counts once.
struct Cost {
  double flops = 0;
  double transcendentals = 0;
  double bytesAccessed = 0;
  bool known = true;  // False for a custom-call or an unknown opcode, and for what holds one.
};

enum class CostRevision : std::uint8_t { Year2018, Today };

Cost costOf(const Module& module, const Instruction& instruction, CostRevision revision = CostRevision::Today);

}  // namespace fusescope
