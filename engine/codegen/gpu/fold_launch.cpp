// Launches in which threads reduce together, along rows or down columns, with what can be done around them.
#include <algorithm>
#include <numeric>

#include "engine/codegen/gpu/launch_builder.h"
#include "engine/kernel/cost/node_costs.h"

namespace fusescope::gpu {
namespace {

constexpr std::int64_t kFoldThreads = 256;
// With more, a thread would have fewer than 128 registers.
constexpr std::int64_t kMostThreadsPerRow = 512;
constexpr std::int64_t kElementsPerThread = 8;
// Up to this many elements for each thread, a row stays in registers from one round to the next.
constexpr std::int64_t kMostHeldElements = 16;
constexpr std::int64_t kMostNodeCopiesInFold = 8192;
constexpr std::int64_t kMostAccumulators = 48;
// A grid that leaves SMs idle is cut into parts if its threads take this many steps. A second launch joins the parts.
constexpr std::int64_t kFewestStepsToCut = 32;
constexpr std::int64_t kStepsPerPart = 8;
constexpr std::int64_t kBlocksPerSm = 4;
// From here on arithmetic takes the time, and several terms at once would only take registers.
constexpr std::int64_t kLeastHeavyWeight = 4;

// Which thread takes which terms. Each takes at least one, so a reducer needs no identity.
struct FoldLayout {
  std::int64_t vector = 1;  // Neighbours in memory that one thread takes: terms along rows, results down columns.
  std::int64_t team = 1;    // Threads that share a result.
  std::int64_t teams = 1;   // In a block.
  std::int64_t groups = 1;  // Blocks that it takes to cover the results once.
  std::int64_t parts = 1;   // Blocks that share a result.
  std::int64_t steps = 1;
  bool unrolled = false;

  std::int64_t threads() const { return team * teams; }
  // The padding puts the elements that a warp reads down the tile in different banks.
  std::int64_t tilePitch() const { return teams * vector + kWarp / team; }
};

// How many plain steps one term is worth, by the arithmetic on arrays as large as the fold's input.
std::int64_t weightOfTerm(const ir::FusedGraph& graph, const Fold& fold) {
  constexpr double kOperationsOfPlainStep = 128;
  double operations = 0;
  for (std::size_t i = 0; i < graph.size() && fold.partials.empty(); ++i) {
    const ir::Node& node = graph[static_cast<NodeId>(i)];
    if (node.instruction != nullptr && node.shape->elementCount() == fold.results * fold.terms)
      operations += ir::elementCost(*node.instruction);
  }
  return std::max<std::int64_t>(1, static_cast<std::int64_t>(operations / kOperationsOfPlainStep));
}

FoldLayout layOut(const Work& work, const Fold& fold) {
  FoldLayout layout;
  const std::int64_t weight = weightOfTerm(work.graph(), fold);
  const bool isHeavy = weight >= kLeastHeavyWeight;
  std::int64_t terms = fold.terms;
  std::int64_t results = fold.results;
  if (fold.alongRows) {
    layout.vector = isHeavy ? 1 : vectorWidth(work.graph(), terms);
    terms /= layout.vector;
    const std::int64_t wanted =
        std::clamp(powerOfTwoAbove(ceilDiv(fold.terms, kElementsPerThread)), kWarp, kMostThreadsPerRow);
    layout.team = std::min(powerOfTwoBelow(terms), wanted);
    layout.teams = std::min(kFoldThreads / layout.team, powerOfTwoAbove(results));
  } else {
    const bool wide = fold.partials.empty() && results >= kWarp * 4 && !isHeavy;
    layout.vector = wide ? std::min<std::int64_t>(vectorWidth(work.graph(), results), 4) : 1;
    results /= layout.vector;
    layout.teams = std::min(kWarp, powerOfTwoAbove(results));
    layout.team =
        std::min({powerOfTwoBelow(terms), kWarp, fold.partials.empty() ? kFoldThreads / layout.teams : kWarp / 2});
  }
  layout.teams = std::max(layout.teams, ceilDiv(kWarp, layout.team));
  layout.groups = ceilDiv(results, layout.teams);
  const std::int64_t steps = ceilDiv(terms, layout.team);
  if (fold.partials.empty() && layout.groups < work.gpu().smCount && steps * weight >= kFewestStepsToCut) {
    layout.parts =
        std::min(steps / ceilDiv(kStepsPerPart, weight), ceilDiv(work.gpu().smCount * kBlocksPerSm, layout.groups));
  }
  layout.steps = ceilDiv(terms, layout.team * layout.parts);
  const std::int64_t held = layout.steps * layout.vector;
  layout.unrolled =
      layout.steps == 1 || (fold.alongRows && !isHeavy && held <= kMostHeldElements &&
                            held * static_cast<std::int64_t>(work.graph().size()) <= kMostNodeCopiesInFold);
  return layout;
}

// A fold that a launch takes on.
struct Member {
  enum class Kind : std::uint8_t {
    Alike,    // Its results and terms are the launch's.
    Total,    // It has one result, and each row gives a partial one.
    Crossing  // Its results are the columns of a launch over rows.
  };

