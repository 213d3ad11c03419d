#include "engine/fusion/heuristics/stitch.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "engine/fusion/group_times.h"
#include "engine/fusion/in_place.h"
#include "engine/fusion/legality.h"
#include "engine/kernel/cost/schedule_time.h"
#include "engine/kernel/schedule/gpu_patterns.h"

namespace fusescope {
namespace {

constexpr int kMostRounds = 4;
// An array that passes whole from one stage of a kernel to the next is a temporary that buffer assignment cannot see.
constexpr std::int64_t kMostBytesBetweenStages = 4096;
// Keeps the work linear when one value has thousands of readers.
constexpr std::size_t kMostPartners = 8;
constexpr std::size_t kMostCopies = 4;
constexpr std::size_t kMostMembersToCopyFirst = 8;
// Reading less than this twice costs nothing worth a larger kernel.
constexpr std::int64_t kFewestSharedBytes = 64;

bool isProduct(const Instruction& instruction) {
  return instruction.opcode == Opcode::Dot || instruction.opcode == Opcode::Convolution;
}

// It only changes the index at which its operand is read, so that a copy of it in each user costs nothing.
bool isFree(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Constant:
      return instruction.shape.isEffectiveScalar();
    case Opcode::Bitcast:
    case Opcode::Reshape:
    case Opcode::Broadcast:
    case Opcode::Iota:
    case Opcode::Slice:
    case Opcode::DynamicSlice:
      return true;
    default:
      return false;
  }
}

bool rereadsOperands(const Instruction& instruction) {
  return instruction.opcode == Opcode::Broadcast || instruction.opcode == Opcode::Gather ||
         (ir::hasOwnLoops(instruction.opcode) && instruction.opcode != Opcode::Reduce);
}

class Stitcher {
 public:
  Stitcher(Planner& planner, const Device& device, const StitchLimits& limits)
      : planner_(planner),
        graph_(planner.graph()),
        module_(graph_.module()),
        device_(device),
        model_(module_, device),
        limits_(limits),
        budgets_(graph_, limits.budgets),
        estimates_(graph_.size()) {}

  void run() {
    for (const GroupId id : backwards()) {
      growCones(id);
    }
    for (int round = 0; round < kMostRounds; ++round) {
      bool changed = false;
      for (const GroupId id : backwards()) changed = joinUsers(id) || changed;
      for (const GroupId id : backwards()) changed = joinSiblings(id) || changed;
      if (!changed) return;
    }
  }

 private:
  struct Estimate {
    std::int32_t version = -1;
    bool hasCode = false;
    std::int64_t instructions = 0, bytesBetweenStages = 0;
    KernelTime time;
  };

  std::vector<GroupId> backwards() const {
    std::vector<GroupId> groups = graph_.groups();
    std::ranges::reverse(groups);
    return groups;
  }

  // Whether a group can be part of a stitched kernel.
  Verdict admit(GroupId id) const {
    if (Verdict verdict = checkFusible(graph_, id); !verdict.allowed() || graph_[id].isFusion()) return verdict;
    const Instruction& instruction = graph_.rootOf(id);
    if (instruction.opcode == Opcode::Constant && !isFree(instruction))
      return {Reason::LargeConstant, instruction.id, instruction.shape.elementCount(), 1};
    if (isFree(instruction) || (isLoopOp(module_, instruction) && instruction.opcode != Opcode::Rng)) return {};
    // An fft with generated code arrives as a fusion.
    if (instruction.opcode == Opcode::Fft) return refuseOutsideLoop(graph_, id);
    const bool library = device_.isGpu() && (isProduct(instruction) || instruction.opcode == Opcode::Sort ||
                                             instruction.opcode == Opcode::Topk);
    return ir::hasOwnLoops(instruction.opcode) && !library ? Verdict{} : refuseOutsideLoop(graph_, id);
  }

