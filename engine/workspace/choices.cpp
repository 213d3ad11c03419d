#include "engine/workspace/choices.h"

#include <absl/strings/str_join.h>

#include "engine/kernel/device/host_device.h"
#include "engine/pipeline/catalogue.h"
#include "engine/worker/run.h"

namespace fusescope {
namespace {

void decideTarget(Result& result, const SourceModule& module) {
  Target& target = result.options.target;
  const bool runsOnGpu = result.backend && isGpuBackend(*result.backend);
  if (runsOnGpu && (target.name == "cpu" || target.name == kHostTarget)) {
    result.notes.push_back({Note::Kind::Warning, "the " + *result.backend + " back end needs a GPU as its target"});
    target = {};
  }
  if (target.name.empty() && (!result.backend || runsOnGpu)) target = module.target;
  if (target.name.empty() && (result.backend == "cpu" || result.backend == "")) target = kHostTarget;
  if (target.nameOrDefault() == "cpu") target = runsOnGpu ? "h100" : "cpu";
  if (result.backend == "") result.backend = result.options.targetsGpu() ? "gpu-sim" : "cpu";
}

}  // namespace

std::string whyOwnPasses(const Result& result) {
  const Options& options = result.options;
  if (!result.from.empty()) return "a snapshot to start from was named";
  if (options.asksForPlan() && !options.leavePlanToXla()) return "the options ask for another plan";
  if (result.backend) return "a run needs them";
  if (options.engine == Engine::Fusescope) return "they were asked for";
  if (!options.engine && !isOfSameKind(result.sourceModule(), options))
    return "XLA compiled it for another kind of device";
  return "";
}

absl::StatusOr<Options> withDescription(Options options) {
  RETURN_IF_ERROR(validate(options));
  Target& target = options.target;
  if (target.description.empty() && findBuiltInDevice(target.nameOrDefault()) == nullptr) {
    ASSIGN_OR_RETURN(Input file, readInput(target.name));
    target.description = std::move(file.text);
  }
  return options;
}

bool isOfSameKind(const SourceModule& module, const Options& options) {
  return Options{module.target}.targetsGpu() == options.targetsGpu();
}

std::optional<Note> noteOnImplied(const Options& options) {
  const SpelledSettings implied = options.implied();
  if (implied.empty()) return std::nullopt;
  const bool movesBudgets = implied.contains("revision") && !options.settings.contains("budgets");
  return Note{Note::Kind::Choice,
              absl::StrCat(options.passes ? "a list of passes" : "classic fusion on a GPU", " implies ",
                           absl::StrJoin(implied, ", ", absl::PairFormatter("=")),
                           movesBudgets ? ", and with that revision budgets=2021" : "", "; --set overrules that")};
}

absl::Status decideTargetAndEngine(Result& result) {
  const SourceModule& module = result.sourceModule();
  decideTarget(result, module);
  ASSIGN_OR_RETURN(result.options, withDescription(result.options));
  const std::string& target = result.options.target.name;
  const auto note = [&](const auto&... parts) { result.notes.push_back({Note::Kind::Choice, absl::StrCat(parts...)}); };
  if (target == Target(module.target).nameOrDefault() && !module.targetDoubt.empty())
    result.notes.push_back({Note::Kind::Input, module.targetDoubt});
  if (std::optional<Note> implied = noteOnImplied(result.options)) result.notes.push_back(*std::move(implied));
  const std::string reason = whyOwnPasses(result);
  if (result.options.engine == Engine::Xla) {
    result.engineUsed = Engine::Xla;
    if (!reason.empty())
      note("Fusescope's passes take over from XLA's ", result.from.empty() ? "just before fusion" : "there", ", since ",
           reason);
    return absl::OkStatus();
  }
  if (!result.options.xlaOptions.empty())
    result.notes.push_back({Note::Kind::Warning, "XLA's options count only with the engine xla"});
  if (module.snapshots.empty()) return absl::OkStatus();

  result.engineUsed = reason.empty() ? Engine::Dump : Engine::Fusescope;
  if (reason.empty()) {
    if (target != module.target && (target != kHostTarget || module.target != "cpu"))
      note("this is XLA's plan for ", module.target, ", with estimates for ", target,
           "; --engine fusescope plans for that");
  } else if (result.options.engine == Engine::Dump) {
    return badInput("the engine dump shows XLA's own passes, but ", reason);
  } else {
    note("these are Fusescope's passes for ", target, ", not XLA's, since ", reason,
         "; they start from XLA's snapshot '", result.from.empty() ? module.snapshots.front().pass : result.from, "'");
  }
  return absl::OkStatus();
}

}  // namespace fusescope
