#include "engine/workspace/workspace.h"

#include <filesystem>
#include <numeric>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "engine/base/stopwatch.h"
#include "engine/explain/explain.h"
#include "engine/explain/replay.h"
#include "engine/hlo/parser.h"
#include "engine/hlo/printer.h"
#include "engine/hlo/sharding.h"
#include "engine/import/profile/profile_source.h"
#include "engine/kernel/unmet_requests.h"
#include "engine/options/flags.h"
#include "engine/pipeline/overrides.h"
#include "engine/pipeline/pipeline.h"
#include "engine/trace/copy_log.h"
#include "engine/trace/dump_step.h"
#include "engine/worker/run.h"
#include "engine/workspace/choices.h"
#include "engine/xla/compilation.h"
#include "engine/xla/labels.h"

namespace fusescope {
namespace {

void addInputNotes(Result& result, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) result.notes.push_back({Note::Kind::Input, note});
}

absl::Status startForOwnPasses(Result& result) {
  const Module& input = result.trace.input();
  if (hasIgnoredShardings(input))
    addInputNotes(result,
                  {"Fusescope's passes ignore the module's shardings, and plan every array whole on one device"});
  const bool isKept = input.header.isScheduled && !result.options.asksForPlan() && result.listing->snapshots.empty();
  if (isKept) result.engineUsed = Engine::Dump;
  if (isKept || result.options.engine != Engine::Dump) return absl::OkStatus();
  return badInput("the engine dump needs a dump of XLA or a compiled module, and no options that ask for a plan");
}

absl::Status startForXla(Result& result, const std::shared_ptr<const Step>& input) {
  if (xla::isOptimised(input->module)) {
    return badInput(
        "the engine xla needs a module that XLA has not optimised yet, and this one has a schedule, fusions or "
        "bitcasts. Give it what JAX lowers, or a dump's before_optimizations file");
  }
  RETURN_IF_ERROR(findPairs(input->module, result.options.overrides));
  SourceModule uncompiled = *result.listing;
  uncompiled.snapshots = {{.pass = input->pass}};
  result.listing = std::make_shared<const SourceModule>(std::move(uncompiled));
  if (whyOwnPasses(result).empty()) result.trace.steps = {input};
  return absl::OkStatus();
}

// Empty for all.
std::set<int> wantedSnapshots(const Result& result) {
  constexpr std::int64_t kQuickToRead = 48 << 20;
  const SourceModule& module = *result.listing;
  const auto count = static_cast<int>(module.snapshots.size());
  if (result.readsSparingly && module.bytes * count <= kQuickToRead) return {};
  std::set<int> wanted = result.readsSparingly ? essentialSnapshots(module) : std::set<int>();
  for (const int snapshot : result.snapshots) wanted.insert(snapshot < 0 ? count - 1 : std::min(snapshot, count - 1));
  return wanted;
}

void addWarnings(Result& result) {
  const auto warn = [&](const auto&... parts) {
    result.notes.push_back({Note::Kind::Warning, absl::StrCat(parts...)});
  };
  for (const auto& step : result.trace.steps) {
    if (step->dump == nullptr) continue;
    for (const std::string& problem : step->dump->problems) warn("left out ", problem);
  }
  for (const auto& step : result.trace.steps) {
    if (result.engineUsed != Engine::Dump || step->dump || !step->copies) continue;
    for (const CopyRecord& added : step->copies->copies)
      warn(step->module[added.copy].name, " is not in the module; Fusescope's buffers need it, and XLA's may not");
  }
  if (result.options.overrides.empty()) return;
  for (const OverrideOutcome& outcome : Explainer(result.trace, result.options).overrideOutcomes()) {
    if (outcome.isRefused()) warn(describeOverride(outcome.given), " was refused. ", outcome.text);
  }
}

}  // namespace

std::string Result::whosePasses() const {
  const std::string jaxlib = trace.xlaVersion.empty() ? "jaxlib" : "jaxlib " + trace.xlaVersion;
  if (engineUsed == Engine::Xla)
    return isXlas() ? "XLA's own passes, by " + jaxlib : "Fusescope's fusion, after the earlier passes of " + jaxlib;
  if (engineUsed == Engine::Dump)
    return isXlas() ? "XLA's own passes, from its dump"
                    : "XLA's fusions and order as they came, with Fusescope's buffers";
  if (sourceModule().snapshots.empty()) return "Fusescope's passes, not XLA's";
  return "Fusescope's passes, from XLA's " + trace[0].details.front().value;
}

