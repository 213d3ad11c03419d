#include "engine/passes/simplify/simplify.h"
#include "engine/pipeline/pass_families.h"

namespace fusescope {

void addSimplifyPasses(Catalogue& catalogue) {
  const auto add = [&](const char* name, const char* summary, absl::Status (*pass)(Editor&)) {
    catalogue.passes.push_back({name, summary, [pass](PassContext& context) { return pass(context.edit); }});
  };
  add("drop-schedule", "Frees the order of a scheduled module, so that it can be optimised again.", dropSchedule);
  add("inline-calls", "Replaces each call by the instructions that it calls.", inlineCalls);
  add("simplify-tuples", "Reads values straight from where a tuple got them.", simplifyTuples);
  add("cse", "Merges instructions that compute the same value.", eliminateCommonSubexpressions);
  add("dce", "Removes instructions and computations that nothing uses.", removeDeadCode);
  add("reshape-to-bitcast", "Turns reshapes and transposes that move no data into bitcasts.", reshapesToBitcasts);
}

std::vector<Stage> simplifyStages() { return {{{"inline-calls", "simplify-tuples", "cse", "dce"}}}; }

}  // namespace fusescope
