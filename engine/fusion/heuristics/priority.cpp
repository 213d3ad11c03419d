#include "engine/fusion/heuristics/priority.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include "engine/fusion/heuristics/priority_rules.h"

namespace fusescope {
namespace {

// A move copies the producer, so a long one that went into a short user again and again would take quadratic time.
// Those with more members than this wait for the others, and then go shortest first.
constexpr std::size_t kMostMembersInTurn = 256;

// Whole numbers, so that sums are exact and ties are ties.
double ticksOf(const KernelTime& time) { return std::round(time.total * kTicksPerSecond); }

// XLA breaks ties by when an instruction was made, which HLO text does not record. Post-order is close, but for the
// reduces that it regroups or splits just before fusion; those read a bitcast or another reduce.
bool isRebuiltLate(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Reduce) return false;
  const Opcode input = module.operand(instruction, 0).opcode;
  return input == Opcode::Bitcast || input == Opcode::Reduce;
}

class PriorityQueue {
 public:
  PriorityQueue(Planner& planner, const TimeModel& model, const PriorityLimits& limits)
      : planner_(planner), graph_(planner.graph()), rules_(graph_, model, limits), ratings_(graph_.size()) {
    for (Rating& rating : ratings_) rating.age = nextAge_++;
    for (const GroupId id : inTurn(graph_, graph_.groups(), Reading::Whole)) {
      if (isRebuiltLate(graph_.module(), graph_[graph_[id].name])) ratings_[indexOf(id)].age = nextAge_++;
    }
  }

  void run() {
    planner_.graphForTrials().sortReadersInPostOrder();  // As XLA has them when this pass begins.
    for (const GroupId id : inTurn(graph_, graph_.groups(), Reading::Whole)) {
      if (isCandidate(id)) rate(id);
    }
    while (!queue_.empty()) {
      const GroupId producer = queue_.rbegin()->second;
      place(producer, std::nullopt);
      fuse(producer);
    }
    for (const GroupId id : inTurn(graph_, graph_.groups(), Reading::Whole)) {
      finish(id);
    }
    planner_.logUserOrders();
  }

 private:
  // What is known of one producer. A change to one of its many users costs the rating of that user alone.
  struct Rating {
    std::optional<double> priority;  // While it is queued.
    double urgency = 0;              // Its key in the queue: the priority, unless it has to wait.
    std::int64_t age = 0;            // Ties go to the youngest, and a new fusion is younger than all else.
    std::int32_t version = -1;       // Of the group, when the rest was begun.
    double ownTicks = 0;
    absl::flat_hash_map<GroupId, double> gains;  // By user: its time alone, less its time with the producer inside.
    double gainSum = 0;
    std::vector<GroupId> unchecked, untimed;  // Users; these may also hold repeats and former users.
  };
  // What one step did to the users of a producer.
  struct Change {
    std::vector<GroupId> grownUsers;
    double lostGains = 0;
  };

  bool isCandidate(GroupId id) const { return !rules_.isConstant(id) && rules_.takesPart(id); }

  void place(GroupId id, std::optional<double> priority) {
    Rating& rating = ratings_[indexOf(id)];
    if (rating.priority) queue_.erase({rating.urgency, rating.age});
    rating.priority = priority;
    if (!priority) return;
    const std::size_t members = graph_[id].members.size();
    rating.urgency = members > kMostMembersInTurn ? std::min(*priority, 1 / static_cast<double>(members)) : *priority;
    queue_.emplace(std::pair(rating.urgency, rating.age), id);
  }

  // Whether all users but bitcasts accept the producer. The one that does not is the first to be asked next time.
  bool usersAccept(GroupId producer, Rating& rating) {
    for (; !rating.unchecked.empty(); rating.unchecked.pop_back()) {
      const GroupId user = rating.unchecked.back();
      if (!graph_.feeds(producer, user) || rules_.isBitcast(user)) continue;
      if (Verdict verdict = rules_.check(producer, user); !verdict.allowed()) {
        refuse(producer, user, std::move(verdict));
        return false;
      }
    }
    return !graph_[producer].tupled && std::ranges::any_of(graph_.readers(graph_[producer].outputs.front().value),
                                                           [&](GroupId user) { return !rules_.isBitcast(user); });
  }

  double gainFrom(GroupId producer, GroupId user, Rating& rating) {
    const auto [place, isNew] = rating.gains.try_emplace(user);
    if (isNew) {
      place->second = ticksOf(rules_.timeAlone(user)) - ticksOf(rules_.timeJoined(producer, user));
      rating.gainSum += place->second;
    }
    return place->second;
  }

