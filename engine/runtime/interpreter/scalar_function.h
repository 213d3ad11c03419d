#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/runtime/interpreter/scalar.h"

namespace fusescope::interpreter {

// Runs any computation on literals. On failure it gives zeros, and whoever made it knows the cause.
using RunComputation = std::function<Literal(CompId, absl::Span<const Literal>)>;

// A reducer, comparator or mapped computation, to be called once per element. One that is made of elementwise
// instructions on scalars, as nearly all are, runs on a row of registers and allocates nothing.
class ScalarFunction {
 public:
  ScalarFunction(const Module& module, CompId computation, const RunComputation& general);

  Element& argument(std::size_t number) { return registers_[number]; }
  void call();
  // Of the last call, until the next.
  Element result(std::size_t index) const { return results_[index]; }
  // For two parameters and one result.
  Element operator()(Element a, Element b);

 private:
  struct Step {
    ScalarOp op;
    std::array<std::size_t, 3> operands;
    std::size_t result;
  };

  bool compile();
  void callInGeneral();

  const Module& module_;
  const Computation& computation_;
  const RunComputation& general_;
  std::vector<Element> registers_;  // The arguments come first.
  std::vector<Step> steps_;
  std::vector<std::size_t> resultRegisters_;
  std::vector<Element> results_;
  bool isCompiled_;
};

}  // namespace fusescope::interpreter
