#pragma once

#include <string>
#include <vector>

#include "engine/codegen/cpu/vector_unit.h"
#include "engine/codegen/ir/kernel_ir.h"

namespace llvm {
class Module;
}

namespace fusescope::cpu {

// A loop whose kernels are so small that calling them would take most of its time.
struct WholeLoop {
  // A small array that nothing else in the loop overlaps, so that it can stay in registers from trip to trip.
  struct Variable {
    std::vector<int> places;  // Among the `arrays`.
    std::int64_t bytes = 0;
    auto operator<=>(const Variable&) const = default;
  };

  std::string name;
  std::vector<const ir::Kernel*> condition, body;
  std::vector<Variable> variables;
};

// Whether a trip is that short, and each stage one task.
bool suitsWholeLoop(const WholeLoop& loop);

// Adds a StageFunction of that name, which stands in for the body: it takes one trip, and then more while the condition
// holds, up to some hundred, so that its caller stays in charge. Its `arrays` are the loop's pred, then those of the
// body's kernels, then those of the condition's.
void lowerWholeLoop(const WholeLoop& loop, const VectorUnit& unit, llvm::Module& module);

}  // namespace fusescope::cpu
