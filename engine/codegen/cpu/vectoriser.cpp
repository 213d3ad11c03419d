#include "engine/codegen/cpu/vectoriser.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <absl/container/flat_hash_map.h>

#include "engine/codegen/cpu/memory_hints.h"

namespace fusescope::cpu {
namespace {

using namespace ir;

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kTranscendentalCost = 16;
// What one step of a reduction takes when the next must wait for it.
constexpr double kAccumulateLatency = 3;
constexpr double kGatherOverhead = 14;
constexpr int kMostUnrolled = 4;

// Costs are in instructions, for one run of a block.
class Vectoriser {
 public:
  Vectoriser(const Kernel& kernel, const VectorUnit& unit, bool unrolls)
      : kernel_(kernel), unit_(unit), unrolls_(unrolls) {}

  // Gives the cost with the best choice, which it makes.
  double choose(Block& block, int accumulators) {
    double total = 0;
    for (Statement& statement : block) {
      if (auto* reduce = std::get_if<Reduce>(&statement.is)) {
        total += choose(reduce->body, accumulatorsOf(reduce->reductions));
      } else if (auto* loop = std::get_if<For>(&statement.is)) {
        total += choose(*loop, accumulators);
      } else {
        total += cost(statement, Variable::None, 1);
      }
    }
    return total;
  }

  double scalarCost(const Block& block) const { return cost(block, Variable::None, 1); }

 private:
  struct Summary {
    int widest = 4, narrowestStored = 8;  // Bytes.
    int accumulators = 0;
    double work = 0;
    double latency = 0;  // Of the longest chain of values, in the instructions that could start meanwhile.
  };

  int accumulatorsOf(const std::vector<int>& reductions) const {
    int count = 0;
    for (const int id : reductions) count += static_cast<int>(kernel_.reductions[id].results.size());
    return count;
  }

  double latencyOf(const Compute& compute) const {
    absl::flat_hash_map<Value, double> ends;
    double longest = 0;
    for (const Value value : compute.values) {
      const ValueInfo& info = kernel_[value];
      double start = 0;
      for (const Value operand : info.operands) start = std::max(start, ends[operand]);
      const bool slow = hasTrait(info.opcode, kTranscendental) || info.opcode == Opcode::Divide;
      longest = std::max(longest, ends[value] = start + (slow ? 80 : isFloat(info.type) ? 8 : 2));
    }
    return longest;
  }

  Summary summarise(const For& statement) const {
    Summary summary;
    int values = 0;
    int wideValues = 0;
    forEachStatement(statement.body, [&](const Statement& inner) {
      if (const auto* compute = std::get_if<Compute>(&inner.is)) {
        summary.work += cost(inner, Variable::None, 1);
        summary.latency = std::max(summary.latency, latencyOf(*compute));
        for (const Value value : compute->values) {
          if (!kernel_.varies(value, statement.loop.variable)) continue;
          ++values;
          wideValues += byteWidth(kernel_.typeOf(value)) > 4 ? 1 : 0;
        }
      } else if (const auto* reduce = std::get_if<Reduce>(&inner.is)) {
        summary.accumulators = std::max(summary.accumulators, accumulatorsOf(reduce->reductions));
      } else if (const auto* store = std::get_if<Store>(&inner.is)) {
        for (const Write& write : store->writes)
          summary.narrowestStored = std::min(summary.narrowestStored, byteWidth(kernel_[write.buffer].type));
      }
    });
    // A few wide values, such as the counters of random bits, take two registers each.
    if (4 * wideValues > values) summary.widest = 8;
    return summary;
  }

  int unrolling(const Summary& summary, std::int64_t vectors, int accumulators) const {
    constexpr double kSmallBody = 96;
    constexpr double kLargestUnrolledBody = 600;
    if (!unrolls_) return 1;
    accumulators = std::max(accumulators, summary.accumulators);
    int wanted = summary.work <= kSmallBody || summary.narrowestStored < 4 ? 2 : 1;
    // The processor looks too little ahead to overlap the trips of a long body by itself.
    if (summary.work > kSmallBody / 2 && summary.work <= kLargestUnrolledBody && summary.latency > summary.work)
      wanted = summary.latency > 2.5 * summary.work && unit_.registers > 16 ? kMostUnrolled : 2;
    if (accumulators > 0)
      wanted =
          std::clamp(unit_.registers / 4 / accumulators, 1, summary.work <= kSmallBody / 4 ? kMostUnrolled : wanted);
    int factor = static_cast<int>(std::bit_floor(static_cast<unsigned>(wanted)));
    // A short loop should not end in a wide tail that is mostly idle.
    while (factor > 1 && vectors % factor != 0 && vectors < 8 * factor) factor /= 2;
    return factor;
  }

