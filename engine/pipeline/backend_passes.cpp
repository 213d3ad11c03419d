#include <algorithm>

#include "engine/hlo/units.h"
#include "engine/passes/memory/buffer_assignment.h"
#include "engine/passes/memory/copy_insertion.h"
#include "engine/passes/memory/scheduling.h"
#include "engine/pipeline/pass_families.h"

namespace fusescope {
namespace {

constexpr std::int64_t kCpuAlignment = 64;
constexpr std::int64_t kGpuAlignment = 256;

absl::Status runCopyInsertion(PassContext& context) {
  ASSIGN_OR_RETURN(CopyLog log, insertCopies(context.edit));
  const auto everyTrip = std::ranges::count(log.copies, CopyRecord::Frequency::EveryTrip, &CopyRecord::frequency);
  context.step.details = {{"Copies", absl::StrCat(log.copies.size())},
                          {"On every trip of a loop", absl::StrCat(everyTrip)}};
  context.step.copies = std::make_shared<const CopyLog>(std::move(log));
  return absl::OkStatus();
}

absl::Status runSchedule(PassContext& context) {
  std::optional<Scheduler> only;
  const auto* named = std::ranges::find(kSchedulerNames, absl::string_view(context.options.word("scheduler", "best")));
  if (named != kSchedulerNames.end()) only = static_cast<Scheduler>(named - kSchedulerNames.begin());
  ASSIGN_OR_RETURN(const std::vector<ScheduleTrial> trials, scheduleForMemory(context.edit, only));
  for (const ScheduleTrial& trial : trials) {
    context.step.details.push_back({absl::StrCat("Most live, ", kSchedulerNames[static_cast<int>(trial.scheduler)]),
                                    absl::StrCat(formatBytes(trial.maxLiveBytes), trial.chosen ? " (chosen)" : "")});
  }
  return absl::OkStatus();
}

absl::Status runBufferAssignment(PassContext& context) {
  const AssignmentOptions options{
      .assigner = context.options.word("buffers", "heap") == "heap" ? Assigner::Heap : Assigner::Colouring,
      .alignment = context.options.targetsGpu() ? kGpuAlignment : kCpuAlignment};
  ASSIGN_OR_RETURN(Assignment assignment, assignBuffers(context.edit.settled(), options));
  for (const MemoryReport::Totals& totals : assignment.report.totals) {
    context.step.details.push_back(
        {absl::StrCat("Temporary bytes, ", totals.assigner),
         absl::StrCat(formatBytes(totals.tempBytes), " (lower bound ", formatBytes(totals.tempLowerBoundBytes), ")")});
  }
  context.step.buffers = std::make_shared<const BufferPlan>(std::move(assignment.plan));
  context.step.memory = std::make_shared<const MemoryReport>(std::move(assignment.report));
  return absl::OkStatus();
}

}  // namespace

void addBackendPasses(Catalogue& catalogue) {
  catalogue.passes.insert(
      catalogue.passes.end(),
      {{"copy-insertion", "Copies a value where sharing its storage would overwrite something that is still needed.",
        runCopyInsertion},
       {"schedule", "Orders the instructions so that few bytes are live at once.", runSchedule},
       {"buffer-assignment", "Gives every array its place in memory.", runBufferAssignment}});
  catalogue.settings.insert(catalogue.settings.end(),
                            {{"scheduler",
                              "How instructions are ordered; best (the default) tries all three and keeps the leanest.",
                              {"best", "list", "depth-first", "post-order"}},
                             {"buffers",
                              "Where loop, call and branch state goes: into the one heap (the default), or into "
                              "allocations of its own, merged by colouring.",
                              {"heap", "colouring"}}});
}

std::vector<Stage> backendStages(const Options& /*options*/, const Module& module) {
  Stage stage;
  stage.passes.emplace_back("copy-insertion");
  if (!module.header.isScheduled) stage.passes.emplace_back("schedule");
  stage.passes.emplace_back("buffer-assignment");
  return {stage};
}

}  // namespace fusescope
