#include "engine/pipeline/pass_families.h"

namespace fusescope {

void addBackendPasses(Catalogue& /*catalogue*/) {}

std::vector<Stage> backendStages(const Options& /*options*/, const Module& /*module*/) { return {}; }

}  // namespace fusescope