  Fold fold;
  Kind kind = Kind::Alike;
  int round = 0;
  std::vector<ir::Buffer> partials;  // Where it leaves partial results, if a later launch finishes it.
};

struct TimedTarget {
  Target target;
  int round = 0;
};

// One thread's running results for a fold.
class Accumulator {
 public:
  Accumulator(LaunchBuilder& builder, NodeId fold) : b_(&builder), instruction_(builder.graph()[fold].instruction) {
    b_->code.source = instruction_->id;
    combiner_ = b_->elements.combinerOf(instruction_->attributes.computation(Attr::ToApply));
    const ir::Combiner& combiner = b_->code.combiners[combiner_];
    hasIdentity_ = !combiner.identities.empty();
    for (std::size_t i = 0; i < combiner.accumulators.size(); ++i) {
      const Value zero = b_->code.bits(b_->code.typeOf(combiner.accumulators[i]), 0);
      registers_.push_back(b_->addRegister(hasIdentity_ ? combiner.identities[i] : zero));
    }
  }

  Values combine(const Values& left, const Values& right) const {
    b_->code.source = instruction_->id;
    return b_->code.combine(combiner_, left, right);
  }

  void add(const Values& terms, Index step, Value valid) const {
    ir::Kernel& code = b_->code;
    Value first = code.inRange(step, {0, 0});
    if (hasIdentity_ && !code.isConstant(first)) first = code.boolean(false);
    const Values before = value();
    const Values after = combine(before, terms);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const Value later = code.select(valid, after[i], before[i]);
      b_->assign(registers_[i], code.select(first, code.convert(terms[i], code.typeOf(later)), later));
    }
  }

  Values value() const {
    b_->code.source = instruction_->id;
    Values values;
    for (const BufferId variable : registers_) values.push_back(b_->read(variable));
    return values;
  }

  // Gives each of `width` neighbouring lanes the result for all of them.
  Values acrossLanes(Values values, std::int64_t width) const {
    for (std::int64_t distance = 1; distance < width; distance *= 2) {
      b_->code.source = instruction_->id;
      Values others;
      for (const Value value : values)
        others.push_back(b_->code.operation(kShuffle, b_->code.typeOf(value), {value}, distance));
      values = combine(values, others);
    }
    return values;
  }

 private:
  LaunchBuilder* b_;
  const Instruction* instruction_;
  int combiner_ = 0;
  bool hasIdentity_ = false;
  std::vector<BufferId> registers_;
};

class FoldLaunch {
 public:
  FoldLaunch(const Work& work, NodeId hero)
      : work_(work),
        graph_(work.graph()),
        lead_(work.foldOf(hero)),
        layout_(layOut(work, lead_)),
        b_(work, layout_.threads()),
        at_(b_.indices) {}

  Launch build(Work& next, const std::set<NodeId>& leftOut) {
    choose(next, leftOut);
    b_.section(layout_.groups * layout_.parts, [&](Index block) {
      group_ = at_.mod(block, layout_.groups);
      part_ = at_.floorDiv(block, layout_.groups);
      lead_.alongRows ? rows() : columns();
    });
    const char* stage = !lead_.partials.empty() ? ", joining the parts" : layout_.parts > 1 ? ", in parts" : "";
    const char* kind = !lead_.alongRows ? "column" : crossingLeaves_ > 0 ? "row and column" : "row";
    return b_.finish(absl::StrCat(kind, " reduction", stage));
  }

