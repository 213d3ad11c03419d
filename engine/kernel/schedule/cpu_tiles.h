#pragma once

#include "engine/kernel/schedule/cpu_schedule.h"

namespace fusescope::ir {

// The most that a matrix product's packed operand may take if it is to stay in the cache for many tiles.
inline constexpr std::int64_t kResidentBytes = 512 * 1024;
// Moving an element to or from memory, in operations.
inline constexpr double kMoveCost = 6;

// Sets the tile along each axis that is not dropped, and what follows from the tiles. `crossed` marks the axes along
// which some large operand lies in memory. Each tile of a product packs its operands again, so with few `cores` it gets
// as few as two for each.
//
// False if the steps had better not share a stage: they hold too much, leave cores idle, read in narrow strips, or
// pack a matrix too often.
bool chooseTiles(const FusedGraph& graph, CpuStage& stage, const std::vector<bool>& crossed, double magnification,
                 std::int64_t cores);

// Whether the terms of a dot's sums are neighbours in that operand.
bool contractsAlongMemory(const FusedGraph& graph, const Node& product, Side side);

// How many tasks a stage may have before its partial results outweigh the gain.
std::int64_t mostTasks(const FusedGraph& graph, const CpuStage& stage);

}  // namespace fusescope::ir