std::string snapshotKey(const SourceModule& module, int snapshot) {
  const DumpSnapshot& found = module.snapshots[snapshot];
  return found.number >= 0 ? absl::StrCat(found.number) : found.pass;
}

std::set<int> essentialSnapshots(const SourceModule& module) {
  std::set<int> wanted{0, static_cast<int>(module.snapshots.size()) - 1};
  // A log of fusion decisions, XLA's or a replayed one, needs the snapshots on both sides of its pass.
  for (int i = 1; i < module.snapshots.size(); ++i) {
    const DumpSnapshot& snapshot = module.snapshots[i];
    if (isAroundFusion(snapshot.pass, module.snapshots[i - 1].pipeline)) wanted.insert({i - 1, i});
  }
  return wanted;
}

absl::StatusOr<std::shared_ptr<const Workspace>> Workspace::open(Origin origin, const SourceOptions& options) {
  const Stopwatch opening;
  auto workspace = std::make_shared<Workspace>();
  if (origin.isFile()) origin.name = profileInPlaceOf(origin.name);
  if (std::error_code ignored; origin.isFile() && std::filesystem::is_directory(origin.name, ignored)) {
    ASSIGN_OR_RETURN(workspace->source_, openSource(origin.name, options));
  } else {
    ASSIGN_OR_RETURN(Input input, origin.text ? Input{origin.name, *origin.text} : readInput(origin.name));
    absl::StatusOr<SavedSession> saved = decodeSession(input.text);
    if (saved.ok()) {
      input.text = saved->isDump ? std::move(saved->input) : saved->input;
      workspace->saved_ = *std::move(saved);
    } else if (!absl::IsNotFound(saved.status()) || absl::EndsWithIgnoreCase(origin.name, kSessionSuffix)) {
      return saved.status();
    }
    // Opening a session starts no converter.
    const SourceOptions allowed{workspace->saved_ ? "/dev/null" : options.python, options.stop};
    auto source = openBytes(std::move(input), allowed);
    if (workspace->saved_ && !source.ok()) return badInput("its input is not sound HLO: ", source.status().message());
    ASSIGN_OR_RETURN(workspace->source_, std::move(source));
  }
  workspace->origin_ = std::move(origin);
  if (workspace->saved_) RETURN_IF_ERROR(workspace->checkSession());
  workspace->openSeconds_ = opening.seconds();
  return workspace;
}

absl::Status Workspace::checkSession() const {
  const SessionState& state = saved_->state;
  RETURN_IF_ERROR(validate(state.request.options));
  for (const NamedOptions& row : state.compare.rows.value_or(std::vector<NamedOptions>()))
    RETURN_IF_ERROR(validate(row.options));
  if (source_->modules.empty() || source_->modules.front().snapshots.empty() == saved_->isDump)
    return badInput("its input is not ", saved_->isDump ? "a dump of XLA" : "HLO");
  if (saved_->isDump) return absl::OkStatus();
  const absl::StatusOr<OwnStart> start = ownStart({});
  if (!start.ok()) return badInput("its input is not sound HLO: ", start.status().message());
  return findPairs(start->pipeline->start().input(), state.request.options.overrides).status();
}

const std::optional<Recording>& Workspace::savedTimes() const {
  static const std::optional<Recording> kNone;
  return saved_ ? saved_->recording : kNone;
}

std::string Workspace::inputName() const {
  return saved_ ? saved_->name : (std::filesystem::path(origin_.name) / "").parent_path().filename().string();
}

Request Workspace::opening(const Request& given, Options usual) const {
  Request request = given;
  const std::string python = usual.python;
  if (saved_) {
    const Request& kept = saved_->state.request;
    usual = kept.options;
    if (given.from.empty() && given.options.engine != Engine::Dump) request.from = kept.from;
    // XLA's dump gives way to whatever asks for our passes.
    if (usual.engine == Engine::Dump &&
        given != Request{.options = {.python = given.options.python}, .times = given.times})
      usual.engine.reset();
    usual.python = python;
  } else if (const absl::StatusOr<Place> place = placeOf(given); place.ok()) {
    const SourceModule& module = source_->modules[place->module];
    if (!module.snapshots.empty()) usual = {.python = python};
    if (!module.target.empty()) usual.target = {};
    const auto suitsXla = [&] {
      const absl::StatusOr<OwnStart> own = ownStart(*place);
      return own.ok() && !xla::isOptimised(own->forXla->module) && !given.options.asksForPlan() &&
             xla::findJaxlib(usual.overruledBy(given.options).python).ok();
    };
    if (usual.engine != Engine::Xla || given.options.engine || !suitsXla()) usual.engine.reset();
    if (!usual.engine) usual.xlaOptions.clear();
  }
  request.options = usual.overruledBy(given.options);
  return request;
}

