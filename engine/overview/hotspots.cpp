#include "engine/overview/hotspots.h"

#include <algorithm>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "engine/advice/advice.h"
#include "engine/analysis/trip_count.h"
#include "engine/base/cancellation.h"
#include "engine/base/units.h"
#include "engine/diagram/node_text.h"
#include "engine/explain/buffer_causes.h"
#include "engine/hlo/graph.h"
#include "engine/kernel/kernel_list.h"
#include "engine/overview/scopes.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostKernelsListed = 4;
constexpr std::size_t kMostOthersListed = 3;
constexpr std::size_t kMostMissesWeighed = 100;
constexpr double kLeastShareListed = 0.001;

struct Alike {
  std::size_t first = 0;
  int count = 0;
  double amount = 0;
};

// The first `most` sets of things that have one key, in the order of their first members.
template <class Thing, class Key, class Amount>
std::vector<Alike> firstAlike(const std::vector<Thing>& things, std::size_t most, const Key& keyOf,
                              const Amount& amountOf) {
  std::vector<Alike> sets;
  std::vector<decltype(keyOf(things.front()))> keys;
  for (std::size_t index = 0; index < things.size() && amountOf(things[index]) > 0; ++index) {
    auto key = keyOf(things[index]);
    const std::size_t set = std::ranges::find(keys, key) - keys.begin();
    if (set == most) continue;
    if (set == sets.size()) {
      keys.push_back(std::move(key));
      sets.push_back({index});
    }
    ++sets[set].count;
    sets[set].amount += amountOf(things[index]);
  }
  return sets;
}

std::string describeAlike(const Alike& alike, const std::string& sum) {
  return alike.count == 1 ? "" : absl::StrCat(" With ", formatCount(alike.count - 1), " like it: ", sum, ".");
}

// Such as " in layer3/mlp, backward".
std::string describePlace(const Charge& charge) {
  constexpr std::size_t kMostScopes = 3;
  OpName name = readOpName(charge.opName);
  std::erase(name.scopes, OpName::kLoop);
  const auto last = absl::MakeConstSpan(name.scopes).last(std::min(name.scopes.size(), kMostScopes));
  constexpr std::array<const char*, 3> kPasses{"", ", forward", ", backward"};
  return absl::StrCat(last.empty() ? "" : " in ", absl::StrJoin(last, "/"), kPasses[static_cast<int>(name.pass)]);
}

bool isView(const Instruction& instruction) {
  return instruction.opcode == Opcode::Bitcast || instruction.opcode == Opcode::GetTupleElement;
}

void findNeighbour(const Module& module, const Users& users, Hotspot& kernel) {
  std::int64_t most = 0;
  const auto consider = [&](InstrId other, InstrId value, bool isFirst) {
    if (!isKernel(module[other]) || module[value].shape.byteSize() <= most) return;
    most = module[value].shape.byteSize();
    kernel.neighbour = other;
    kernel.neighbourIsFirst = isFirst;
  };
  for (std::vector<InstrId> values{kernel.id}; !values.empty();) {
    const InstrId value = values.back();
    values.pop_back();
    for (const InstrId user : users[value])
      isView(module[user]) ? values.push_back(user) : consider(user, value, false);
  }
  for (const InstrId operand : module[kernel.id].operands) {
    InstrId producer = operand;
    while (isView(module[producer])) producer = module[producer].operands.front();
    consider(producer, operand, true);
  }
}

std::string describeKernel(const Costs& costs, const Charge& charge) {
  const Module& module = costs.module();
  if (costs.profile && hasTrait(module[charge.id].opcode, kControlFlow))
    return absl::StrCat("The time of this ", module[charge.id].opcode == Opcode::While ? "loop" : "call or branch",
                        " that is in no kernel which the profiler timed.");
  std::string text = describeWork(module, mainWorkOf(module, charge.id));
  if (const int others = operationCount(module, module[charge.id]) - 1; others > 0)
    absl::StrAppend(&text, " and ", formatCount(others, "more op"));
  absl::StrAppend(&text, describePlace(charge));
  if (charge.runs >= 1.5) absl::StrAppend(&text, ", ", formatValue({charge.runs}), " times a run");
  text += '.';
  if (const auto slower = costs.farSlower.find(charge.id); slower != costs.farSlower.end() && charge.estimate) {
    absl::StrAppendFormat(&text, " Far slower: %.0f times its estimate of %s.", slower->second,
                          formatValue(*charge.estimate));
  } else if (charge.estimate) {
    absl::StrAppend(&text, " Its estimate is ", formatValue(*charge.estimate), ".");
  }
  return text;
}

