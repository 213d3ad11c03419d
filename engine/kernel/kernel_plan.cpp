#include "engine/kernel/kernel_plan.h"

namespace fusescope {

std::string toString(const KernelPlan& plan) {
  std::string text;
  for (const KernelPlan::Stage& stage : plan.stages) {
    const std::int64_t tasks = stage.tasks.taskCount();
    absl::StrAppend(&text, stage.purpose, ": ", tasks, tasks == 1 ? " task" : " tasks");
    int depth = -1;
    for (const KernelPlan::Loop& loop : stage.loops) {
      absl::StrAppend(&text, depth < 0 ? "; loops " : loop.depth > depth ? " > " : ", then ", loop.trips);
      if (loop.lanes > 1) {
        absl::StrAppend(&text, " (", loop.reduces ? "reduces, " : "", loop.lanes, " lanes)");
      } else if (loop.reduces) {
        text += " (reduces)";
      }
      depth = loop.depth;
    }
    text += "\n";
  }
  return text;
}

}  // namespace fusescope