  Verdict admit(Move move, GroupId producer, GroupId consumer) {
    for (const GroupId id : {producer, consumer}) {
      if (Verdict verdict = admit(id); !verdict.allowed()) return verdict;
      const bool onlyView = !graph_[id].isFusion() && hasTrait(graph_.rootOf(id).opcode, kNoWork);
      if (onlyView && (id == consumer || move != Move::Absorb)) return {Reason::LeftForBitcast, graph_[id].name};
    }
    return device_.isGpu() ? budgets_.check(move, producer, consumer) : Verdict{};
  }

  bool decide(Move move, GroupId producer, GroupId consumer, Verdict verdict) {
    const auto loops = [&](GroupId id) {
      return graph_[id].kind == FusionKind::Input ||
             (!graph_[id].isFusion() && ir::hasOwnLoops(graph_.rootOf(id).opcode));
    };
    return planner_.decide(move, producer, consumer, std::move(verdict),
                           loops(producer) || loops(consumer) ? FusionKind::Input : FusionKind::Loop);
  }

  // Remembered, since a concatenate is asked about once for each of its operands.
  bool hasCode(const Instruction& instruction) {
    const auto [known, isNew] = hasCode_.try_emplace(instruction.id, false);
    try {
      if (isNew) known->second = ir::FusedGraph(module_, instruction).size() > 0;
    } catch (const ir::Refusal&) {
      return false;
    }
    return known->second;
  }

  // Whether a consumer computes each element of a value at most once if it takes in the value's producer.
  bool readsOnce(GroupId consumer, InstrId value) const {
    const Group& group = graph_[consumer];
    if (group.isFusion() && module_[group.name].opcode == Opcode::Fusion) return false;
    const auto& uses = group.findOperand(value)->uses;
    return std::ranges::none_of(uses, [&](KernelBody::Use use) {
      const Instruction& user = module_[group.members[use.member].id];
      const bool moves = !hasTrait(user.opcode, kElementwise) && user.opcode != Opcode::Reduce;
      return rereadsOperands(user) || reread_.contains(user.id) || (moves && uses.size() > 1) ||
             (user.opcode == Opcode::DynamicUpdateSlice && use.slot != 1);
    });
  }

  // It gives a dot its rows in the order in which they need no packing, which may be worth a kernel.
  bool turnsRowsOfDot(GroupId consumer, const Instruction& transpose) const {
    const Group& group = graph_[consumer];
    return std::ranges::is_sorted(transpose.attributes.dimensions()) &&
           std::ranges::any_of(group.findOperand(transpose.id)->uses, [&](KernelBody::Use use) {
             return module_[group.members[use.member].id].opcode == Opcode::Dot;
           });
  }

  // The moves that need no estimate: a free instruction goes into all its users, and any other without loops into
  // its only user, unless that would compute it more than once.
  void growCones(GroupId producer) {
    const Group& group = graph_[producer];
    if (!group.alive || group.isFusion() || !admit(producer).allowed()) return;
    const Instruction& instruction = graph_.rootOf(producer);
    const bool free = isFree(instruction);
    if (!free && (ir::hasOwnLoops(instruction.opcode) || instruction.opcode == Opcode::DynamicUpdateSlice ||
                  graph_.userCount(producer) != 1 || graph_.isRoot(producer)))
      return;
    // Inside a GPU's loop it would lose its tiles, and its threads would read far apart.
    if (device_.isGpu() && tiledTranspose(module_, instruction)) return;
    for (const GroupId consumer : graph_.users(producer)) {
      const bool once = readsOnce(consumer, instruction.id);
      if (!once && !free && (instruction.opcode != Opcode::Transpose || turnsRowsOfDot(consumer, instruction)))
        continue;
      Verdict verdict = admit(Move::Absorb, producer, consumer);
      if (verdict.allowed() && hasCode(instruction) != hasCode(graph_.rootOf(consumer)))
        verdict = {Reason::NoGeneratedCode};
      if (verdict.allowed() && !free)
        verdict =
            withinLimit(Reason::StitchSize, std::ssize(graph_[consumer].members) / kMostCopies, limits_.instructions);
      if (decide(Move::Absorb, producer, consumer, std::move(verdict)) && !once) reread_.insert(instruction.id);
    }
  }