  // In one trip, by the loads that will come from transposed strips.
  double savedByStrips(const For& outer) const {
    constexpr double kTransposingCost = 8;
    double saved = 0;
    for (const auto& [load, inner] : findCrossingLoads(kernel_, outer)) {
      const int lanes = std::min(inner->lanes, unit_.bytes / 4);
      saved += static_cast<double>(inner->trips) / lanes * (kGatherOverhead + lanes - kTransposingCost);
    }
    return saved;
  }

  // `accumulators` is how many the loop carries, if it belongs to a reduction.
  double choose(For& statement, int accumulators) {
    Loop& loop = statement.loop;
    const auto trips = static_cast<double>(loop.trips);
    const double body = choose(statement.body, accumulators);
    const double inside = trips * (1 + body - savedByStrips(statement));
    // The next trip of a tiny loop would wait long to read what a masked store wrote.
    if (loop.ordered || loop.trips < (unrolls_ ? 2 : 4)) return inside;

    const Summary summary = summarise(statement);
    const int lanes = static_cast<int>(
        std::min<std::uint64_t>(unit_.bytes / summary.widest, std::bit_ceil(static_cast<std::uint64_t>(loop.trips))));
    const std::int64_t vectors = (loop.trips + lanes - 1) / lanes;
    const double across = accumulators * (3 * std::log2(lanes) + 2);
    const double idle = loop.trips % lanes != 0 && !unit_.masks ? lanes : 0;
    if (static_cast<double>(vectors) * (1 + cost(statement.body, loop.variable, lanes)) + across + idle >= inside)
      return inside;
    clear(statement.body);
    loop.lanes = lanes * unrolling(summary, vectors, accumulators);
    return static_cast<double>(vectors) * (1 + cost(statement.body, loop.variable, lanes)) + across + idle;
  }

  static void clear(Block& block) {
    for (Statement& statement : block) {
      if (auto* reduce = std::get_if<Reduce>(&statement.is)) clear(reduce->body);
      if (auto* loop = std::get_if<For>(&statement.is)) {
        loop->loop.lanes = 1;
        clear(loop->body);
      }
    }
  }

  double accessCost(Index address, Variable lane, int lanes, bool loads) const {
    const std::optional<std::int64_t> stride = kernel_.stride(address, lane);
    if (!stride) return kGatherOverhead + 2.0 * lanes;
    if (*stride >= -1 && *stride <= 1) return *stride < 0 ? 2 : 1;
    if (loads && *stride > 0 && *stride <= kWidestShuffledStride) return 2.0 * static_cast<double>(*stride);
    if (unit_.masks && *stride > 0 && *stride <= kWidestShuffledStride) return 2.5 * static_cast<double>(*stride);
    return kGatherOverhead + (loads ? lanes : 2.0 * lanes);
  }

  double cost(const Block& block, Variable lane, int lanes) const {
    double total = 0;
    for (const Statement& statement : block) total += cost(statement, lane, lanes);
    return total;
  }

  double cost(const Statement& statement, Variable lane, int lanes) const {
    double total = 0;
    if (const auto* compute = std::get_if<Compute>(&statement.is)) {
      for (const Value value : compute->values) {
        const ValueInfo& info = kernel_[value];
        total += info.kind == ValueInfo::Kind::Load       ? accessCost(info.index, lane, lanes, true)
                 : hasTrait(info.opcode, kTranscendental) ? kTranscendentalCost
                                                          : 1;
      }
    } else if (const auto* store = std::get_if<Store>(&statement.is)) {
      for (const Write& write : store->writes) total += accessCost(write.address, lane, lanes, false);
    } else if (const auto* inner = std::get_if<For>(&statement.is)) {
      if (kernel_.varies(inner->loop.begin, lane) || kernel_.varies(inner->loop.end, lane)) return kNever;
      total = static_cast<double>(std::max<std::int64_t>(inner->loop.trips, 1)) * (1 + cost(inner->body, lane, lanes));
    } else if (const auto* reduce = std::get_if<Reduce>(&statement.is)) {
      total = cost(reduce->body, lane, lanes);
    } else if (const auto* accumulate = std::get_if<Accumulate>(&statement.is)) {
      total = std::max<double>(kAccumulateLatency, accumulatorsOf(accumulate->reductions));
    }
    return total;
  }

  const Kernel& kernel_;
  VectorUnit unit_;
  bool unrolls_;
};

}  // namespace

void vectorise(Kernel& kernel, const VectorUnit& unit, bool unrolls) {
  // Vectors would save it less than its readers lose in waiting for a masked store.
  constexpr double kMostInstructionsOfScalarKernel = 100;
  Vectoriser vectoriser(kernel, unit, unrolls);
  double instructions = 0;
  for (const Stage& stage : kernel.stages) instructions += vectoriser.scalarCost(stage.body);
  if (!unrolls && instructions <= kMostInstructionsOfScalarKernel) return;
  for (Stage& stage : kernel.stages) vectoriser.choose(stage.body, 0);
}

}  // namespace fusescope::cpu
