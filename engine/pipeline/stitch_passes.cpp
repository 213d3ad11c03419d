#include "engine/fusion/heuristics/stitch.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/regroup/regroup.h"
#include "engine/passes/simplify/simplify.h"
#include "engine/pipeline/fusion_passes.h"
#include "engine/pipeline/fusion_settings.h"
#include "engine/pipeline/pass_families.h"

namespace fusescope {
namespace {

absl::Status runStitchFusion(PassContext& context) {
  const Device& device = context.device;
  const StitchLimits limits{budgetsOf(context.settings, device), context.settings.stitchSizeLimit};
  context.step.details.push_back({"Times estimated for", device.title});
  return runFusionPass(context, [&](Planner& planner) { stitchFusion(planner, device, limits); });
}

std::vector<Stage> stitchStages(const Options& options) {
  const Stage fusing{{"reshape-to-bitcast", "stitch-fusion", "cse", "dce", "alternate-buffers", "dce"}};
  const Stage unrolling{{"expand-updates", "unroll-loops", "inline-calls", "simplify-tuples"}};
  const Stage tidying{{"simplify-algebra", "fold-constants", "simplify-algebra", "cse", "dce"}};
  if (options.targetsGpu())
    return {{{"expand-random-bits", "split-complex", "expand-short-dots"}}, unrolling, tidying, fusing};
  return {{{"expand-linear-algebra", "expand-random-bits", "split-complex", "shorten-sorts", "split-dilations",
            "regroup-sums", "spread-scatters"}},
          unrolling,
          tidying,
          {{"hoist-invariants", "simplify-tuples", "dce", "choose-layouts", "dce"}},
          fusing};
}

}  // namespace

void addStitchPasses(Catalogue& catalogue) {
  catalogue.passes.insert(
      catalogue.passes.end(),
      {{"expand-linear-algebra",
        "Writes factors, solves, eigenvalues and singular values, also those that call LAPACK, as dots and loops.",
        [](PassContext& context) { return expandLinearAlgebra(context.edit); }},
       {"split-complex",
        "Computes with real and imaginary parts as two arrays, and cuts Fourier transforms into short ones.",
        [](PassContext& context) { return splitComplex(context.edit, !context.device.isGpu()); }},
       {"shorten-sorts", "Turns a sort of which only a few elements at one end are read into a topk.",
        [](PassContext& context) { return shortenSorts(context.edit); }},
       {"split-dilations", "Turns a transposed convolution into several small ones that multiply no zeros.",
        [](PassContext& context) { return splitDilations(context.edit); }},
       {"expand-short-dots", "Writes a dot of up to four terms as products and a sum, which a GPU can fuse.",
        [](PassContext& context) { return expandShortDots(context.edit); }},
       {"expand-updates",
        "Turns a scatter or an update that needs a whole pass anyway into a select, which can be fused.",
        [](PassContext& context) { return expandUpdates(context.edit); }},
       {"regroup-sums",
        "Rewrites thin dots, very long dots and interleaved reductions into forms that suit the CPU's tiles.",
        [](PassContext& context) { return regroupSums(context.edit); }},
       {"spread-scatters", "Has a scatter that adds many updates into a small array fill several copies of it at once.",
        [](PassContext& context) { return spreadScatters(context.edit); }},
       {"choose-layouts", "Makes a long dimension the innermost of each temporary whose last dimensions are short.",
        [](PassContext& context) { return chooseLayouts(context.edit); }},
       {"expand-random-bits", "Writes rng-bit-generator as arithmetic, which can be fused.",
        [](PassContext& context) { return expandRandomBits(context.edit); }},
       {"hoist-invariants", "Computes before a loop what is costly and never changes, and packs its weights there.",
        [](PassContext& context) { return hoistInvariants(context.edit); }},
       {"alternate-buffers", "Has a counted loop that would copy its state take two steps a trip, there and back.",
        [](PassContext& context) { return alternateBuffers(context.edit); }},
       {"unroll-loops",
        "Has a counted loop of elementwise or stencil work on large arrays take several steps in each trip, so that "
        "they can be fused.",
        [](PassContext& context) { return unrollLoops(context.edit); }},
       {"stitch-fusion",
        "Joins kernels that can be walked tile by tile together, while that is estimated to save time.",
        runStitchFusion, kFuses}});
  catalogue.heuristics.push_back(
      {"stitch", "Fusescope's own: fuses through reductions, across siblings and into the tiles of dots.",
       stitchStages});
}

}  // namespace fusescope