  Estimate estimate(const KernelBody& body) const {
    try {
      const ir::FusedGraph graph(module_, body);
      const ir::CpuSchedule schedule =
          ir::scheduleForCpu(graph, device_.isGpu() ? kDefaultCpuCount : device_.cpu().cores);
      return {.hasCode = true,
              .instructions = static_cast<std::int64_t>(graph.size() - graph.inputs().size()),
              .bytesBetweenStages = schedule.sharedScratchBytes,
              .time = device_.isGpu() ? estimateBody(module_, model_, body) : scheduleTime(schedule, device_)};
    } catch (const ir::Refusal&) {
      return {};
    }
  }

  const Estimate& estimate(GroupId id) {
    Estimate& known = estimates_[indexOf(id)];
    if (known.version != graph_[id].version) {
      known = estimate(graph_[id]);
      known.version = graph_[id].version;
    }
    return known;
  }

  KernelBody joined(Move move, GroupId producer, GroupId consumer) const {
    KernelBody body = static_cast<const KernelBody&>(graph_[consumer]);
    const std::int32_t first = body.absorb(graph_[producer]);
    for (const KernelBody::Output& output : graph_[producer].outputs) {
      const auto isOther = [&](GroupId reader) { return reader != consumer; };
      const bool needed = output.value != InstrId::None && (output.value == module_[graph_.computation()].root ||
                                                            std::ranges::any_of(graph_.readers(output.value), isOther));
      if (move == Move::MergeSiblings || (move == Move::AbsorbKeepingOutput && needed))
        body.outputs.push_back({first + output.member, output.value});
    }
    return body;
  }

  // All but the time, which it adds to `fused`.
  Verdict judge(Move move, GroupId producer, GroupId consumer, KernelTime& fused) {
    if (Verdict verdict = admit(move, producer, consumer); !verdict.allowed()) return verdict;
    if (Verdict verdict = checkLegal(graph_, move, producer, consumer); !verdict.allowed()) return verdict;
    if (const InstrId update = inPlaceUpdate(module_, graph_[producer]);
        move == Move::AbsorbKeepingOutput && update != InstrId::None) {
      return {Reason::InPlaceOutput, update};
    }
    const Estimate& first = estimate(producer);
    const Estimate& second = estimate(consumer);
    if (!first.hasCode || !second.hasCode) return {Reason::NoGeneratedCode};
    const auto copies =
        static_cast<std::int64_t>((graph_[producer].members.size() + graph_[consumer].members.size()) / kMostCopies);
    const std::int64_t instructions = std::max(first.instructions + second.instructions, copies);
    if (instructions > limits_.instructions) return withinLimit(Reason::StitchSize, instructions, limits_.instructions);
    const Estimate both = estimate(joined(move, producer, consumer));
    fused += both.time;
    return withinLimit(Reason::CrossesMemory, both.bytesBetweenStages,
                       std::max(kMostBytesBetweenStages, first.bytesBetweenStages + second.bytesBetweenStages));
  }

  bool isNew(Move move, GroupId producer, GroupId consumer) {
    return tried_
        .insert(
            {move, producer, graph_[producer].version, consumer, graph_[consumer].version, graph_.userCount(producer)})
        .second;
  }

  bool tryJoining(Move move, GroupId producer, GroupId consumer) {
    if (!isNew(move, producer, consumer)) return false;
    KernelTime fused;
    Verdict verdict = judge(move, producer, consumer, fused);
    if (verdict.allowed()) {
      KernelTime apart = estimate(producer).time;
      verdict = timeVerdict(apart += estimate(consumer).time, fused);
    }
    return decide(move, producer, consumer, std::move(verdict));
  }

  bool mayCopy(GroupId producer, const std::vector<GroupId>& users) const {
    return !users.empty() && users.size() <= kMostCopies && !graph_[producer].tupled && !graph_.isRoot(producer) &&
           graph_[producer].kind != FusionKind::Input && !ir::hasOwnLoops(graph_.rootOf(producer).opcode) &&
           std::ranges::all_of(users, [&](GroupId user) { return admit(user).allowed(); });
  }

