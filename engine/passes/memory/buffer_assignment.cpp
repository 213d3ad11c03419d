#include "engine/passes/memory/buffer_assignment.h"

#include <algorithm>
#include <map>

#include "engine/passes/memory/colouring.h"
#include "engine/passes/memory/heap.h"
#include "engine/passes/memory/plan_checker.h"
#include "engine/passes/memory/private_callees.h"

namespace fusescope {
namespace {

// Turns sets of values into slices.
class Placement {
 public:
  Placement(const Aliasing& aliasing, StorageSets sets, const ColouredSets* coloured, std::int64_t alignment)
      : aliasing_(aliasing), sets_(std::move(sets)), alignment_(alignment), slices_(aliasing.valueCount()) {
    if (coloured != nullptr) mergeColours(*coloured);
    sets_.uniteHeirs();
    giveOutputsToDonors();
    const std::vector<ValueId> leaders = sets_.leaders();
    for (const ValueId set : leaders) placeIfFixed(set);
    if (coloured != nullptr) {
      for (const ValueId value : coloured->values) placeAlone(sets_.leader(value));
    }
    std::map<int, std::vector<ValueId>> spaces;
    for (const ValueId set : leaders) spaces[aliasing_[set].memorySpace].push_back(set);
    for (const auto& [space, members] : spaces) pack(lodgeInOutputs(members));
    std::vector<ValueId> temporaries = leaders;
    std::erase_if(temporaries, [&](ValueId set) { return kindOf(set) != Allocation::Kind::Temporary; });
    totals_.assigner = coloured == nullptr ? "heap" : "colouring";
    totals_.tempLowerBoundBytes = sets_.maxLive(temporaries);
  }

  const MemoryReport::Totals& totals() const { return totals_; }

  BufferPlan plan(const Module& module) const {
    BufferPlan plan{allocations_, {}, totals_.tempBytes, totals_.tempLowerBoundBytes};
    plan.slices.resize(module.instructionIdLimit());
    for (const CompId computation : aliasing_.computations()) {
      for (const InstrId id : module[computation].instructions) {
        for (const ValueId value : aliasing_.valuesAt(id)) {
          plan.slices[indexOf(id)].push_back(value == kNoValue ? BufferSlice{} : sliceOf(value));
        }
      }
    }
    return plan;
  }

  // At a tick where one value hands its slice to another, the block is the newcomer's.
  std::vector<MemoryReport::Block> blocks() const {
    std::vector<MemoryReport::Block> blocks;
    for (const ValueId set : sets_.leaders()) {
      const std::size_t first = blocks.size();
      for (const auto& [begin, range] : sets_[set].ranges) {
        const Value& value = aliasing_[range.value];
        const bool follows = blocks.size() > first;
        if (follows && value.kind == Value::Kind::Output) {
          blocks.back().liveOut = true;
          continue;
        }
        if (follows) blocks.back().end = std::min(blocks.back().end, tickOf(begin));
        blocks.push_back({value.instruction, value.leaf, sliceOf(range.value), tickOf(begin), tickOf(range.end) + 1,
                          range.lastUser});
      }
    }
    std::erase_if(blocks, [](const MemoryReport::Block& block) { return block.begin >= block.end; });
    return blocks;
  }

 private:
  BufferSlice sliceOf(ValueId value) const {
    BufferSlice slice = slices_[sets_.leader(value)];
    slice.size = aliasing_[value].bytes;
    return slice;
  }
  bool isPlaced(ValueId set) const { return slices_[set].allocation >= 0; }
  Allocation::Kind kindOf(ValueId set) const { return allocations_[slices_[set].allocation].kind; }

  int allocate(const Allocation& allocation) {
    if (allocation.kind == Allocation::Kind::Temporary) {
      totals_.tempBytes += allocation.size;
      ++totals_.tempAllocations;
    }
    allocations_.push_back(allocation);
    return static_cast<int>(allocations_.size()) - 1;
  }

  void mergeColours(const ColouredSets& coloured) {
    std::vector<ValueId> firstOfColour(coloured.colouring.colourCount, kNoValue);
    for (std::size_t node = 0; node < coloured.values.size(); ++node) {
      ValueId& first = firstOfColour[coloured.colouring.sets[node].colour];
      if (first == kNoValue) first = coloured.values[node];
      sets_.unite(first, coloured.values[node]);
    }
  }

  // A parameter that is offered with no output named takes the first one of its size that is made after it dies.
  void giveOutputsToDonors() {
    std::map<std::int64_t, std::multimap<int, ValueId>> outputs;  // By size, then by when they are first written.
    const std::vector<ValueId> leaders = sets_.leaders();
    for (const ValueId set : leaders) {
      if (sets_[set].output != kNoValue && sets_[set].given == kNoValue) {
        outputs[sets_[set].bytes].emplace(sets_[set].ranges.begin()->first, set);
      }
    }
    for (const ValueId set : leaders) {
      const StorageSets::Set& donor = sets_[set];
      if (donor.given == kNoValue || donor.readOnly || donor.output != kNoValue) continue;
      std::multimap<int, ValueId>& candidates = outputs[donor.bytes];
      const auto output = candidates.upper_bound(donor.ranges.rbegin()->second.end);
      if (output == candidates.end()) continue;
      sets_.unite(set, output->second);
      candidates.erase(output);
    }
  }

