#pragma once

#include <string>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

// Whether an instruction of a sequential computation does work of its own. Library calls and copies do.
bool isKernel(const Instruction& instruction);

// Every kernel that the entry reaches, callees first and then in list order; a loop's body counts once.
std::vector<InstrId> listKernels(const Module& module);

// The opcode, with a fusion's kind: "dot", "fusion:kLoop".
std::string kernelKind(const Instruction& instruction);

// Its name in PTX and in a profiler: "loop_fusion_3" for loop_fusion.3.
std::string kernelSymbol(const Instruction& instruction);

}  // namespace fusescope
