#include "engine/codegen/ir/placement.h"

#include <algorithm>
#include <tuple>

namespace fusescope::ir {
namespace {

class Placer {
 public:
  explicit Placer(const Kernel& kernel)
      : kernel_(kernel),
        bound_(kernel.indices.variableCount()),
        ready_(kernel.valueCount()),
        visits_(kernel.valueCount()) {}

  Block placeIn(Variable variable, Block block) {
    return inside(variable, [&](Block& out) {
      for (Statement& statement : block) {
        std::vector<Value> needed;
        gather(statement, needed);
        computeReady(std::move(needed), out);
        if (auto* loop = std::get_if<For>(&statement.is))
          loop->body = placeIn(loop->loop.variable, std::move(loop->body));
        out.push_back(std::move(statement));
      }
    });
  }

 private:
  Block inside(Variable variable, absl::FunctionRef<void(Block&)> fill) {
    bound_[static_cast<std::size_t>(variable)] = true;
    const std::size_t outer = placed_.size();
    Block out;
    fill(out);
    for (; placed_.size() > outer; placed_.pop_back()) ready_[static_cast<std::size_t>(placed_.back())] = false;
    bound_[static_cast<std::size_t>(variable)] = false;
    return out;
  }

  void gather(const Statement& statement, std::vector<Value>& needed) const {
    forEachIndex(kernel_, statement, [&](Index index) { kernel_.appendValuesOf(index, needed); });
    if (const auto* loop = std::get_if<For>(&statement.is)) {
      for (const Statement& inner : loop->body) gather(inner, needed);
    } else if (const auto* store = std::get_if<Store>(&statement.is)) {
      for (const Write& write : store->writes) needed.push_back(write.value);
      if (store->condition != Value::None) needed.push_back(store->condition);
    }
  }

  bool isReady(Value value) const { return ready_[static_cast<std::size_t>(value)]; }

  void markReady(Value value) {
    ready_[static_cast<std::size_t>(value)] = true;
    placed_.push_back(value);
  }

  // What `pending` needs that can be computed here and is not yet, with each height's reductions side by side.
  std::vector<Value> computable(std::vector<Value> pending) {
    ++visit_;
    std::vector<Value> found;
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (isReady(value) || kernel_.isConstant(value)) continue;
      if (std::exchange(visits_[static_cast<std::size_t>(value)], visit_) == visit_) continue;
      const ValueInfo& info = kernel_[value];
      if (std::ranges::all_of(info.variables, [&](Variable v) { return bound_[static_cast<std::size_t>(v)]; })) {
        found.push_back(value);
      }
      pending.insert(pending.end(), info.operands.begin(), info.operands.end());
    }
    std::ranges::sort(found, {}, [&](Value value) {
      const bool plain = kernel_[value].kind != ValueInfo::Kind::Reduced;
      return std::tuple(kernel_[value].height, plain, plain ? Variable::None : innermostLoop(value), value);
    });
    return found;
  }

  Variable innermostLoop(Value reduced) const {
    return kernel_.reductions[kernel_[reduced].first].loops.back().variable;
  }

  void computeReady(std::vector<Value> needed, Block& out) {
    const std::vector<Value> values = computable(std::move(needed));
    for (std::size_t next = 0; next < values.size();) {
      const Value value = values[next];
      if (kernel_[value].kind != ValueInfo::Kind::Reduced) {
        if (out.empty() || !std::holds_alternative<Compute>(out.back().is)) out.push_back({Compute{}});
        std::get<Compute>(out.back().is).values.push_back(value);
        markReady(value);
        ++next;
        continue;
      }
      std::vector<int> siblings;
      for (; next < values.size(); ++next) {
        const ValueInfo& info = kernel_[values[next]];
        if (info.kind != ValueInfo::Kind::Reduced || info.height != kernel_[value].height ||
            innermostLoop(values[next]) != innermostLoop(value)) {
          break;
        }
        if (siblings.empty() || siblings.back() != info.first) siblings.push_back(static_cast<int>(info.first));
      }
      out.push_back({Reduce{.reductions = siblings, .body = reductionLoops(siblings, 0)}});
      for (const int id : siblings) {
        for (const Value result : kernel_.reductions[id].results) markReady(result);
      }
    }
  }

  Block reductionLoops(const std::vector<int>& siblings, std::size_t level) {
    const std::vector<Loop>& loops = kernel_.reductions[siblings.front()].loops;
    if (level == loops.size()) return {{Accumulate{siblings}}};
    For statement{.loop = loops[level]};
    std::vector<Value> needed;
    for (const int id : siblings) {
      const Reduction& reduction = kernel_.reductions[id];
      const Values& operands = kernel_[reduction.results.front()].operands;
      needed.insert(needed.end(), operands.begin(), operands.end());
      statement.loop.ordered = statement.loop.ordered || !kernel_.combiners[reduction.combiner].commutes;
    }
    statement.body = inside(statement.loop.variable, [&](Block& out) {
      computeReady(std::move(needed), out);
      out.push_back(std::move(reductionLoops(siblings, level + 1).front()));
    });
    Block block;
    block.push_back({std::move(statement)});
    return block;
  }

  const Kernel& kernel_;
  std::vector<bool> bound_, ready_;
  std::vector<Value> placed_;
  std::vector<int> visits_;
  int visit_ = 0;
};

bool runsOn(const Kernel& kernel, const Loop& outer, const For& inner, std::int64_t extent) {
  bool all = true;
  forEachStatement(inner.body, [&](const Statement& statement) {
    forEachIndex(kernel, statement, [&](Index index) {
      const auto outerStride = kernel.indices.stride(index, outer.variable);
      const auto innerStride = kernel.indices.stride(index, inner.loop.variable);
      all = all && outerStride && innerStride && *outerStride == *innerStride * extent;
    });
  });
  return all;
}

// The outer loop stays for one trip at 0, so that no index needs rewriting.
void mergeIn(Kernel& kernel, Block& block) {
  IndexPool& indices = kernel.indices;
  for (Statement& statement : block) {
    if (auto* reduce = std::get_if<Reduce>(&statement.is)) mergeIn(kernel, reduce->body);
    auto* outer = std::get_if<For>(&statement.is);
    if (outer == nullptr) continue;
    auto* inner = outer->body.size() == 1 ? std::get_if<For>(&outer->body.front().is) : nullptr;
    if (inner != nullptr && inner->loop.ordered == outer->loop.ordered &&
        indices.constantValue(inner->loop.begin) == 0) {
      const auto extent = indices.constantValue(inner->loop.end);
      const bool bothVary = indices.uses(indices.of(outer->loop.variable), outer->loop.variable) && extent > 1;
      if (bothVary && runsOn(kernel, outer->loop, *inner, *extent)) {
        inner->loop.begin = indices.affine(std::exchange(outer->loop.begin, indices.constant(0)), *extent);
        inner->loop.end = indices.affine(std::exchange(outer->loop.end, indices.constant(1)), *extent);
        inner->loop.trips *= std::exchange(outer->loop.trips, 1);
      }
    }
    mergeIn(kernel, outer->body);
  }
}

}  // namespace

void place(Kernel& kernel) {
  Placer placer(kernel);
  for (Stage& stage : kernel.stages) stage.body = placer.placeIn(stage.task, std::move(stage.body));
}

void mergeLoops(Kernel& kernel) {
  for (Stage& stage : kernel.stages) mergeIn(kernel, stage.body);
}

}  // namespace fusescope::ir