HotspotList costliestCopies(const Costs& costs, const std::vector<PlannedCopy>& copies) {
  const Module& module = costs.module();
  const bool areGiven = std::ranges::all_of(copies, [](const PlannedCopy& copy) { return copy.pass == "input"; });
  HotspotList list{"Largest copies",
                   "bytes over all trips, " + (areGiven ? "as the module came" : costs.basis(Metric::Memory))};
  const auto keyOf = [](const PlannedCopy& copy) { return std::tuple(copy.cause.kind, copy.cause.source, copy.bytes); };
  const auto bytesOf = [](const PlannedCopy& copy) { return copy.totalBytes.value; };
  // A loop's counter is copied too.
  const double least = kLeastShareListed * costs.total(Metric::Bytes).bytes;
  for (const Alike& alike : firstAlike(copies, kMostOthersListed, keyOf, bytesOf)) {
    if (alike.amount < least) continue;
    const PlannedCopy& copy = copies[alike.first];
    std::string text = copy.cause.text;
    if (copy.repetition.loop != InstrId::None) absl::StrAppend(&text, " ", describeAmount(module, copy));
    if (const ProfileTimes::Time* time = costs.profile ? costs.profile->find(copy.place.kernel) : nullptr) {
      absl::StrAppend(&text, " The profile has ", formatSeconds(costs.profile->perRun(time->selfSeconds)),
                      " a run for its kernel.");
    }
    list.hotspots.push_back({formatValue(copy.totalBytes), std::nullopt, nameOfCopy(module, copy),
                             text + describeAlike(alike, formatBytes(alike.amount)), copy.cause.source, costs.step,
                             copy.place.kernel});
  }
  return list;
}

HotspotList costliestMisses(const Costs& costs, const Explainer& explainer) {
  struct Weighed {
    TimedMiss missed;
    double bytes = 0, amount = 0;
  };
  std::vector<Weighed> misses;
  absl::flat_hash_map<CompId, double> entries;
  for (TimedMiss& missed : rankMisses(explainer, costs.profile.get(), kMostMissesWeighed)) {
    const Module& module = costs.trace[missed.step].module;
    if (entries.empty()) entries = entriesPerRun(module);
    const InstrId kernel = costs.trace.owners(missed.step).outermost(module, missed.consumer);
    const double bytes = static_cast<double>(missed.bytes) * entries[module[kernel].parent];
    const double amount = costs.profile ? missed.seconds.value_or(0) : bytes;
    misses.push_back({std::move(missed), bytes, amount});
  }
  std::ranges::stable_sort(misses, std::greater(), &Weighed::amount);
  HotspotList list{"Costliest missed fusions",
                   costs.profile ? "the profile's time for both kernels" : "estimated bytes over all trips"};
  const auto keyOf = [](const Weighed& each) {
    const TimedMiss& missed = each.missed;
    // One slow kernel misses several fusions, and its line need be named only once.
    return missed.source.empty() ? absl::StrCat(missed.reasonTitle(), missed.bytes) : missed.source;
  };
  for (const Alike& alike :
       firstAlike(misses, kMostOthersListed, keyOf, [](const Weighed& each) { return each.amount; })) {
    const auto& [missed, bytes, amount] = misses[alike.first];
    const Module& module = costs.trace[missed.step].module;
    const char* const whose = missed.basis == Basis::Reading    ? " This is our reading of XLA's rules."
                              : missed.basis == Basis::Replayed ? " This is from our replay of XLA's pass."
                                                                : "";
    list.hotspots.push_back(
        {costs.profile ? formatSeconds(amount) : formatBytes(bytes), std::nullopt,
         absl::StrCat(module[missed.producer].name, missed.siblings ? " + " : " → ", module[missed.consumer].name),
         absl::StrCat(missed.finding.text, whose,
                      costs.profile ? " One kernel would move an estimated " + formatBytes(bytes) + " less." : ""),
         missed.source, missed.step, missed.producer, missed.consumer});
  }
  return list;
}

HotspotList largestBuffers(const Costs& costs, const Explainer& explainer, const std::vector<PlannedCopy>& copies) {
  const Module& module = costs.module();
  HotspotList list{"Largest buffers at the peak", costs.basis(Metric::Memory)};
  const double peak = costs.total(Metric::Memory).bytes;
  const auto keyOf = [&](const Charge& buffer) {
    return std::tuple(buffer.amounts.bytes, module[buffer.id].opcode, buffer.stack, withoutNumbers(buffer.opName));
  };
  const auto bytesOf = [](const Charge& buffer) { return buffer.amounts.bytes; };
  for (const Alike& alike : firstAlike(costs.buffers, kMostOthersListed, keyOf, bytesOf)) {
    if (alike.amount < kLeastShareListed * peak) continue;
    const Charge& buffer = costs.buffers[alike.first];
    const MemoryReport::Block& block = costs.trace[costs.step].memory->blocks[buffer.block];
    const BufferCause cause = explainBuffer(costs.trace, explainer, copies, block);
    // Where the cause goes on to explain a missed fusion, its title says enough.
    const std::string why =
        cause.reader == InstrId::None
            ? absl::StrCat(". ", cause.text)
            : absl::StrCat(describePlace(buffer), ", kept for ", module[cause.reader].name, " (", cause.title, ").");
    list.hotspots.push_back({formatBytes(buffer.amounts.bytes), buffer.amounts.bytes / peak, module[buffer.id].name,
                             absl::StrCat(shapeLabel(*leavesOf(module[buffer.id].shape)[block.leaf].shape), why,
                                          describeAlike(alike, formatShare(alike.amount / peak))),
                             costs.lineOf(buffer), costs.step, buffer.id});
  }
  return list;
}

}  // namespace

