#pragma once

#include <string>

#include "engine/codegen/gpu/gpu_kernel.h"

namespace llvm {
class Instruction;
class Module;
class Value;
}  // namespace llvm

namespace fusescope::gpu {

inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;

// The name in PTX of a launch of the kernel with that name.
std::string entryName(const std::string& kernel, std::size_t launch);

// Adds an NVVM kernel for each launch. Its parameters are the launch's arguments, and its math is calls to libdevice.
void lower(const Kernel& kernel, llvm::Module& module);

// Of what lower() wrote. It survives optimisation, as a line number.
InstrId sourceOf(const llvm::Instruction& instruction);
InstrId sourceOfLine(unsigned line);
// Of a parameter or a shared array.
ir::BufferId bufferOf(const llvm::Value& base);

}  // namespace fusescope::gpu
