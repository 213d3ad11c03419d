#pragma once

#include <optional>
#include <vector>

#include "engine/kernel/cost/node_costs.h"
#include "engine/kernel/schedule/digits.h"
#include "engine/kernel/schedule/task_split.h"

// How the CPU back end goes through a kernel. A kernel is a row of stages. A stage walks tiles along some axes, and
// for each tile takes its steps in turn; what one step holds for the next stays in the cache. Any kernel has a
// schedule: what cannot share tiles with its readers is held whole by an earlier stage.
namespace fusescope::ir {

struct CpuStep {
  enum class Kind : std::uint8_t {
    Hold,        // Computes a node into memory.
    Accumulate,  // A reduce across tiles. Each task keeps partial results, which are combined after the stage.
    Write,       // Computes an output.
    Scatter,     // A scatter or a select-and-scatter, alone in its stage.
  };

  Kind kind = Kind::Hold;
  NodeId node = NodeId::None;
  int output = -1;             // Of Write.
  bool whole = false;          // It is held in an output or in shared scratch, and not just for one tile.
  Digits digits;               // In spaceOf().
  int level = 0;               // Steps of one level do not read each other.
  Side columns = Side::Right;  // The side of a matrix product that runs along the vectors.
};

struct CpuAxis {
  std::int64_t dimension = 0;  // Of the stage's TaskSplit.
  std::int64_t extent = 1, tile = 1;
  bool dropped = false;  // Only while the stage is being formed.
};

// What a stage does, for estimating its time.
struct CpuWork {
  struct Transfer {
    double bytes = 0, arrayBytes = 0;
    bool written = false;
  };
  double operations = 0, products = 0;
  // The same as a CPU feels them: with loads, shuffles, short loops, wide types and idle lanes.
  double effort = 0, productLanes = 0;
  std::vector<Transfer> transfers;  // To and from memory.
};

struct CpuStage {
  std::vector<CpuAxis> axes;  // Outermost first.
  std::vector<CpuStep> steps;
  TaskSplit split;
  bool tiled = false;     // Otherwise a task's share is one tile.
  double operations = 0;  // A rough count, known while the stage is being formed.
  std::int64_t tileScratchBytes = 0;
  CpuWork work;
};

// The node whose elements fill an output, seen through views, and the layout in which they do.
struct Home {
  NodeId node = NodeId::None;
  const Shape* shape = nullptr;
  bool inPlace = false;  // The node is an update or a scatter, and the output already holds its operand.
  bool copied = false;   // If the node is held, it is held elsewhere, as a tile with a halo must be.
};

struct CpuSchedule {
  std::vector<Home> homes;  // By output.
  std::vector<CpuStage> stages;
  std::vector<NodeCost> costs;
  std::int64_t cores = kDefaultCpuCount;
  double magnification = 1;
  std::optional<TaskSplit> partition;   // XLA's, of the first output.
  std::int64_t sharedScratchBytes = 0;  // Of nodes that are held whole, outside the outputs.

  // The first output in which the node can be held, or -1.
  int outputOf(NodeId node) const;
};

// For the graph of that kernel. Follows its outer_dimension_partitions, if it has any. With a `magnification`, each
// element counts as that many, so that tests get the tiles and tasks of large arrays from small ones.
CpuSchedule scheduleForCpu(const FusedGraph& graph, const Instruction& kernel, std::int64_t cores,
                           double magnification = 1);
// For the graph of a kernel that is only planned.
CpuSchedule scheduleForCpu(const FusedGraph& graph, std::int64_t cores);

// The array whose elements a step walks: a reduce's input if it accumulates, the updates of a scatter, else its node.
const Shape& spaceOf(const FusedGraph& graph, const CpuStep& step);

// The node under any reshapes and bitcasts that leave its bytes as they are.
NodeId underViews(const FusedGraph& graph, NodeId id);

}  // namespace fusescope::ir