absl::StatusOr<Workspace::Place> Workspace::placeOf(const Request& request) const {
  if (source_->modules.empty()) return badInput(source_->notes.front());
  Place place;
  ASSIGN_OR_RETURN(place.module, request.moduleName.empty() ? 0 : source_->findModule(request.moduleName));
  const SourceModule& module = source_->modules[place.module];
  // A dump may lack the file of its input.
  const bool isFirst = request.from.empty() || (request.from == "input" && !module.snapshots.empty()) ||
                       request.options.engine == Engine::Xla;
  ASSIGN_OR_RETURN(place.snapshot, isFirst ? 0 : module.findSnapshot(request.from));
  return place;
}

absl::StatusOr<Workspace::OwnStart> Workspace::ownStart(Place place) const {
  std::unique_lock lock(mutex_);
  const auto isKnown = [&] { return own_.pipeline != nullptr && own_.place == place; };
  if (isKnown()) return own_;
  lock.unlock();
  LoadedModule loaded = source_->load(place.module, place.snapshot);
  Step input{.pass = "input"};
  ASSIGN_OR_RETURN(input.module, std::move(loaded.module));
  std::ranges::move(unknownAttributeNotes(input.module), std::back_inserter(loaded.notes));
  if (const auto& snapshots = source_->modules[place.module].snapshots; !snapshots.empty())
    input.details.push_back({"From XLA's", snapshots[place.snapshot].pass});
  lock.lock();
  if (isKnown()) return own_;
  std::shared_ptr<const Step> forXla = xla::asFirstSnapshot({.pass = input.pass, .module = input.module});
  const Trace start{.steps = {std::make_shared<const Step>(std::move(input))}};
  return own_ = {place, std::make_shared<const Pipeline>(start), std::move(forXla), std::move(loaded.notes)};
}

absl::StatusOr<Trace> Workspace::xlasRun(const Result& result, std::set<int> snapshots, TraceReader read,
                                         const Progress& progress) const {
  std::unique_lock lock(mutex_);
  const XlasRun earlier = xlas_.listing == result.listing ? xlas_ : XlasRun();
  lock.unlock();
  if (earlier.listing && earlier.snapshots == snapshots) return earlier.trace;
  // Views know a step by its address, so the input stays the one that they have.
  const auto withKnownInput = [&](Trace trace) {
    if (earlier.listing && earlier.trace[0].dump->snapshot == trace[0].dump->snapshot)
      trace.steps.front() = earlier.trace.steps.front();
    return trace;
  };
  const auto count = static_cast<int>(snapshots.empty() ? result.listing->snapshots.size() : snapshots.size());
  const auto afterStep = [&](const Trace& trace) {
    if (progress.beforePass) progress.beforePass("Reading XLA's " + trace.last().pass, trace.size() - 1, count);
    // Until the result is there, those who follow know no snapshot of a compile but its first.
    if (progress.afterStep && result.engineUsed == Engine::Dump) progress.afterStep(withKnownInput(trace));
  };
  ASSIGN_OR_RETURN(Trace whole, read({{snapshots.begin(), snapshots.end()}, progress.stop, afterStep}));
  ASSIGN_OR_RETURN(whole, withReplays(std::move(whole), progress.stop));
  lock.lock();
  xlas_ = {result.listing, std::move(snapshots), withKnownInput(whole)};
  return xlas_.trace;
}

absl::StatusOr<Trace> Workspace::dumpsRun(const Result& result, const std::set<int>& snapshots,
                                          const Progress& progress) const {
  const auto read = [&](const TraceRequest& request) { return source_->loadTrace(result.moduleIndex, request); };
  return xlasRun(result, snapshots, read, progress);
}

