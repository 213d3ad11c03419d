#pragma once

#include "engine/fusion/heuristics/classic.h"
#include "engine/fusion/heuristics/forced.h"
#include "engine/fusion/heuristics/merger.h"
#include "engine/fusion/heuristics/multi_output.h"
#include "engine/pipeline/catalogue.h"

// What the user's options mean to each of XLA's fusion passes.
namespace fusescope {

void addFusionSettings(Catalogue& catalogue);

// Whether the options ask for that heuristic, by name, by default or by listing its main pass.
bool usesHeuristic(const Options& options, const std::string& name);

// Unless `revision` is set: 2021 for a list of passes and for `classic` on a GPU, and otherwise today.
RuleRevision revisionOf(const Options& options, const Device& device);
Budgets budgetsOf(const Options& options, const Device& device);
// For a TimeModel; absent for the device's default.
std::optional<double> launchSecondsOf(const Options& options);

ClassicOptions classicOptionsOf(const Options& options, const Device& device);
MergerOptions mergerOptionsOf(const Options& options, const Device& device);
HardLimits hardLimitsOf(const Options& options, const Device& device);
// Without a time model.
MultiOutputOptions multiOutputOptionsOf(const Options& options, const Device& device);

}  // namespace fusescope
