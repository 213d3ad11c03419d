#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/hlo/editor.h"
#include "engine/pipeline/options.h"
#include "engine/trace/trace.h"

namespace fusescope {

struct PassContext {
  Editor& edit;
  const Options& options;
  const Trace& trace;  // The steps so far.
  Step& step;          // For the pass's log and details; the pipeline fills in the rest.
};

struct PassInfo {
  std::string name;
  std::string summary;  // One sentence, for tooltips and help.
  std::function<absl::Status(PassContext&)> run;
};

// Part of a pipeline: passes that run in order, and again while any of them changes something.
struct Stage {
  std::vector<std::string> passes;
  int maxRounds = 1;
};

struct HeuristicInfo {
  std::string name;
  std::string summary;
  std::function<std::vector<Stage>(const Options&)> stages;
};

// All that a user can name. Each family of passes adds its own entries.
struct Catalogue {
  std::vector<PassInfo> passes;
  std::vector<HeuristicInfo> heuristics;
  std::vector<SettingInfo> settings;

  const PassInfo* findPass(absl::string_view name) const;
  const HeuristicInfo* findHeuristic(absl::string_view name) const;
  const SettingInfo* findSetting(absl::string_view key) const;
};

const Catalogue& catalogue();
// For adding entries, before any pipeline runs.
Catalogue& openCatalogue();

}  // namespace fusescope
