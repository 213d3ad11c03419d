#include "engine/pipeline/pipeline.h"

#include <algorithm>

#include "engine/base/cancellation.h"
#include "engine/base/stopwatch.h"
#include "engine/hlo/verifier.h"
#include "engine/options/flags.h"
#include "engine/pipeline/overrides.h"
#include "engine/pipeline/pass_families.h"

namespace fusescope {
namespace {

// All of the options that the pass may read, as text.
std::string readBy(const PassInfo& pass, Options options) {
  if ((pass.traits & (kFuses | kPlansMemory)) == 0) return "";
  const auto last = (pass.traits & kFuses) != 0 ? SettingInfo::Scope::Fusion : SettingInfo::Scope::Memory;
  std::erase_if(options.settings, [&](const auto& setting) { return findSetting(setting.first)->scope > last; });
  return describeOptions(options) + options.target.description;
}

}  // namespace

class PassRunner {
 public:
  // With a pipeline, the trace is its start, and steps are shared with its other runs.
  PassRunner(Trace trace, const Options& options, const Progress& progress, const Pipeline* pipeline = nullptr)
      : trace_(std::move(trace)), options_(options), progress_(progress), pipeline_(pipeline) {}

  const Trace& trace() const { return trace_; }

  void expect(const std::vector<Stage>& stages) {
    for (const Stage& stage : stages) expected_ += std::ssize(stage.passes);
  }