 private:
  std::int64_t sharedBytesFor(NodeId fold) const {
    const std::int64_t slots = !lead_.alongRows       ? layout_.team * layout_.tilePitch()
                               : layout_.team > kWarp ? layout_.threads() / kWarp
                                                      : 0;
    std::int64_t bytes = 0;
    for (const ElementType type : work_.runningTypes(fold)) bytes += roundUp(slots * byteWidth(type), 16);
    return bytes;
  }

  std::optional<Member::Kind> kindOf(const Fold& fold) const {
    if (fold.alongRows == lead_.alongRows && fold.results == lead_.results && fold.terms == lead_.terms)
      return Member::Kind::Alike;
    if (!lead_.alongRows || layout_.parts > 1 || !fold.partials.empty() || !lead_.partials.empty()) return std::nullopt;
    if (fold.results == 1 && fold.terms == lead_.results * lead_.terms) return Member::Kind::Total;
    const bool crosses = !fold.alongRows && fold.results == lead_.terms && fold.terms == lead_.results;
    const std::int64_t accumulators = (crossingLeaves_ + graph_[fold.node].leaves) * layout_.steps * layout_.vector;
    const bool fits =
        layout_.unrolled && accumulators <= kMostAccumulators && lead_.results >= kStepsPerPart * layout_.teams;
    return crosses && fits ? std::optional(Member::Kind::Crossing) : std::nullopt;
  }

  // Gives the round after which its results are at hand.
  int admit(NodeId hero, int round) {
    if (work_.roleOf(hero) != Role::Fold || (round > 0 && !lead_.alongRows)) return Work::kOutOfReach;
    const Fold fold = work_.foldOf(hero);
    const auto kind = kindOf(fold);
    if (!kind) return Work::kOutOfReach;
    const std::int64_t bytes = kind == Member::Kind::Crossing ? 0 : sharedBytesFor(hero);
    const std::int64_t accumulators = lead_.alongRows ? 0 : graph_[hero].leaves * layout_.vector;
    if (hero != lead_.node) {
      if (sharedBytes_ + bytes > work_.sharedLimit() || accumulators_ + accumulators > kMostAccumulators)
        return Work::kOutOfReach;
      sharedBytes_ += bytes;
      accumulators_ += accumulators;
    }
    if (kind == Member::Kind::Crossing) crossingLeaves_ += graph_[hero].leaves;
    members_.push_back({fold, *kind, round});
    rounds_ = std::max(rounds_, round + 1);
    return kind == Member::Kind::Alike && layout_.parts == 1 ? round + 1 : Work::kOutOfReach;
  }

  void choose(Work& next, const std::set<NodeId>& leftOut) {
    sharedBytes_ = sharedBytesFor(lead_.node);
    const std::vector<int> rounds = work_.rounds(
        [&](NodeId hero, int round) { return leftOut.contains(hero) ? Work::kOutOfReach : admit(hero, round); });
    std::vector<Target> taken;
    for (const Target& target : work_.targets) {
      const int round = rounds[static_cast<std::size_t>(target.node)];
      const bool isMember = work_.roleOf(target.node) == Role::Fold && !work_.stored.contains(target.node);
      if (round == Work::kOutOfReach || isMember || target.inPlace || leftOut.contains(target.node)) continue;
      const std::int64_t size = target.place.buffer.elements;
      if (size == lead_.results && layout_.parts == 1) {
        perResult_.push_back(target);
      } else if (size == lead_.results * lead_.terms && lead_.partials.empty() && (lead_.alongRows || round == 0)) {
        perTerm_.push_back({target, round});
        rounds_ = std::max(rounds_, round + 1);
      } else {
        continue;
      }
      taken.push_back(target);
    }
    if (crossingLeaves_ > 0) {
      // Each team keeps its column sums over several rows, so that the partial results stay few.
      const std::int64_t smCount = work_.gpu().smCount;
      const std::int64_t wanted =
          std::clamp(layout_.groups / (kStepsPerPart * crossingLeaves_), smCount, smCount * kBlocksPerSm);
      rowsPerTeam_ = std::max<std::int64_t>(ceilDiv(layout_.groups, wanted), 4);
      layout_.groups = ceilDiv(layout_.groups, rowsPerTeam_);
    }
    std::vector<NodeId> finished;
    for (Member& member : members_) {
      const std::int64_t parts = member.kind == Member::Kind::Crossing ? layout_.groups * layout_.teams
                                 : member.kind == Member::Kind::Total  ? lead_.results
                                                                       : layout_.parts;
      if (member.kind == Member::Kind::Alike && parts == 1) {
        finished.push_back(member.fold.node);
      } else {
        member.partials = next.defer(member.fold.node, parts);
      }
    }
    kept_ = next.settle(taken, finished);
  }

