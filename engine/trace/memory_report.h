#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/trace/buffer_plan.h"

namespace fusescope {

// Loop, call and branch state that must share one slice: a node of the interference graph.
struct ColocatedSet {
  InstrId owner = InstrId::None;  // The first while, call or conditional that shows it.
  int leaf = 0;
  std::int64_t bytes = 0;
  std::vector<InstrId> members;  // What defines its values.
  int degree = 0;                // Among the sets of its size.
  int turn = 0;                  // Its place in the order of colouring.
  int colour = 0;                // Sets of one colour are merged. No two sizes have a colour in common.
};

// Why two sets of one size cannot merge. Sets of different sizes never can, and have no entry.
struct SetConflict {
  enum class Reason : std::uint8_t { Interfere, OutputAndParameter };
  int first = 0, second = 0;
  Reason reason = Reason::Interfere;
  InstrId firstMember = InstrId::None, secondMember = InstrId::None;  // Two that are live together.
};

struct Colouring {
  std::vector<ColocatedSet> sets;
  std::vector<SetConflict> conflicts;  // Only those among the first kRecordedSets sets.
  int colourCount = 0;

  static constexpr int kRecordedSets = 200;
};

// What the views show of a buffer plan. Time is an index into `timeline`.
struct MemoryReport {
  struct Moment {
    InstrId instruction = InstrId::None;
    CompId ends = CompId::None;  // Set if this is the end of a computation that `instruction` calls, or of the entry.
  };

  // One value in its slice, from `begin` up to but not including `end`. No two blocks overlap.
  struct Block {
    InstrId instruction = InstrId::None;
    int leaf = 0;
    BufferSlice slice;
    int begin = 0, end = 0;
    InstrId lastUser = InstrId::None;
    bool liveOut = false;
  };

  struct Totals {
    std::string assigner;  // "heap" or "colouring"
    std::int64_t tempBytes = 0, tempLowerBoundBytes = 0;
    int tempAllocations = 0;
  };

  std::vector<Moment> timeline;
  std::vector<Block> blocks;
  // By time: all that is live, and the part of it in temporary allocations.
  std::vector<std::int64_t> liveBytes, liveTempBytes;
  int peak = 0;  // The first time at which most is live.
  Colouring colouring;
  std::vector<Totals> totals;  // The assigner in force comes first.
};

// Fills in the two curves and the peak from the timeline and the blocks.
void measureLiveBytes(MemoryReport& report, const BufferPlan& plan);

// Indices of the blocks that are live at that time, largest first.
std::vector<int> blocksLiveAt(const MemoryReport& report, int time);

}  // namespace fusescope
