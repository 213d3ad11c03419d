#include "engine/trace/trace.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace fusescope {
namespace {

using Link = Provenance::Link;

std::vector<InstrId> stepForward(const std::vector<InstrId>& ids, const Step& step) {
  std::vector<InstrId> next;
  absl::flat_hash_set<InstrId> seen;
  for (const InstrId id : ids) {
    if (step.module.contains(id) && seen.insert(id).second) next.push_back(id);
    for (const Link& link : std::ranges::equal_range(step.provenance.links, id, {}, &Link::from)) {
      if (seen.insert(link.to).second) next.push_back(link.to);
    }
  }
  return next;
}

std::vector<InstrId> stepBack(const std::vector<InstrId>& ids, const Step& step, const Module& before) {
  if (ids.empty()) return {};
  std::vector<InstrId> earlier;
  std::ranges::copy_if(ids, std::back_inserter(earlier), [&](InstrId id) { return before.contains(id); });
  const absl::flat_hash_set<InstrId> wanted(ids.begin(), ids.end());
  absl::flat_hash_set<InstrId> seen(earlier.begin(), earlier.end());
  const auto [lowest, highest] = std::ranges::minmax(ids);
  for (const Link& link : step.provenance.links) {
    if (link.to < lowest || link.to > highest) continue;
    if (wanted.contains(link.to) && seen.insert(link.from).second) earlier.push_back(link.from);
  }
  return earlier;
}

}  // namespace

int Trace::find(absl::string_view pass) const {
  const auto found = std::ranges::find_if(steps, [&](const auto& step) { return step->pass == pass; });
  return found == steps.end() ? -1 : static_cast<int>(found - steps.begin());
}

const FusionOwners& Trace::owners(int step) const {
  return *steps[step]->owners.get([&] { return FusionOwners(steps[step]->module); });
}

std::shared_ptr<const Destinations> Trace::destinations(int step) const {
  return steps[step]->destinations.get([&] { return fusionDestinations(*this, step); });
}

std::vector<InstrId> Trace::follow(InstrId id, int from, int to) const {
  if (!(*this)[from].module.contains(id)) return {};
  std::vector<InstrId> ids = {id};
  for (int step = from + 1; step <= to; ++step) ids = stepForward(ids, (*this)[step]);
  for (int step = from; step > to; --step) ids = stepBack(ids, (*this)[step], (*this)[step - 1].module);
  return ids;
}

}  // namespace fusescope
