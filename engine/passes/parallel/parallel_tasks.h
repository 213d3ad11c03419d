#pragma once

#include "engine/hlo/editor.h"
#include "engine/passes/parallel/xla_tasks.h"

namespace fusescope {

enum class Partitioning : std::uint8_t {
  Own,  // Changes nothing, so that the back end cuts each kernel by our rule.
  Xla,  // Stores XLA's counts on each kernel that it cuts, which the rule of 2018 also outlines.
};

// Works out how both rules cut every kernel. One that already carries partitions keeps them.
absl::StatusOr<PartitionLog> assignParallelTasks(Editor& edit, const XlaTaskOptions& options,
                                                 Partitioning partitioning);

// For a module that XLA compiled: the partitions that it carries, beside what our rule would do.
PartitionLog readPartitions(const Module& module, std::int64_t cores);

}  // namespace fusescope
