#include "engine/pipeline/overrides.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "engine/hlo/read_ahead.h"
#include "engine/trace/lineage.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostSuggestions = 5;

void forEachEntryFirst(const Module& module, absl::FunctionRef<void(const Instruction&)> visit) {
  std::vector<CompId> computations = module.computationIds();
  std::ranges::stable_partition(computations, [&](CompId id) { return id == module.entry; });
  for (const CompId computation : computations) {
    for (const InstrId id : inTurn(module, computation, Reading::Names)) visit(module[id]);
  }
}

absl::string_view withoutScope(absl::string_view given) {
  return absl::StripPrefix(given.substr(given.rfind('/') + 1), "%");
}

// Looks up some names in one walk over a module.
class NameFinder {
 public:
  NameFinder(const Module& module, absl::Span<const absl::string_view> names) : module_(module) {
    for (const absl::string_view name : names) namesakes_.try_emplace(withoutScope(name));
    if (names.empty()) return;
    forEachEntryFirst(module, [&](const Instruction& each) {
      if (const auto found = namesakes_.find(each.name); found != namesakes_.end()) found->second.push_back(each.id);
    });
  }

  absl::StatusOr<std::vector<InstrId>> all(absl::string_view given) const {
    std::vector<InstrId> found = namesakes_.at(withoutScope(given));
    if (const std::size_t slash = given.rfind('/'); slash != absl::string_view::npos) {
      const absl::string_view scope = absl::StripPrefix(given.substr(0, slash), "%");
      std::erase_if(found, [&](InstrId id) { return module_[module_[id].parent].name != scope; });
    }
    if (found.empty()) return refuse(given);
    return found;
  }

  absl::StatusOr<std::pair<InstrId, InstrId>> pair(absl::string_view first, absl::string_view second) const {
    ASSIGN_OR_RETURN(const std::vector<InstrId> firsts, all(first));
    ASSIGN_OR_RETURN(const std::vector<InstrId> seconds, all(second));
    std::pair both(firsts.front(), seconds.front());
    for (const InstrId id : firsts) {
      const auto beside =
          std::ranges::find(seconds, module_[id].parent, [&](InstrId other) { return module_[other].parent; });
      if (beside == seconds.end()) continue;
      both = {id, *beside};
      break;
    }
    if (both.first == both.second) return badInput("name two different instructions, not '", first, "' twice");
    return both;
  }

 private:
  absl::Status refuse(absl::string_view given) const {
    const absl::string_view name = withoutScope(given);
    const absl::string_view stem = name.substr(0, name.find('.'));
    std::vector<std::string> similar;
    forEachEntryFirst(module_, [&](const Instruction& each) {
      if (similar.size() < kMostSuggestions && !stem.empty() && absl::StrContains(each.name, stem))
        similar.push_back(userName(module_, each.id));
    });
    return badInput("the module has no instruction named '", given, "'", similar.empty() ? "" : "; it has ",
                    absl::StrJoin(similar, ", "));
  }

  const Module& module_;
  absl::flat_hash_map<absl::string_view, std::vector<InstrId>> namesakes_;
};

}  // namespace

absl::StatusOr<InstrId> findNamed(const Module& module, absl::string_view name) {
  ASSIGN_OR_RETURN(const std::vector<InstrId> found, NameFinder(module, {name}).all(name));
  return found.front();
}

absl::StatusOr<std::pair<InstrId, InstrId>> findPair(const Module& module, absl::string_view first,
                                                     absl::string_view second) {
  return NameFinder(module, {first, second}).pair(first, second);
}

absl::StatusOr<std::vector<std::pair<InstrId, InstrId>>> findPairs(const Module& module,
                                                                   absl::Span<const Override> overrides) {
  std::vector<absl::string_view> names;
  for (const Override& given : overrides) names.insert(names.end(), {given.producer, given.consumer});
  const NameFinder finder(module, names);
  std::vector<std::pair<InstrId, InstrId>> pairs;
  for (const Override& given : overrides) {
    ASSIGN_OR_RETURN(const auto pair, finder.pair(given.producer, given.consumer));
    pairs.push_back(pair);
  }
  return pairs;
}

std::string userName(const Module& module, InstrId id) {
  const Instruction& instruction = module[id];
  if (instruction.parent == module.entry) return instruction.name;
  int namesakes = 0;
  forEachEntryFirst(module, [&](const Instruction& each) { namesakes += each.name == instruction.name ? 1 : 0; });
  return namesakes == 1 ? instruction.name : absl::StrCat(module[instruction.parent].name, "/", instruction.name);
}

absl::StatusOr<std::vector<EdgeOverride>> resolveOverrides(const Trace& trace, const Options& options) {
  ASSIGN_OR_RETURN(const auto pairs, findPairs(trace.input(), options.overrides));
  const Lineage lineage(trace);
  std::vector<EdgeOverride> edges;
  edges.reserve(pairs.size());
  for (const auto& [producer, consumer] : pairs) {
    edges.push_back({{lineage.track(producer, 0).back(), lineage.track(consumer, 0).back()},
                     options.overrides[edges.size()].force});
  }
  return edges;
}

bool forcesAny(const Options& options) { return std::ranges::any_of(options.overrides, &Override::force); }

std::vector<Stage> withForcedFusion(std::vector<Stage> stages, const Options& options) {
  constexpr const char* kPass = "forced-fusion";
  if (!forcesAny(options)) return stages;
  for (Stage& stage : stages) {
    const auto first = [&](PassTrait trait) {
      return std::ranges::find_if(stage.passes, [&](const std::string& pass) { return passIs(pass, trait); });
    };
    if (first(kForces) != stage.passes.end()) return stages;
    if (first(kJoinsOutputs) == stage.passes.end()) continue;
    stage.passes.insert(first(kJoinsOutputs), kPass);
    return stages;
  }
  stages.push_back(options.passes ? Stage{{kPass}} : Stage{{kPass, "cse", "dce"}});
  return stages;
}

}  // namespace fusescope
