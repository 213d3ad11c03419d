#pragma once

#include <cstdint>
#include <vector>

#include "engine/hlo/ids.h"

namespace fusescope {

struct BufferSlice {
  int allocation = -1;
  std::int64_t offset = 0, size = 0;
  bool operator==(const BufferSlice&) const = default;
};

struct Allocation {
  enum class Kind : std::uint8_t { Parameter, Constant, Output, Temporary };

  Kind kind = Kind::Temporary;
  std::int64_t size = 0;
  // The parameter or constant whose values it holds when a run starts, and which leaf of it.
  InstrId source = InstrId::None;
  int sourceLeaf = 0;
  bool donated = false;  // A parameter that a run overwrites.
};

// Where every array of a scheduled module lives: all that a back end needs to run it. Positions that must share
// (through while, call, conditional, tuples, bitcasts and in-place updates) have one slice, so control flow moves
// no data and tuples need no tables.
struct BufferPlan {
  std::vector<Allocation> allocations;
  // By indexOf(InstrId), then by leaf number, for each instruction of a sequential computation. A token has none:
  // its allocation is -1.
  std::vector<std::vector<BufferSlice>> slices;
  std::int64_t tempBytes = 0;
  std::int64_t tempLowerBoundBytes = 0;

  const BufferSlice& slice(InstrId id, int leaf = 0) const { return slices[indexOf(id)][leaf]; }
};

}  // namespace fusescope