absl::StatusOr<std::shared_ptr<const xla::Compilation>> Workspace::compiled(const std::shared_ptr<const Step>& input,
                                                                            const Options& options,
                                                                            const Progress& progress) const {
  constexpr std::size_t kMostKept = 8;
  Options key = options;
  key.settings.clear();
  std::unique_lock lock(mutex_);
  const auto known =
      std::ranges::find_if(compiled_, [&](const Compiled& each) { return each.input == input && each.options == key; });
  if (known != compiled_.end()) {
    compiled_.splice(compiled_.begin(), compiled_, known);
    return known->compilation;
  }
  lock.unlock();
  if (progress.beforePass) progress.beforePass("XLA", 0, 0);
  ASSIGN_OR_RETURN(auto compilation, xla::compile(input, options, progress.stop));
  lock.lock();
  compiled_.push_front({input, key, compilation});
  compiled_.resize(std::min(compiled_.size(), kMostKept));
  return compilation;
}

absl::StatusOr<std::shared_ptr<const Pipeline>> Workspace::takingOver(const xla::Compilation& compilation,
                                                                      const OwnStart& own, const std::string& from,
                                                                      const Progress& progress) const {
  ASSIGN_OR_RETURN(const int last,
                   from.empty() ? compilation.snapshotBeforeFusion() : compilation.files.module.findSnapshot(from));
  const auto entry = [&] {
    return std::ranges::find(compiled_, &compilation, [](const Compiled& each) { return each.compilation.get(); });
  };
  std::unique_lock lock(mutex_);
  if (entry() != compiled_.end() && entry()->takingOver && entry()->from == last) return entry()->takingOver;
  lock.unlock();
  TraceRequest request{std::vector<int>(last + 1), progress.stop};
  std::iota(request.snapshots.begin(), request.snapshots.end(), 0);
  ASSIGN_OR_RETURN(Trace start, compilation.read(request));
  std::erase_if(start.steps, [](const auto& step) { return step->pass == "pipeline-start" && !step->changed(); });
  start.steps.front() = own.pipeline->start().steps.front();
  auto pipeline = std::make_shared<const Pipeline>(std::move(start));
  lock.lock();
  if (entry() != compiled_.end()) std::tie(entry()->takingOver, entry()->from) = std::pair(pipeline, last);
  return pipeline;
}

absl::StatusOr<Result> Workspace::start(const Request& request, const std::stop_token& stop) const {
  const Stopwatch reading;
  ASSIGN_OR_RETURN(const Place place, placeOf(request));
  Result result{request, shared_from_this(), place.module};
  result.listing = {source_, &source_->modules[place.module]};
  addInputNotes(result, source_->notes);
  if (saved_) addInputNotes(result, saved_->notes);
  if (request.moduleName.empty() && source_->modules.size() > 1) {
    const SourceModule& first = result.sourceModule();
    const bool passesOver = !first.snapshots.empty() && first.bytes < source_->modules[1].bytes;
    const char* const rank = passesOver ? ", the largest function of yours among " : ", the largest of ";
    result.notes.push_back(
        {Note::Kind::Choice,
         absl::StrCat("this is ", first.name, first.times ? ", the costliest of " : rank, source_->modules.size(),
                      " modules; 'fusescope-cli modules' lists them, and --module picks another")});
  }
  RETURN_IF_ERROR(decideTargetAndEngine(result));

  if (result.engineUsed == Engine::Dump) {
    const std::set<int> wanted = wantedSnapshots(result);
    const int first = wanted.empty() ? 0 : *wanted.begin();
    std::unique_lock lock(mutex_);
    if (xlas_.listing == result.listing && xlas_.trace[0].dump->snapshot == first) result.trace = xlas_.trace;
    lock.unlock();
    if (result.trace.size() == 0) {
      ASSIGN_OR_RETURN(result.trace, dumpsRun(result, {first}, {stop}));
    }
    result.trace.steps.resize(1);
  } else {
    ASSIGN_OR_RETURN(const OwnStart own, ownStart(place));
    addInputNotes(result, own.notes);
    result.trace = {result.options.target.name, own.pipeline->start().steps};
    if (result.engineUsed == Engine::Xla) {
      RETURN_IF_ERROR(startForXla(result, own.forXla));
    } else {
      RETURN_IF_ERROR(startForOwnPasses(result));
      if (result.engineUsed == Engine::Dump) RETURN_IF_ERROR(times_.addTimes(result, savedTimes(), stop));
    }
  }
  result.readSeconds = openSeconds_ + reading.seconds();
  return result;
}