  // As in XLA, a queued producer's priority is only corrected for the users that changed, and is not summed afresh.
  void rate(GroupId producer, const Change* change = nullptr) {
    if (rules_.isBitcast(producer)) {
      place(producer, std::numeric_limits<double>::infinity());
      return;
    }
    Rating& rating = ratings_[indexOf(producer)];
    if (rating.version != graph_[producer].version) {
      rating.version = graph_[producer].version;
      rating.untimed = graph_.users(producer);
      rating.unchecked.assign(rating.untimed.rbegin(), rating.untimed.rend());
      rating.gains.clear();
      rating.gainSum = 0;
    }
    if (!usersAccept(producer, rating)) {
      place(producer, std::nullopt);
      return;
    }
    if (rules_.isWide(graph_.readers(graph_[producer].outputs.front().value).front())) {
      place(producer, 0);
      return;
    }
    const double oldTicks = std::exchange(rating.ownTicks, ticksOf(rules_.timeAlone(producer)));
    double priority = rating.ownTicks;
    if (change != nullptr && rating.priority) {
      priority += *rating.priority - oldTicks - change->lostGains;
      for (const GroupId user : change->grownUsers) priority += gainFrom(producer, user, rating);
    } else {
      for (const GroupId user : std::exchange(rating.untimed, {})) {
        if (graph_.feeds(producer, user)) gainFrom(producer, user, rating);
      }
      priority += rating.gainSum;
    }
    place(producer, priority >= 0 ? std::optional(priority) : std::nullopt);
  }

  static double forget(Rating& rating, GroupId user) {
    const auto entry = rating.gains.extract(user);
    const double gain = entry ? entry.mapped() : 0;
    rating.gainSum -= gain;
    return gain;
  }

  void fuse(GroupId producer) {
    const std::vector<GroupId> users = graph_.users(producer);
    const std::vector<GroupId> inputs = graph_.producers(producer);
    std::vector<Verdict> verdicts = rules_.rate(producer);
    std::vector<GroupId> grown;
    for (std::size_t i = 0; i < users.size(); ++i) {
      // The corrected priority decides, and on rare occasions it differs from the times of all users as they are.
      if (verdicts[i].reason == Reason::Slower) verdicts[i] = {};
      if (!verdicts[i].allowed()) continue;
      const bool wasFusion = graph_[users[i]].isFusion();
      if (!rules_.decide(planner_, producer, users[i], std::move(verdicts[i]))) continue;
      grown.push_back(users[i]);
      if (wasFusion) continue;
      place(users[i], std::nullopt);
      ratings_[indexOf(users[i])].age = nextAge_++;
    }
    if (!graph_[producer].alive) ratings_[indexOf(producer)] = {};
    rateAround(producer, inputs, grown);
  }

  void rateAround(GroupId producer, const std::vector<GroupId>& inputs, const std::vector<GroupId>& grown) {
    absl::btree_map<GroupId, Change> changes;
    for (const GroupId user : grown) {
      const bool wide = rules_.isWide(user);
      for (const GroupId input : wide ? inputs : graph_.producers(user)) {
        if (!isCandidate(input) || graph_[input].tupled) continue;
        Rating& rating = ratings_[indexOf(input)];
        Change& change = changes[input];
        change.grownUsers.push_back(user);
        change.lostGains += forget(rating, user);
        rating.unchecked.push_back(user);
        rating.untimed.push_back(user);
      }
    }
    for (auto& [input, change] : changes) {
      Rating& rating = ratings_[indexOf(input)];
      // XLA writes the producer off even if it lives on for a bitcast.
      if (const auto found = rating.gains.find(producer); found != rating.gains.end())
        change.lostGains += found->second;
      if (!graph_[producer].alive) forget(rating, producer);
      rate(input, &change);
    }
    for (const GroupId user : grown) {
      if (!changes.contains(user)) rate(user);
    }
  }

  // Copies a small constant into its users, or says why a kernel is still apart from each of its users.
  void finish(GroupId id) {
    const bool constant = rules_.isConstant(id);
    if (!constant && hasTrait(graph_[graph_[id].name].opcode, kNoWork) && !rules_.isBitcast(id)) return;
    const std::vector<GroupId> users = graph_.users(id);
    std::vector<Verdict> verdicts = rules_.rate(id);
    for (std::size_t i = 0; i < users.size(); ++i) {
      if (!verdicts[i].allowed()) {
        refuse(id, users[i], std::move(verdicts[i]));
      } else if (constant) {
        rules_.decide(planner_, id, users[i], {});
      } else {
        refuse(id, users[i], {Reason::NotAttempted});
      }
    }
  }

  // That a tuple is not fused with is no news.
  void refuse(GroupId producer, GroupId user, Verdict verdict) {
    const Opcode opcode = graph_[graph_[user].name].opcode;
    if (opcode == Opcode::Tuple || opcode == Opcode::GetTupleElement) return;
    planner_.refuse(Move::Absorb, producer, user, std::move(verdict));
  }

  Planner& planner_;
  const GroupGraph& graph_;
  PriorityRules rules_;
  std::vector<Rating> ratings_;
  absl::btree_map<std::pair<double, std::int64_t>, GroupId> queue_;  // By urgency, then age.
  std::int64_t nextAge_ = 0;
};

}  // namespace

void priorityFusion(Planner& planner, const TimeModel& model, const PriorityLimits& limits) {
  PriorityQueue(planner, model, limits).run();
}

Verdict ratePriority(const GroupGraph& graph, GroupId producer, GroupId consumer, const TimeModel& model,
                     const PriorityLimits& limits) {
  const std::vector<GroupId> users = graph.users(producer);
  const auto user = std::ranges::find(users, consumer);
  if (user == users.end()) return {Reason::NotAttempted};
  return PriorityRules(graph, model, limits).rate(producer)[user - users.begin()];
}

}  // namespace fusescope