  const Shape& inputOf(const Fold& fold) const { return *graph_[graph_[fold.node].operands[0]].shape; }

  Indices inputIndex(const Fold& fold, Index result, Index term) {
    Indices index(inputOf(fold).dims.size());
    b_.spread(result, inputOf(fold), fold.kept, index);
    b_.spread(term, inputOf(fold), fold.reduced, index);
    return index;
  }

  Indices resultIndex(const Fold& fold, Index result) {
    const Indices whole = inputIndex(fold, result, at_.constant(0));
    Indices index;
    for (const std::int64_t d : ir::otherDimensions(inputOf(fold).rank(), fold.reduced)) index.push_back(whole[d]);
    return index;
  }

  // `result` and `term` are the launch's.
  Values termsOf(const Member& member, Index result, Index term) {
    const Fold& fold = member.fold;
    const ir::Node& node = graph_[fold.node];
    b_.asker = fold.node;
    b_.code.source = node.instruction->id;
    if (!fold.partials.empty()) {
      Values values;
      for (const ir::Buffer& partial : fold.partials)
        values.push_back(b_.code.load(b_.bufferOf(partial), at_.add(result, term, fold.results)));
      return values;
    }
    if (member.kind == Member::Kind::Crossing) std::swap(result, term);
    if (member.kind == Member::Kind::Total) term = at_.add(term, std::exchange(result, at_.constant(0)), lead_.terms);
    return b_.elements.elements(absl::MakeConstSpan(node.operands).first(node.leaves), inputIndex(fold, result, term));
  }

  Bounded termAt(Index step, Index member) {
    const Index position = at_.add(member, at_.add(part_, step, layout_.parts), layout_.team);
    return b_.bounded(position, lead_.terms / (lead_.alongRows ? layout_.vector : 1));
  }

  Index laneOf(Index position, std::int64_t lane) { return at_.affine(position, layout_.vector, lane); }

  void writePerTerm(int round, Index result, Index term, Value valid) {
    b_.code.source = InstrId::None;
    for (const auto& [target, itsRound] : perTerm_) {
      std::vector<ir::Write> writes;
      for (std::int64_t lane = 0; itsRound == round && lane < layout_.vector; ++lane) {
        const Indices index = lead_.alongRows ? inputIndex(lead_, result, laneOf(term, lane))
                                              : inputIndex(lead_, laneOf(result, lane), term);
        writes.push_back(b_.writeOf(target, b_.indexLike(*target.place.shape, inputOf(lead_), index)));
      }
      b_.store(std::move(writes), valid);
    }
  }

  void writePartials(const Member& member, const Values& values, Index address, std::vector<ir::Write>& writes) {
    for (std::size_t i = 0; i < values.size(); ++i)
      writes.push_back({b_.bufferOf(member.partials[i]), address, values[i]});
  }

  // `values` hold all the terms that this block has for the result.
  void conclude(const Member& member, const Accumulator& accumulator, const Values& values, Index result,
                std::vector<ir::Write>& writes) {
    if (!member.partials.empty()) return writePartials(member, values, at_.add(result, part_, lead_.results), writes);
    const ir::Node& node = graph_[member.fold.node];
    b_.asker = member.fold.node;
    const Values inits = b_.elements.elements(absl::MakeConstSpan(node.operands).last(node.leaves), {});
    const Indices index = resultIndex(member.fold, result);
    b_.provide(member.fold.node, index, accumulator.combine(inits, values));
    for (const Target& target : kept_) {
      if (graph_.sibling(target.node, 0) == member.fold.node) writes.push_back(b_.writeOf(target, index));
    }
  }

  void writePerResult(Index result, std::vector<ir::Write>& writes) {
    b_.code.source = InstrId::None;
    for (const Target& target : perResult_) {
      // A result's own layout need not follow the input's, so other dimensions are matched in row-major order.
      const Shape& shape = *target.place.shape;
      const Dims& dims = graph_[lead_.node].shape->dims;
      const Indices index = resultIndex(lead_, result);
      writes.push_back(b_.writeOf(
          target,
          shape.dims == dims ? index : at_.delinearize(at_.linearize(index, rowMajorStrides(dims)), shape.dims)));
    }
  }