  absl::Status run(const std::vector<Stage>& stages) {
    for (const Stage& stage : stages) {
      bool changed = true;
      for (int round = 0; changed && round < stage.maxRounds; ++round) {
        if (round > 0) expect({stage});
        changed = false;
        for (const std::string& name : stage.passes) {
          const PassInfo* pass = catalogue().findPass(name);
          FUSESCOPE_CHECK(pass != nullptr);
          RETURN_IF_ERROR(run(*pass));
          changed |= trace_.last().changed();
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status run(const PassInfo& pass) {
    if (progress_.stop.stop_requested()) return absl::CancelledError("cancelled");
    if (progress_.beforePass) progress_.beforePass(pass.name, done_, std::max(expected_, done_ + 1));
    ++done_;
    if ((pass.traits & kSearches) != 0) pipeline_ = nullptr;
    ASSIGN_OR_RETURN(std::shared_ptr<const Step> step, pipeline_ == nullptr ? make(pass) : recallOrMake(pass));
    trace_.steps.push_back(std::move(step));
    if (progress_.afterStep) progress_.afterStep(trace_);
    return absl::OkStatus();
  }

  absl::Status handOver(const HeuristicInfo& heuristic) {
    pipeline_ = nullptr;
    RETURN_IF_ERROR(runCancellable(progress_.stop, [&]() -> absl::Status {
      ASSIGN_OR_RETURN(trace_, heuristic.takeOver(trace_, options_, progress_));
      return absl::OkStatus();
    }));
    if (progress_.afterStep) progress_.afterStep(trace_);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::shared_ptr<const Step>> recallOrMake(const PassInfo& pass) {
    absl::StrAppend(&path_, pass.name, "(", readBy(pass, options_), ")\n");
    std::unique_lock lock(pipeline_->mutex_);
    std::erase_if(pipeline_->known_, [](const auto& entry) { return entry.second.expired(); });
    if (std::shared_ptr<const Step> known = pipeline_->known_[path_].lock()) return known;
    lock.unlock();
    ASSIGN_OR_RETURN(std::shared_ptr<const Step> step, make(pass));
    lock.lock();
    pipeline_->known_[path_] = step;
    return step;
  }

  absl::StatusOr<std::shared_ptr<const Step>> make(const PassInfo& pass) const {
    const Stopwatch clock;
    Step step{.pass = pass.name};
    RETURN_IF_ERROR(runCancellable(progress_.stop, [&] { return fill(step, pass); }));
    step.seconds = clock.seconds();
    return std::make_shared<const Step>(std::move(step));
  }

  absl::Status fill(Step& step, const PassInfo& pass) const {
    ASSIGN_OR_RETURN(const Device device, options_.device());
    const Settings settings = options_.inForce();
    Editor edit(trace_.last().module);
    PassContext context{edit, options_, device, settings, trace_, step};
    RETURN_IF_ERROR(pass.run(context));
    Edit result = std::move(edit).finish();
    step.module = std::move(result.module);
    step.provenance = std::move(result.provenance);
    absl::Status sound = step.changed() ? verifyEdited(step.module, trace_.last().module) : absl::OkStatus();
    if (sound.ok()) return sound;
    return absl::InternalError(absl::StrCat("the pass ", pass.name,
                                            " left a broken module, which is a fault of Fusescope: ", sound.message()));
  }

  Trace trace_;
  const Options& options_;
  const Progress& progress_;
  const Pipeline* pipeline_;
  std::string path_;
  int done_ = 0, expected_ = 0;
};

absl::StatusOr<Trace> Pipeline::run(const Options& options, const Progress& progress) const {
  RETURN_IF_ERROR(validate(options));
  const Module& module = start_.last().module;
  RETURN_IF_ERROR(findPairs(start_.input(), options.overrides));

  const bool fusesAfresh = !options.passes && (options.heuristic || !module.header.isScheduled);
  const bool reorders = fusesAfresh || forcesAny(options);
  const HeuristicInfo& heuristic = *catalogue().findHeuristic(options.heuristicOrDefault());
  const bool handsOver = fusesAfresh && heuristic.takeOver;
  std::vector<Stage> before;
  std::vector<Stage> fusing;
  std::vector<Stage> after;
  if (options.passes) {
    fusing = {{*options.passes}};
  } else {
    if (fusesAfresh) before = simplifyStages();
    if (reorders && module.header.isScheduled) before.insert(before.begin(), {{"drop-schedule"}});
    if (fusesAfresh && !handsOver) fusing = heuristic.stages(options);
    after = backendStages(options, !reorders);
  }
  if (!handsOver) fusing = withForcedFusion(std::move(fusing), options);

  PassRunner runner({options.target.nameOrDefault(), start_.steps, start_.xlaVersion}, options, progress, this);
  if (progress.afterStep) progress.afterStep(runner.trace());
  for (const auto* stages : {&before, &fusing, &after}) runner.expect(*stages);
  RETURN_IF_ERROR(runner.run(before));
  RETURN_IF_ERROR(handsOver ? runner.handOver(heuristic) : runner.run(fusing));
  if (progress.afterFusion && !after.empty()) progress.afterFusion(runner.trace());
  RETURN_IF_ERROR(runner.run(after));
  return runner.trace();
}

absl::StatusOr<Trace> runPipeline(const Module& module, const Options& options, const Progress& progress) {
  return Pipeline(traceOf(module, options)).run(options, progress);
}

Trace traceOf(Module module, const Options& options) {
  return {options.target.nameOrDefault(),
          {std::make_shared<const Step>(Step{.pass = "input", .module = std::move(module)})}};
}

absl::StatusOr<Trace> withStages(Trace trace, const std::vector<Stage>& stages, const Options& options,
                                 const Progress& progress) {
  PassRunner runner(std::move(trace), options, progress);
  runner.expect(stages);
  RETURN_IF_ERROR(runner.run(stages));
  return runner.trace();
}

absl::StatusOr<Trace> withPass(Trace trace, const PassInfo& pass, const Options& options, const Progress& progress) {
  PassRunner runner(std::move(trace), options, progress);
  RETURN_IF_ERROR(runner.run(pass));
  return runner.trace();
}

absl::StatusOr<Trace> withBuffers(Trace trace, const Options& options, const Progress& progress) {
  if (trace.last().buffers) return trace;
  const Stage stage = memoryStage(trace.last().module.header.isScheduled);
  return withStages(std::move(trace), {stage}, options, progress);
}

absl::StatusOr<Trace> withOwnBuffers(const Trace& trace, const Options& options, const Progress& progress) {
  return withBuffers(trace.last().dump ? traceOf(trace.last().module, options) : trace, options, progress);
}

absl::StatusOr<Trace> reassignBuffers(Module planned, const Options& options) {
  return withStages(traceOf(std::move(planned), options), {{{"buffer-assignment"}}}, options);
}

}  // namespace fusescope