  void placeIfFixed(ValueId leader) {
    const StorageSets::Set& set = sets_[leader];
    if (set.given != kNoValue) {
      const Value& given = aliasing_[set.given];
      const bool isConstant = given.kind == Value::Kind::Constant;
      slices_[leader].allocation = allocate({isConstant ? Allocation::Kind::Constant : Allocation::Kind::Parameter,
                                             set.bytes, given.instruction, given.leaf, !given.readOnly});
    } else if (set.output != kNoValue) {
      slices_[leader].allocation = allocate({Allocation::Kind::Output, set.bytes});
    }
  }

  void placeAlone(ValueId set) {
    if (!isPlaced(set)) slices_[set].allocation = allocate({Allocation::Kind::Temporary, sets_[set].bytes});
  }

  std::vector<HeapItem> itemsOf(absl::Span<const ValueId> leaders) const {
    std::vector<HeapItem> items;
    items.reserve(leaders.size());
    for (const ValueId set : leaders) items.push_back({sets_[set].bytes, sets_.spans(set)});
    return items;
  }

  // Returns the sets that found no room.
  std::vector<ValueId> lodgeInOutputs(absl::Span<const ValueId> leaders) {
    std::vector<ValueId> hosts;
    std::vector<ValueId> guests;
    for (const ValueId set : leaders) {
      if (!isPlaced(set)) {
        guests.push_back(set);
      } else if (!sets_[set].readOnly && kindOf(set) != Allocation::Kind::Temporary) {
        hosts.push_back(set);
      }
    }
    const std::vector<std::optional<Lodging>> lodgings = lodge(itemsOf(guests), itemsOf(hosts), alignment_);
    for (std::size_t guest = 0; guest < guests.size(); ++guest) {
      if (const std::optional<Lodging>& lodging = lodgings[guest]) {
        slices_[guests[guest]] = {slices_[hosts[lodging->host]].allocation, lodging->offset};
      }
    }
    std::erase_if(guests, [&](ValueId set) { return isPlaced(set); });
    return guests;
  }

  void pack(absl::Span<const ValueId> leaders) {
    if (leaders.empty()) return;
    const HeapLayout heap = packHeap(itemsOf(leaders), alignment_);
    const int allocation = allocate({Allocation::Kind::Temporary, heap.bytes});
    for (std::size_t item = 0; item < leaders.size(); ++item) slices_[leaders[item]] = {allocation, heap.offsets[item]};
  }

  const Aliasing& aliasing_;
  StorageSets sets_;
  std::int64_t alignment_;
  std::vector<Allocation> allocations_;
  std::vector<BufferSlice> slices_;  // By leader, without sizes.
  MemoryReport::Totals totals_;
};

// Far past any machine, and small enough that no offset or total wraps.
absl::Status checkTotalBytes(const Aliasing& aliasing) {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 61;
  std::int64_t total = 0;
  for (ValueId value = 0; value < aliasing.valueCount(); ++value) {
    total += aliasing[value].bytes;
    if (total > kMostBytes) return absl::ResourceExhaustedError("the module's arrays add up to over 2^61 bytes");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Assignment> assignBuffers(const Module& module, const AssignmentOptions& options) {
  constexpr absl::string_view kAdvice = "; run copy-insertion before buffer-assignment";
  if (!calleesArePrivate(module)) return badInput("two calls share a computation", kAdvice);
  const Aliasing aliasing(module);
  RETURN_IF_ERROR(checkTotalBytes(aliasing));
  const Liveness liveness(module, aliasing, listedOrders(module, aliasing));
  StorageSets sets(aliasing, liveness);
  for (const Tie& tie : aliasing.ties()) {
    if (sets.clash(tie.source, tie.target)) {
      return badInput(module[aliasing[tie.target].instruction].name, " needs a copy of ",
                      module[aliasing[tie.source].instruction].name, kAdvice);
    }
    sets.unite(tie.source, tie.target);
  }

  ColouredSets coloured = colourColocatedSets(module, aliasing, sets);
  const bool colours = options.assigner == Assigner::Colouring;
  const Placement chosen(aliasing, sets, colours ? &coloured : nullptr, options.alignment);
  MemoryReport::Totals other = chosen.totals();
  other.assigner = colours ? "heap" : "colouring";
  // With no colocated sets the two assigners are one.
  if (!coloured.values.empty()) {
    other = Placement(aliasing, std::move(sets), colours ? nullptr : &coloured, options.alignment).totals();
  }

  Assignment result{
      .plan = chosen.plan(module),
      .report = {
          .blocks = chosen.blocks(), .colouring = std::move(coloured.colouring), .totals = {chosen.totals(), other}}};
  for (const Liveness::Tick& tick : liveness.ticks()) result.report.timeline.push_back({tick.instruction, tick.ends});
  measureLiveBytes(result.report, result.plan);
  RETURN_IF_ERROR(checkBufferPlan(module, result.plan, options.alignment));
  return result;
}

}  // namespace fusescope