  std::vector<BufferId> addShared(const Member& member, std::int64_t slots, const std::string& purpose) {
    std::vector<BufferId> buffers;
    const ir::Node& node = graph_[member.fold.node];
    buffers.reserve(node.leaves);
    for (const ElementType type : work_.runningTypes(member.fold.node))
      buffers.push_back(b_.addShared(type, slots, node.instruction->id, purpose));
    return buffers;
  }

  void storeAll(const std::vector<BufferId>& buffers, Index address, const Values& values, Value condition) {
    std::vector<ir::Write> writes;
    writes.reserve(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) writes.push_back({buffers[i], address, values[i]});
    b_.store(std::move(writes), condition);
  }

  Values readAll(const Member& member, const std::vector<BufferId>& buffers, Index address) {
    b_.code.source = graph_[member.fold.node].instruction->id;
    Values values;
    for (const BufferId buffer : buffers) values.push_back(b_.read(buffer, address));
    return values;
  }

  void rows() {
    std::tie(team_, member_) = b_.splitThread(layout_.team);
    const Index firstRow = at_.add(team_, group_, layout_.teams);
    for (const Member& member : members_) {
      for (std::int64_t i = 0; member.kind == Member::Kind::Crossing && i < layout_.steps * layout_.vector; ++i) {
        columns_[member.fold.node].emplace_back(b_, member.fold.node);
      }
    }
    b_.repeat(rowsPerTeam_, false, [&](Index visit) {
      const Bounded row = b_.bounded(at_.add(firstRow, visit, layout_.groups * layout_.teams), lead_.results);
      std::vector<ir::Write> writes;
      for (int round = 0; round < rounds_; ++round) rowRound(round, row, visit, writes);
      writePerResult(row.index, writes);
      b_.store(std::move(writes), b_.code.both(row.valid, b_.code.inRange(member_, {0, 0})));
      // The next row's partial results go where this one's are being read.
      if (rowsPerTeam_ > 1 && layout_.team > kWarp) b_.barrier();
    });
    for (const Member& member : members_) {
      for (std::int64_t step = 0; member.kind == Member::Kind::Crossing && step < layout_.steps; ++step) {
        const Bounded term = termAt(at_.constant(step), member_);
        std::vector<ir::Write> writes;
        for (std::int64_t lane = 0; lane < layout_.vector; ++lane) {
          writePartials(member, columns_[member.fold.node][step * layout_.vector + lane].value(),
                        at_.add(laneOf(term.index, lane), firstRow, lead_.terms), writes);
        }
        b_.store(std::move(writes), term.valid);
      }
    }
  }

  // One sweep along the row, after which every thread of the team has the results of that round's folds.
  void rowRound(int round, Bounded row, Index visit, std::vector<ir::Write>& writes) {
    std::vector<std::pair<const Member*, Accumulator>> folds;
    for (const Member& member : members_) {
      if (member.round == round && member.kind != Member::Kind::Crossing)
        folds.emplace_back(&member, Accumulator(b_, member.fold.node));
    }
    b_.repeat(layout_.steps, layout_.unrolled, [&](Index step) {
      const Bounded term = termAt(step, member_);
      for (const auto& [member, accumulator] : folds) {
        Values sum = termsOf(*member, row.index, laneOf(term.index, 0));
        for (std::int64_t lane = 1; lane < layout_.vector; ++lane)
          sum = accumulator.combine(sum, termsOf(*member, row.index, laneOf(term.index, lane)));
        accumulator.add(sum, step, term.valid);
      }
      for (const Member& member : members_) {
        if (member.round != round || member.kind != Member::Kind::Crossing) continue;
        for (std::int64_t lane = 0; lane < layout_.vector; ++lane) {
          const Accumulator& column = columns_[member.fold.node][at_[step].constant * layout_.vector + lane];
          column.add(termsOf(member, row.index, laneOf(term.index, lane)), visit, row.valid);
        }
      }
      writePerTerm(round, row.index, term.index, b_.code.both(row.valid, term.valid));
    });

    const std::int64_t warps = layout_.team / kWarp;
    const auto [warp, lane] = b_.splitThread(kWarp);
    std::vector<Values> sums;
    std::vector<std::vector<BufferId>> slots;
    for (const auto& [member, accumulator] : folds) {
      sums.push_back(accumulator.acrossLanes(accumulator.value(), std::min(layout_.team, kWarp)));
      if (warps <= 1) continue;
      slots.push_back(addShared(*member, layout_.threads() / kWarp, "row reduction"));
      storeAll(slots.back(), warp, sums.back(), b_.code.inRange(lane, {0, 0}));
    }
    if (!slots.empty()) b_.barrier();
    for (std::size_t i = 0; i < folds.size(); ++i) {
      const auto& [member, accumulator] = folds[i];
      if (warps > 1)
        sums[i] =
            accumulator.acrossLanes(readAll(*member, slots[i], at_.add(at_.mod(lane, warps), team_, warps)), warps);
      conclude(*member, accumulator, sums[i], row.index, writes);
    }
  }