  // Against having the first user write it out for the others.
  bool isCheaperToCopy(GroupId producer, const std::vector<GroupId>& users) {
    if (!mayCopy(producer, users) || graph_[producer].members.size() > kMostMembersToCopyFirst) return false;
    KernelTime copied;
    KernelTime kept;
    for (const GroupId user : users) {
      if (!judge(Move::Absorb, producer, user, copied).allowed()) return false;
      if (user != users.front()) kept += estimate(user).time;
    }
    return judge(Move::AbsorbKeepingOutput, producer, users.front(), kept).allowed() && copied.total < kept.total;
  }

  // Computes the producer again in each of its users, which removes it.
  bool tryCopying(GroupId producer, const std::vector<GroupId>& users) {
    if (!mayCopy(producer, users) || !isNew(Move::Absorb, producer, users.front())) return false;
    KernelTime apart = estimate(producer).time;
    KernelTime fused;
    for (const GroupId user : users) {
      if (Verdict verdict = judge(Move::Absorb, producer, user, fused); !verdict.allowed())
        return decide(Move::Absorb, producer, user, std::move(verdict));
      apart += estimate(user).time;
    }
    const Verdict verdict = timeVerdict(apart, fused);
    for (const GroupId user : users) decide(Move::Absorb, producer, user, verdict);
    return !graph_[producer].alive;
  }

  bool joinUsers(GroupId producer) {
    if (!graph_[producer].alive || !admit(producer).allowed()) return false;
    std::vector<GroupId> users = graph_.users(producer);
    if (users.size() == 1 && !graph_[producer].tupled && !graph_.isRoot(producer))
      return tryJoining(Move::Absorb, producer, users.front());
    // The earliest user is the likeliest to have no other path from the producer.
    std::ranges::sort(users);
    users.resize(std::min(users.size(), kMostPartners));
    const auto joins = [&](GroupId user) { return tryJoining(Move::AbsorbKeepingOutput, producer, user); };
    return (isCheaperToCopy(producer, users) && tryCopying(producer, users)) || std::ranges::any_of(users, joins) ||
           tryCopying(producer, users);
  }

  // Joins the groups that read what this one writes.
  bool joinSiblings(GroupId source) {
    if (!graph_[source].alive) return false;
    bool changed = false;
    for (const InstrId value : graph_.valuesOf(source)) {
      if (!module_[value].shape.isArray() || module_[value].shape.byteSize() < kFewestSharedBytes) continue;
      std::vector<GroupId> readers(graph_.readers(value).begin(), graph_.readers(value).end());
      std::erase_if(readers, [&](GroupId reader) { return !admit(reader).allowed(); });
      std::ranges::sort(readers, std::greater{});
      std::vector<GroupId> hosts;
      for (const GroupId reader : readers) {
        const auto joins = [&](GroupId host) {
          return !graph_.feeds(reader, host) && !graph_.feeds(host, reader) &&
                 tryJoining(Move::MergeSiblings, reader, host);
        };
        if (std::ranges::any_of(hosts | std::views::reverse | std::views::take(kMostPartners), joins)) {
          changed = true;
        } else {
          hosts.push_back(reader);
        }
      }
    }
    return changed;
  }

  Planner& planner_;
  const GroupGraph& graph_;
  const Module& module_;
  const Device& device_;
  TimeModel model_;
  StitchLimits limits_;
  BudgetChecker budgets_;
  std::vector<Estimate> estimates_;
  absl::flat_hash_map<InstrId, bool> hasCode_;
  absl::flat_hash_set<InstrId> reread_;  // Instructions that some group computes more than once for each element.
  absl::flat_hash_set<std::tuple<Move, GroupId, std::int32_t, GroupId, std::int32_t, std::size_t>> tried_;
};

}  // namespace

void stitchFusion(Planner& planner, const Device& device, const StitchLimits& limits) {
  Stitcher(planner, device, limits).run();
}

}  // namespace fusescope
