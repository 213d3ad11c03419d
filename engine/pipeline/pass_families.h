#pragma once

#include "engine/pipeline/catalogue.h"

namespace fusescope {

void addSimplifyPasses(Catalogue& catalogue);
// What runs before fusion.
std::vector<Stage> simplifyStages();

void addFusionPasses(Catalogue& catalogue);
std::string defaultHeuristic(const Options& options);

void addStitchPasses(Catalogue& catalogue);

void addBackendPasses(Catalogue& catalogue);
// What takes a module to a schedule and a buffer plan. A module that has a schedule keeps it.
std::vector<Stage> backendStages(const Options& options, const Module& module);

}  // namespace fusescope