absl::StatusOr<Trace> Workspace::traceFor(Result& result, const Progress& progress) const {
  if (result.isXlas() && result.engineUsed == Engine::Dump) return dumpsRun(result, wantedSnapshots(result), progress);
  ASSIGN_OR_RETURN(const OwnStart own, ownStart(*placeOf(result)));
  std::shared_ptr<const Pipeline> pipeline = own.pipeline;
  if (result.engineUsed == Engine::Xla) {
    const Options forXla = result.isXlas() ? result.options : result.options.withoutPlan();
    ASSIGN_OR_RETURN(const auto compilation, compiled(own.forXla, forXla, progress));
    addInputNotes(result, compilation->notes);
    result.listing = {compilation, &compilation->files.module};
    const auto read = [&](const TraceRequest& request) { return compilation->read(request); };
    if (result.isXlas()) return xlasRun(result, wantedSnapshots(result), read, progress);
    ASSIGN_OR_RETURN(pipeline, takingOver(*compilation, own, result.from, progress));
  }
  Progress timing = progress;
  timing.timePlan = [&](const Trace& trace, const Options& options) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const RunReport report,
                     worker::run(trace, options, {.repeat = 9, .returnsResult = false}, progress.stop));
    return report.times.median();
  };
  return pipeline->run(result.options, timing);
}

absl::StatusOr<Result> Workspace::run(const Request& request, const Progress& progress) const {
  ASSIGN_OR_RETURN(Result result, start(request, progress.stop));
  const Stopwatch working;
  ASSIGN_OR_RETURN(result.trace, traceFor(result, progress));
  (result.isXlas() && result.engineUsed == Engine::Dump ? result.readSeconds : result.passSeconds) += working.seconds();
  if (result.engineUsed == Engine::Xla) result.notes.push_back({Note::Kind::Choice, result.whosePasses()});
  addWarnings(result);
  if (result.engineUsed != Engine::Dump || result.isXlas())
    RETURN_IF_ERROR(times_.addTimes(result, savedTimes(), progress.stop));
  return result;
}

absl::StatusOr<Result> Workspace::runUpTo(const Request& request, const std::string& step,
                                          const Progress& progress) const {
  if (step == "input") return start(request, progress.stop);
  ASSIGN_OR_RETURN(Result result, run(request, progress));
  Trace& trace = result.trace;
  int found = step == "last" ? trace.size() - 1 : trace.find(step);
  if (found < 0 && (!absl::SimpleAtoi(step, &found) || found < 0 || found >= trace.size())) {
    std::string known;
    for (int i = 0; i < trace.size(); ++i) absl::StrAppend(&known, i > 0 ? ", " : "", i, " ", trace[i].pass);
    return badInput("there is no step '", step, "'; the steps are ", known);
  }
  trace.steps.resize(found + 1);
  return result;
}

std::string Workspace::describeError(const absl::Status& status, const Request& request) const {
  const absl::StatusOr<Place> place = placeOf(request);
  if (!place.ok() || !positionOf(status)) return renderError(status, source_->name, {});
  const Input input = source_->load(place->module, place->snapshot).input;
  return renderError(status, input.name, input.text);
}

std::string Workspace::textOf(const Module& input) const {
  const std::string given = saved_ ? saved_->input : origin_.text.value_or("");
  const absl::StatusOr<Module> read = parseModule(given);
  std::string printed = printModule(input);
  return read.ok() && printModule(*read) == printed ? given : printed;
}

absl::StatusOr<std::string> Workspace::saveSession(SessionState state) const {
  ASSIGN_OR_RETURN(const Result started, start(state.request));
  state.request = started;
  const bool isDump = !source_->modules[started.moduleIndex].snapshots.empty();
  if (isDump) state.request.options.engine = started.engineUsed;
  if (state.compare.rows) {
    for (NamedOptions& row : *state.compare.rows) {
      ASSIGN_OR_RETURN(row.options, withDescription(row.options));
    }
  }
  if (started.isXlas() && !started.times.empty() && !times_.recordingOf(started, savedTimes()))
    RETURN_IF_ERROR(run(started));
  SavedSession session{inputName(), {}, isDump, std::move(state), {}, times_.recordingOf(started, savedTimes())};
  if (!session.isDump) {
    session.input = textOf(started.trace.input());
    return encodeSession(session);
  }
  std::unique_lock lock(mutex_);
  if (archive_.first == started.moduleIndex) session.input = archive_.second;
  lock.unlock();
  if (session.input.empty()) {
    ASSIGN_OR_RETURN(session.input, source_->archive(started.moduleIndex));
    const std::scoped_lock storing(mutex_);
    archive_ = {started.moduleIndex, session.input};
  }
  return encodeSession(session);
}

}  // namespace fusescope
