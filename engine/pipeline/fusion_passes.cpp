#include "engine/pipeline/pass_families.h"

namespace fusescope {

void addFusionPasses(Catalogue& catalogue) {
  catalogue.heuristics.push_back({"none", "Fuses nothing.", [](const Options&) { return std::vector<Stage>(); }});
}

std::string defaultHeuristic(const Options& /*options*/) { return "none"; }

}  // namespace fusescope
