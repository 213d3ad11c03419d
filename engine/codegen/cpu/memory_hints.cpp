#include "engine/codegen/cpu/memory_hints.h"

#include <algorithm>

#include "engine/codegen/cpu/vectoriser.h"

namespace fusescope::cpu {
namespace {

using namespace ir;

// A smaller operand is likely to be in a near cache already.
constexpr std::int64_t kFewestPrefetchedBytes = std::int64_t{4} << 20;
// The strips of one loop live on the stack, so this is their length in all.
constexpr std::int64_t kLongestStrips = 4096;
constexpr std::size_t kMostStrips = 4;
constexpr std::int64_t kShortestStrip = 16;

// One step of a tile.
struct Nest {
  double work = 0;
  std::vector<std::pair<Value, std::int64_t>> streams;  // Loads, with the elements that each covers in a tile.
};

void survey(const Kernel& kernel, const Statement& statement, std::vector<const Loop*>& loops, Nest& nest) {
  if (const auto* reduce = std::get_if<Reduce>(&statement.is)) {
    for (const Statement& inner : reduce->body) survey(kernel, inner, loops, nest);
  } else if (const auto* loop = std::get_if<For>(&statement.is)) {
    loops.push_back(&loop->loop);
    for (const Statement& inner : loop->body) survey(kernel, inner, loops, nest);
    loops.pop_back();
  } else if (const auto* compute = std::get_if<Compute>(&statement.is)) {
    double trips = 1;
    for (const Loop* around : loops) trips *= static_cast<double>(around->trips);
    const auto vector = std::ranges::find_if(loops, [](const Loop* around) { return around->lanes > 1; });
    for (const Value value : compute->values) {
      const ValueInfo& info = kernel[value];
      nest.work += trips * (hasTrait(info.opcode, kTranscendental) ? 16 : 1);
      if (info.kind != ValueInfo::Kind::Load || vector == loops.end() ||
          kernel.stride(info.index, (*vector)->variable) != 1)
        continue;
      const Buffer& buffer = kernel[static_cast<BufferId>(info.first)];
      if (buffer.kind != Buffer::Kind::Operand || buffer.bytes() < kFewestPrefetchedBytes) continue;
      std::int64_t span = 1;
      for (const Loop* around : loops)
        span = std::max(span, around->trips * kernel.stride(info.index, around->variable).value_or(0));
      nest.streams.emplace_back(value, span);
    }
  }
}

bool isNest(const Statement& statement) {
  return std::holds_alternative<For>(statement.is) || std::holds_alternative<Reduce>(statement.is);
}

// The body of the innermost loop over tiles, which are the ordered loops around all else.
const Block* tileOf(const Block& block) {
  const auto* loop = block.empty() ? nullptr : std::get_if<For>(&block.back().is);
  if (loop == nullptr || !loop->loop.ordered) return nullptr;
  const Block* inner = tileOf(loop->body);
  return inner != nullptr ? inner : &loop->body;
}

// Short pieces of rows that lie far apart, as a panel of a matrix is, end before the processor has seen a stream.
void findStrips(const Kernel& kernel, const Stage& stage, absl::flat_hash_map<Value, std::int64_t>& distances) {
  constexpr std::int64_t kRowsAhead = 12;
  constexpr std::int64_t kLongestPiece = 1024;
  constexpr std::int64_t kFewestBytes = std::int64_t{512} << 10;
  forEachStatement(stage.body, [&](const Statement& statement) {
    const auto* rows = std::get_if<For>(&statement.is);
    const auto* piece = rows == nullptr || rows->body.empty() ? nullptr : std::get_if<For>(&rows->body.back().is);
    const auto* compute =
        piece == nullptr || piece->body.empty() ? nullptr : std::get_if<Compute>(&piece->body.front().is);
    if (compute == nullptr || piece->loop.lanes == 1 || rows->loop.trips < 4 * kRowsAhead) return;
    for (const Value value : compute->values) {
      const ValueInfo& info = kernel[value];
      if (info.kind != ValueInfo::Kind::Load || kernel.stride(info.index, piece->loop.variable) != 1) continue;
      const Buffer& buffer = kernel[static_cast<BufferId>(info.first)];
      const std::int64_t pitch = kernel.stride(info.index, rows->loop.variable).value_or(0);
      if (buffer.kind == Buffer::Kind::Operand && buffer.bytes() >= kFewestBytes && pitch >= 2 * piece->loop.trips &&
          piece->loop.trips * byteWidth(info.type) <= kLongestPiece)
        distances[value] = kRowsAhead * pitch;
    }
  });
}

}  // namespace

absl::flat_hash_map<Value, std::int64_t> findPrefetches(const Kernel& kernel, const Stage& stage) {
  const Block* tile = tileOf(stage.body);
  bool multiplies = false;
  forEachStatement(stage.body, [&](const Statement& statement) {
    multiplies = multiplies || std::holds_alternative<MatMul>(statement.is);
  });
  absl::flat_hash_map<Value, std::int64_t> distances;
  findStrips(kernel, stage, distances);
  if (tile == nullptr || multiplies || std::ranges::count_if(*tile, isNest) < 2) return distances;
  std::vector<Nest> nests;
  std::vector<const Loop*> loops;
  for (const Statement& statement : *tile) survey(kernel, statement, loops, nests.emplace_back());
  std::ranges::stable_sort(nests, std::greater{}, &Nest::work);

  std::vector<bool> served(kernel.buffers.size());
  for (const Nest& nest : nests) {
    for (const auto& [load, span] : nest.streams) {
      if (served[kernel[load].first]) continue;
      served[kernel[load].first] = true;
      distances.emplace(load, span);
    }
  }
  return distances;
}

std::vector<CrossingLoad> findCrossingLoads(const Kernel& kernel, const For& outer) {
  std::vector<CrossingLoad> found;
  if (outer.loop.ordered || outer.loop.trips < kShortestStrip) return found;
  std::int64_t room = kLongestStrips;
  for (const Statement& statement : outer.body) {
    const auto* reduce = std::get_if<Reduce>(&statement.is);
    const auto* inner =
        std::get_if<For>(reduce == nullptr || reduce->body.empty() ? &statement.is : &reduce->body.back().is);
    if (inner == nullptr || inner->loop.lanes < 4 || inner->loop.trips < kShortestStrip ||
        kernel.varies(inner->loop.begin, outer.loop.variable) || kernel.varies(inner->loop.end, outer.loop.variable)) {
      continue;
    }
    const auto* compute = inner->body.empty() ? nullptr : std::get_if<Compute>(&inner->body.front().is);
    for (const Value value : compute != nullptr ? ValueSpan(compute->values) : ValueSpan()) {
      const ValueInfo& info = kernel[value];
      if (info.kind != ValueInfo::Kind::Load || info.guarded || found.size() == kMostStrips || inner->loop.trips > room)
        continue;
      if (kernel.stride(info.index, outer.loop.variable) == 1 &&
          kernel.stride(info.index, inner->loop.variable) > kWidestShuffledStride) {
        found.push_back({value, &inner->loop});
        room -= inner->loop.trips;
      }
    }
  }
  return found;
}

}  // namespace fusescope::cpu
