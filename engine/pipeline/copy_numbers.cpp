#include "engine/pipeline/copy_numbers.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/numbers.h>

namespace fusescope {
namespace {

// Each move copies and numbers the producer's instructions anew, so a name records only the last: into a kernel that is
// never fused further.
struct Landing {
  std::size_t time = 0;
  InstrId kernel = InstrId::None;
};

struct Turn {
  InstrId user;
  Landing landing;  // The first that its copy comes to.
  std::int64_t number = 0;
};

absl::flat_hash_map<InstrId, std::vector<Turn>> turnsByProducer(const FusionLog& log) {
  absl::flat_hash_map<InstrId, std::vector<Turn>> turns;
  absl::flat_hash_map<InstrId, Landing> firstLandings;
  for (std::size_t time = log.decisions.size(); time-- > 0;) {
    const Decision& decision = log.decisions[time];
    if (!decision.fused()) continue;
    const auto onward = firstLandings.find(decision.consumer);
    const Landing landing = onward == firstLandings.end() ? Landing{time, decision.consumer} : onward->second;
    turns[decision.producer].push_back({decision.consumer, landing});
    Landing& first = firstLandings.try_emplace(decision.producer, landing).first->second;
    if (landing.time < first.time) first = landing;
  }
  for (auto& [producer, each] : turns) std::ranges::reverse(each);
  return turns;
}

}  // namespace

CopyNumbers::CopyNumbers(const Module& fused, const Edit& opened) {
  absl::flat_hash_map<InstrId, InstrId> places;
  for (const auto [from, to] : opened.provenance.links) {
    if (opened.module[to].parent != fused[from].parent) places.emplace(from, to);
  }
  for (const auto& [copy, place] : places) {
    const auto kernel = places.find(fused[fused[copy].parent].root);
    const absl::string_view name = fused[copy].name;
    std::int64_t number = 0;
    if (kernel != places.end() && absl::SimpleAtoi(name.substr(name.rfind('.') + 1), &number)) {
      std::int64_t& least = numbers_.try_emplace({place, kernel->second}, number).first->second;
      least = std::min(least, number);
    }
  }
}

UserOrder CopyNumbers::corrections(const FusionLog& log) const {
  UserOrder corrections;
  for (auto& [producer, turns] : turnsByProducer(log)) {
    std::vector<std::size_t> byTime;
    for (std::size_t place = 0; place < turns.size(); ++place) {
      const auto found = numbers_.find({producer, turns[place].landing.kernel});
      if (found == numbers_.end()) continue;
      turns[place].number = found->second;
      byTime.push_back(place);
    }
    std::ranges::stable_sort(byTime, {}, [&](std::size_t place) { return turns[place].landing.time; });
    std::vector<std::size_t> byNumber = byTime;
    std::ranges::stable_sort(byNumber, {}, [&](std::size_t place) { return turns[place].number; });
    if (byNumber == byTime) continue;
    // The place whose copy landed first goes to the user with the lowest number, and so on.
    std::vector<InstrId>& users = corrections[producer];
    std::ranges::transform(turns, std::back_inserter(users), &Turn::user);
    for (std::size_t rank = 0; rank < byTime.size(); ++rank) users[byTime[rank]] = turns[byNumber[rank]].user;
  }
  return corrections;
}

}  // namespace fusescope
