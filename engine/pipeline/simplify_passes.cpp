#include "engine/passes/regroup/regroup.h"
#include "engine/passes/simplify/simplify.h"
#include "engine/pipeline/pass_families.h"
#include "engine/runtime/interpreter/interpreter.h"

namespace fusescope {
namespace {

absl::Status foldWithInterpreter(Editor& edit) {
  return foldConstants(edit, [&](const Instruction& instruction, absl::Span<const Literal* const> operands) {
    absl::StatusOr<Literal> value = evaluate(edit.module(), instruction, operands);
    return value.ok() ? std::optional(*std::move(value)) : std::nullopt;
  });
}

}  // namespace

void addSimplifyPasses(Catalogue& catalogue) {
  const auto add = [&](const char* name, const char* summary, absl::Status (*pass)(Editor&)) {
    catalogue.passes.push_back({name, summary, [pass](PassContext& context) { return pass(context.edit); }});
  };
  add("drop-schedule", "Frees the order of a scheduled module, so that it can be optimised again.", dropSchedule);
  add("inline-calls", "Replaces each call by the instructions that it calls.", inlineCalls);
  add("simplify-tuples", "Reads values straight from where a tuple got them.", simplifyTuples);
  add("simplify-algebra", "Applies identities that change no result, such as x * 1 and a reshape of a reshape.",
      simplifyAlgebra);
  add("fold-constants", "Computes small instructions whose operands are all constant.", foldWithInterpreter);
  add("split-scans", "Cuts a long running sum into blocks, so that its work is no longer quadratic.", splitScans);
  add("cse", "Merges instructions that compute the same value.", eliminateCommonSubexpressions);
  add("dce", "Removes instructions and computations that nothing uses.", removeDeadCode);
  add("reshape-to-bitcast", "Turns reshapes and transposes that move no data into bitcasts.", reshapesToBitcasts);
}

std::vector<Stage> simplifyStages() {
  return {{{"inline-calls", "simplify-tuples"}},
          {{"simplify-algebra", "fold-constants"}, 2},
          {{"split-scans", "cse", "dce"}}};
}

}  // namespace fusescope
