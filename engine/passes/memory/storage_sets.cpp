#include "engine/passes/memory/storage_sets.h"

#include <algorithm>
#include <numeric>

namespace fusescope {

StorageSets::StorageSets(const Aliasing& aliasing, const Liveness& liveness)
    : aliasing_(aliasing), liveness_(liveness), parents_(aliasing.valueCount()), sets_(aliasing.valueCount()) {
  std::iota(parents_.begin(), parents_.end(), 0);
  for (ValueId id = 0; id < aliasing.valueCount(); ++id) {
    const Value& value = aliasing[id];
    Set& set = sets_[id];
    set.bytes = value.bytes;
    set.readOnly = value.readOnly;
    if (value.kind == Value::Kind::Parameter || value.kind == Value::Kind::Constant) set.given = id;
    if (value.kind == Value::Kind::Output) set.output = id;
    for (const LiveRange& range : liveness.ranges(id)) set.ranges.emplace_hint(set.ranges.end(), range.begin, range);
  }
  for (const auto& [earlier, later] : aliasing.bonds()) unite(earlier, later);
}

// The smaller set always joins the larger, so the way is logarithmic.
ValueId StorageSets::leader(ValueId value) const {
  while (parents_[value] != value) value = parents_[value];
  return value;
}

std::vector<ValueId> StorageSets::leaders() const {
  std::vector<ValueId> result;
  std::vector<bool> seen(parents_.size(), false);
  for (ValueId value = 0; value < parents_.size(); ++value) {
    const ValueId found = leader(value);
    if (!seen[found]) result.push_back(found);
    seen[found] = true;
  }
  return result;
}

std::vector<TickSpan> StorageSets::spans(ValueId value) const {
  std::vector<TickSpan> spans;
  for (const auto& [begin, range] : (*this)[value].ranges) {
    if (spans.empty() || spans.back().end < tickOf(begin)) spans.push_back({tickOf(begin), 0});
    spans.back().end = std::max(spans.back().end, tickOf(range.end) + 1);
  }
  return spans;
}

std::optional<StorageSets::Clash> StorageSets::clash(ValueId a, ValueId b) const {
  const Set& first = (*this)[a];
  const Set& second = (*this)[b];
  if (&first == &second) return std::nullopt;
  if (first.readOnly || second.readOnly) return Clash{first.ranges.begin()->second, second.ranges.begin()->second};
  const bool firstIsSmaller = first.ranges.size() <= second.ranges.size();
  const auto& larger = (firstIsSmaller ? second : first).ranges;
  for (const auto& [begin, range] : (firstIsSmaller ? first : second).ranges) {
    for (auto other = std::make_reverse_iterator(larger.upper_bound(range.end));
         other != larger.rend() && other->second.end >= begin; ++other) {
      if (!interfere(range, other->second)) continue;
      return firstIsSmaller ? Clash{range, other->second} : Clash{other->second, range};
    }
  }
  return std::nullopt;
}

void StorageSets::unite(ValueId a, ValueId b) {
  a = leader(a);
  b = leader(b);
  if (a == b) return;
  if (sets_[a].ranges.size() < sets_[b].ranges.size()) std::swap(a, b);
  Set& kept = sets_[a];
  Set& joining = sets_[b];
  parents_[b] = a;
  kept.bytes = std::max(kept.bytes, joining.bytes);
  kept.given = std::max(kept.given, joining.given);
  kept.output = std::max(kept.output, joining.output);
  kept.readOnly = kept.readOnly || joining.readOnly;
  kept.ranges.merge(joining.ranges);
}

void StorageSets::uniteTies() {
  for (const Tie& tie : aliasing_.ties()) unite(tie.source, tie.target);
}

void StorageSets::uniteHeirs() {
  for (ValueId value = 0; value < aliasing_.valueCount(); ++value) {
    for (const LiveRange& range : liveness_.ranges(value)) {
      if (range.heir != kNoValue && aliasing_[value].memorySpace == aliasing_[range.heir].memorySpace &&
          !clash(value, range.heir)) {
        unite(value, range.heir);
      }
    }
  }
}

std::int64_t StorageSets::maxLive(absl::Span<const ValueId> leaders) const {
  std::vector<std::int64_t> changes(liveness_.ticks().size() + 1, 0);
  for (const ValueId set : leaders) {
    for (const TickSpan& span : spans(set)) {
      changes[span.begin] += sets_[set].bytes;
      changes[span.end] -= sets_[set].bytes;
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

}  // namespace fusescope