HotspotList topAdvice(const Result& result, const std::vector<advice::Finding>& findings) {
  constexpr std::size_t kMostFindingsListed = 2;
  const bool isOurs = advice::isAboutOurPlan(result);
  HotspotList list{"Worth changing",
                   isOurs ? "in Fusescope's plan, which may not be XLA's" : "the most at stake first"};
  for (const advice::Finding& finding : absl::MakeConstSpan(findings).subspan(0, kMostFindingsListed)) {
    const std::string stake = advice::describeStake(finding);
    list.hotspots.push_back(
        {stake.empty() ? "" : formatShare(finding.share), std::nullopt, absl::StrReplaceAll(finding.kind, {{"-", " "}}),
         absl::StrCat(finding.text, stake.empty() ? "" : " At stake: " + stake + "."), finding.source,
         result.trace.size() - 1, finding.kernels.empty() ? InstrId::None : finding.kernels.front()});
  }
  return list;
}

HotspotList costliestKernels(const Costs& costs) {
  const Module& module = costs.module();
  HotspotList list{"Slowest kernels", costs.basis(Metric::Time)};
  std::vector<const Charge*> ranked;
  ranked.reserve(costs.kernels.size());
  for (const Charge& charge : costs.kernels) ranked.push_back(&charge);
  const auto secondsOf = [](const Charge* charge) { return charge->amounts.seconds; };
  std::ranges::stable_sort(ranked, std::greater(), secondsOf);
  const auto keyOf = [&](const Charge* charge) {
    return std::tuple(charge->amounts.bytes, charge->kind, module[charge->id].opcode,
                      operationCount(module, module[charge->id]), charge->stack, withoutNumbers(charge->opName));
  };
  const double whole = costs.total(Metric::Time).seconds;
  const Users users(module);
  for (const Alike& alike : firstAlike(ranked, kMostKernelsListed, keyOf, secondsOf)) {
    if (alike.amount < kLeastShareListed * whole) continue;
    const Charge& charge = *ranked[alike.first];
    list.hotspots.push_back({charge.amounts.format(Metric::Time), charge.amounts.seconds / whole,
                             module[charge.id].name,
                             describeKernel(costs, charge) + describeAlike(alike, formatShare(alike.amount / whole)),
                             costs.lineOf(charge), costs.step, charge.id});
    if (isKernel(module[charge.id])) findNeighbour(module, users, list.hotspots.back());
  }
  return list;
}

std::vector<HotspotList> otherHotspots(const Costs& costs, const Result& result, const std::stop_token& stop) {
  std::vector<HotspotList> lists;
  runCancellable(stop, [&] {
    const Explainer explainer(result.trace, result.options);
    const std::vector<PlannedCopy> copies = listCopies(result.trace);
    lists = {costliestMisses(costs, explainer), costliestCopies(costs, copies),
             largestBuffers(costs, explainer, copies)};
    return absl::OkStatus();
  }).IgnoreError();
  std::erase_if(lists, [](const HotspotList& list) { return list.hotspots.empty(); });
  return lists;
}

std::vector<TimedMiss> rankMisses(const Explainer& explainer, const ProfileTimes* profile, std::size_t most) {
  std::vector<TimedMiss> misses;
  for (MissedFusion& missed : explainer.missedFusions(most)) {
    TimedMiss& miss = misses.emplace_back(TimedMiss{std::move(missed)});
    if (profile == nullptr) continue;
    const Explanation pair = explainer.why(miss.producer, miss.consumer, miss.step);
    for (const std::vector<InstrId>* kernels : {&pair.firstKernels, &pair.secondKernels}) {
      for (const InstrId kernel : *kernels) {
        if (const ProfileTimes::Time* time = profile->find(kernel))
          miss.seconds = miss.seconds.value_or(0) + profile->perRun(time->selfSeconds);
      }
    }
  }
  std::ranges::stable_sort(misses, std::greater(), &TimedMiss::seconds);
  return misses;
}

}  // namespace fusescope
