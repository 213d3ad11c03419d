#include "engine/pipeline/catalogue.h"

#include <algorithm>

#include "engine/pipeline/pass_families.h"
#include "engine/pipeline/priority_passes.h"
#include "engine/pipeline/search.h"

namespace fusescope {
namespace {

template <class Info>
const Info* findEntry(const std::vector<Info>& list, std::string Info::* member, absl::string_view name) {
  const auto found = std::ranges::find_if(list, [&](const Info& info) { return info.*member == name; });
  return found == list.end() ? nullptr : &*found;
}

}  // namespace

const PassInfo* Catalogue::findPass(absl::string_view name) const { return findEntry(passes, &PassInfo::name, name); }

const HeuristicInfo* Catalogue::findHeuristic(absl::string_view name) const {
  return findEntry(heuristics, &HeuristicInfo::name, name);
}

const SettingInfo* Catalogue::findSetting(absl::string_view key) const {
  return findEntry(settings, &SettingInfo::key, key);
}

const Catalogue& catalogue() { return openCatalogue(); }

Catalogue& openCatalogue() {
  static Catalogue all = [] {
    Catalogue entries;
    addSimplifyPasses(entries);
    addFusionPasses(entries);
    addPriorityPasses(entries);
    addStitchPasses(entries);
    addSearch(entries);
    addBackendPasses(entries);
    return entries;
  }();
  return all;
}

}  // namespace fusescope