  // Warps read along the rows of the input. A tile then turns each column's partial results into lanes of one warp.
  void columns() {
    std::tie(member_, team_) = b_.splitThread(layout_.teams);
    const auto columnOf = [&](Index team) {
      return b_.bounded(at_.add(team, group_, layout_.teams), lead_.results / layout_.vector);
    };
    const Bounded column = columnOf(team_);
    for (const Member& member : members_) {
      for (std::int64_t lane = 0; lane < layout_.vector; ++lane)
        columns_[member.fold.node].emplace_back(b_, member.fold.node);
    }
    b_.repeat(layout_.steps, false, [&](Index step) {
      const Bounded term = termAt(step, member_);
      for (const Member& member : members_) {
        for (std::int64_t lane = 0; lane < layout_.vector; ++lane) {
          columns_[member.fold.node][lane].add(termsOf(member, laneOf(column.index, lane), term.index), step,
                                               term.valid);
        }
      }
      writePerTerm(0, column.index, term.index, b_.code.both(column.valid, term.valid));
    });

    const auto slot = [&](Index row, Index team, std::int64_t lane) {
      return at_.add(at_.affine(team, 1, lane * layout_.teams), row, layout_.tilePitch());
    };
    std::vector<std::vector<BufferId>> tiles;
    for (const Member& member : members_) {
      tiles.push_back(addShared(member, layout_.team * layout_.tilePitch(), "column tile"));
      for (std::int64_t lane = 0; lane < layout_.vector; ++lane) {
        storeAll(tiles.back(), slot(member_, team_, lane), columns_[member.fold.node][lane].value(), Value::None);
      }
    }
    b_.barrier();
    const auto [team, row] = b_.splitThread(layout_.team);
    const Bounded turned = columnOf(team);
    std::vector<ir::Write> writes;
    for (std::int64_t lane = 0; lane < layout_.vector; ++lane) {
      for (std::size_t i = 0; i < members_.size(); ++i) {
        const Accumulator& accumulator = columns_[members_[i].fold.node][lane];
        const Values sums =
            accumulator.acrossLanes(readAll(members_[i], tiles[i], slot(row, team, lane)), layout_.team);
        conclude(members_[i], accumulator, sums, laneOf(turned.index, lane), writes);
      }
      writePerResult(laneOf(turned.index, lane), writes);
    }
    b_.store(std::move(writes), b_.code.both(turned.valid, b_.code.inRange(row, {0, 0})));
  }

  const Work& work_;
  const ir::FusedGraph& graph_;
  Fold lead_;
  FoldLayout layout_;
  LaunchBuilder b_;
  IndexPool& at_;

  std::vector<Member> members_;
  std::vector<TimedTarget> perTerm_;
  std::vector<Target> perResult_;
  std::vector<Target> kept_;  // The folds' own results.
  int rounds_ = 1;
  std::int64_t sharedBytes_ = 0, accumulators_ = 0, crossingLeaves_ = 0, rowsPerTeam_ = 1;

  Index group_ = Index::None, part_ = Index::None;   // Of this block.
  Index team_ = Index::None, member_ = Index::None;  // Of this thread.
  std::map<NodeId, std::vector<Accumulator>> columns_;
};

}  // namespace

void launchFold(Work& work, NodeId hero, std::vector<Launch>& launches) {
  launches.push_back(buildWithoutMisfits(
      work, [&](Work& next, const std::set<NodeId>& leftOut) { return FoldLaunch(work, hero).build(next, leftOut); }));
}

}  // namespace fusescope::gpu
