#include "app/gui/session.h"

#include <QDir>
#include <QFileInfo>
#include <QSettings>
#include <algorithm>

#include "engine/pipeline/pipeline.h"
#include "engine/trace/dump_step.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

// A dump with more text than this is read a few snapshots at a time, as they are asked for.
constexpr std::int64_t kEagerDumpBytes = 48 << 20;

bool isOnlyTarget(const Options& options) { return options == Options{.target = options.target}; }

absl::Status validateForWindow(const Options& options) {
  if (!options.flag("search_measure", false)) return validate(options);
  return badInput("search_measure would run generated code inside the window; use it with fusescope-cli");
}

std::set<int> allSnapshots(const SourceModule& module) {
  std::set<int> all;
  for (int snapshot = 0; snapshot < module.snapshots.size(); ++snapshot) all.insert(snapshot);
  return all;
}

std::set<int> firstSnapshots(const SourceModule& module) {
  return module.bytes * std::ssize(module.snapshots) <= kEagerDumpBytes ? allSnapshots(module)
                                                                        : essentialSnapshots(module);
}

int stepOfSnapshot(const Trace& trace, int snapshot) {
  int step = 0;
  while (step + 1 < trace.size() && trace[step].dump->snapshot < snapshot) ++step;
  return step;
}

// The key by which SourceModule::findSnapshot() finds exactly this one.
QString keyOf(const DumpSnapshot& snapshot) {
  return snapshot.number >= 0 ? QString::number(snapshot.number) : qs(snapshot.pass);
}

int findStep(const Trace& trace, const Bookmark& bookmark) {
  std::vector<int> steps;
  for (int step = 0; step < trace.size(); ++step) {
    if (qs(trace[step].pass) == bookmark.pass) steps.push_back(step);
  }
  if (steps.empty()) return -1;
  if (bookmark.occurrence >= 0) return steps[std::min<std::size_t>(bookmark.occurrence, steps.size() - 1)];
  const auto changed = std::ranges::find_if(steps, [&](int step) { return trace[step].changed(); });
  return changed == steps.end() ? steps.front() : *changed;
}

// The same pass, or in a pipeline without it, the first fusion pass for a fusion pass and otherwise the end.
int counterpartStep(const Trace& trace, const Bookmark& bookmark, bool fuses) {
  if (const int step = findStep(trace, bookmark); step >= 0) return step;
  for (int step = 0; fuses && step < trace.size(); ++step) {
    if (trace[step].fusion != nullptr && trace[step].changed()) return step;
  }
  return trace.size() - 1;
}

// In the step nearest to `near` that has all the names, earlier ones first.
Selection findSelection(const Trace& trace, int near, const QStringList& names) {
  for (int tried = 0; tried < trace.size() && !names.isEmpty(); ++tried) {
    const int step = tried <= near ? near - tried : tried;
    const Module& module = trace[step].module;
    const InstrId id = module.findInstruction(names.front().toStdString());
    if (id == InstrId::None) continue;
    const InstrId partner = names.size() > 1 ? module.findInstruction(names.back().toStdString()) : InstrId::None;
    if (names.size() == 1 || partner != InstrId::None) return {id, partner == id ? InstrId::None : partner, step};
  }
  return {};
}

}  // namespace

std::set<int> essentialSnapshots(const SourceModule& module) {
  std::set<int> wanted{0, static_cast<int>(module.snapshots.size()) - 1};
  // XLA's log of fusion decisions needs the snapshots on both sides of its pass.
  if (const absl::StatusOr<int> fusion = module.findSnapshot("priority-fusion"); fusion.ok())
    wanted.insert({std::max(0, *fusion - 1), *fusion});
  return wanted;
}

std::string chosenPython() { return QSettings().value("python", qs(SourceOptions().python)).toString().toStdString(); }

struct Session::Loaded {
  std::shared_ptr<const Source> source;
  int module = 0;
  std::shared_ptr<const Step> input;  // Null after an error.
  QString error;
};

Session::Session(Layouter layouter) : Context(std::move(layouter)), loadJob_(*this), passJob_(*this) {
  connect(this, &Context::optionsRequested, this, &Session::setOptions);
  connect(this, &Context::snapshotRequested, this, &Session::showSnapshot);
  passJob_.onCancelled = [this] {
    restoreOptions();
    Q_EMIT cancelled();
  };
}

Session::Loaded Session::read(const Origin& origin, std::shared_ptr<const Source> source,
                              const SourceOptions& options) {
  const std::string name = origin.name.toStdString();
  const auto failure = [&](const absl::Status& status) { return Loaded{.error = qs(renderError(status, name, {}))}; };
  if (source == nullptr) {
    const auto opened = origin.text ? openBytes({name, *origin.text}, options) : openSource(name, options);
    if (!opened.ok()) return failure(opened.status());
    source = *opened;
  }
  const absl::StatusOr<int> index = origin.module.isEmpty() ? 0 : source->findModule(origin.module.toStdString());
  if (!index.ok()) return failure(index.status());
  const SourceModule& module = source->modules[*index];
  if (!module.snapshots.empty() && origin.from.isEmpty() && isOnlyTarget(origin.options.value_or(Options()))) {
    const absl::StatusOr<Trace> start = source->loadTrace(*index, {.snapshots = {0}, .stop = options.stop});
    return start.ok() ? Loaded{source, *index, start->steps.front()} : failure(start.status());
  }
  const absl::StatusOr<int> snapshot = module.snapshots.empty() || origin.from.isEmpty() || origin.from == "input"
                                           ? 0
                                           : module.findSnapshot(origin.from.toStdString());
  if (!snapshot.ok()) return failure(snapshot.status());
  LoadedModule loaded = source->load(*index, *snapshot);
  if (!loaded.module.ok())
    return {.error = qs(renderError(loaded.module.status(), loaded.input.name, loaded.input.text))};
  Step input{.pass = "input", .module = *std::move(loaded.module)};
  if (!module.snapshots.empty()) input.details.push_back({"From XLA's", module.snapshots[*snapshot].pass});
  return {source, *index, std::make_shared<const Step>(std::move(input))};
}

void Session::open(const Origin& origin, const Bookmark& bookmark) {
  if (!takeOver || !takeOver(origin, bookmark)) load(origin, nullptr, bookmark);
}

void Session::load(const Origin& origin, const std::shared_ptr<const Source>& source, const Bookmark& bookmark) {
  attempt_ = origin;
  const QString title = QFileInfo(QDir::cleanPath(origin.name)).fileName();
  const std::string python = chosenPython();
  loadJob_.start([origin, source, python](std::stop_token stop) { return read(origin, source, {python, stop}); },
                 [this, origin, bookmark, title](const Loaded& loaded) {
                   loaded.input == nullptr ? Q_EMIT failed(title + " could not be opened.", loaded.error)
                                           : begin(origin, loaded, bookmark);
                 });
  loadJob_.announce({"Reading " + title});
}

void Session::begin(const Origin& origin, const Loaded& loaded, const Bookmark& bookmark) {
  const SourceModule& module = loaded.source->modules[loaded.module];
  // Overrides name instructions of the module that they were made for.
  if (state().isOpen() && (origin.name != origin_.name || module.name != sourceModule().name))
    options_.overrides.clear();
  origin_ = origin;
  source_ = loaded.source;
  module_ = loaded.module;
  const bool isDump = loaded.input->dump != nullptr;
  if (isDump) options_ = {.target = options_.target};
  if (!module.target.empty() && !origin.keepsTarget) options_.target = module.target;
  if (origin.options) options_ = *std::exchange(origin_.options, std::nullopt);
  wantedSnapshots_ = isDump ? firstSnapshots(module) : std::set<int>();
  awaitedSnapshot_ = -1;
  setSnapshots(isDump ? decltype(ViewState::snapshots)(source_, &module.snapshots) : nullptr);
  setTrace({options_.target, {loaded.input}}, options_, 0, Arrival::NewModule, false);
  runPasses(bookmark);
  Q_EMIT opened();
  Q_EMIT optionsChanged();
}

void Session::reload() {
  if (!state().isOpen() || !origin_.isFile()) return;
  Origin origin = origin_;
  origin.options = options_;
  if (source_->modules.size() > 1) origin.module = qs(sourceModule().name);
  open(origin, bookmark());
}

void Session::chooseModule(int index) {
  const Origin origin{.name = origin_.name, .text = origin_.text, .module = qs(source_->modules[index].name)};
  if (index == module_ || !takeOver || !takeOver(origin, {})) load(origin, source_, {});
}

void Session::continueFrom(int snapshot) {
  Origin origin = origin_;
  origin.from = snapshot == 0 ? "input" : keyOf(sourceModule().snapshots[snapshot]);
  origin.keepsTarget = true;
  load(origin, source_, {});
}

void Session::backToDump() { chooseModule(module_); }

void Session::loadAllSnapshots() {
  wantedSnapshots_ = allSnapshots(sourceModule());
  runPassesAgain();
}

void Session::showSnapshot(int snapshot) {
  awaitedSnapshot_ = snapshot;
  const std::size_t known = wantedSnapshots_.size();
  wantedSnapshots_.insert({std::max(0, snapshot - 1), snapshot});
  if (wantedSnapshots_.size() > known || !passJob_.isRunning()) runPassesAgain();
}

void Session::setOptions(const Options& options) {
  if (options == options_) return;
  if (const absl::Status valid = validateForWindow(options); !valid.ok()) {
    Q_EMIT failed("These options cannot be used.", qs(valid.message()));
    Q_EMIT optionsChanged();
    return;
  }
  options_ = options;
  Q_EMIT optionsChanged();
  if (state().isOpen() && !sourceModule().snapshots.empty() && origin_.from.isEmpty() &&
      showsDump() != isOnlyTarget(options)) {
    Origin origin = origin_;
    origin.options = options;
    load(origin, source_, {});
  } else {
    runPassesAgain();
  }
}

void Session::runPassesAgain() {
  if (state().isOpen()) runPasses(std::nullopt);
}

void Session::restoreOptions() {
  awaitedSnapshot_ = -1;
  if (std::exchange(options_, state().options) != state().options) Q_EMIT optionsChanged();
}

void Session::runPasses(std::optional<Bookmark> arrival) {
  const std::shared_ptr<const Step> input = state().trace.steps.front();
  // Views know a step by its address, so the input stays the one that they have.
  const auto withKnownInput = [input](Trace trace) {
    trace.steps.front() = input;
    return trace;
  };
  const auto work = [this, input, withKnownInput, options = options_, source = source_, module = module_,
                     snapshots = std::vector(wantedSnapshots_.begin(), wantedSnapshots_.end()),
                     publishes = arrival.has_value()](std::stop_token stop) {
    const auto announce = [&](const Job::Activity& activity) {
      post(stop, [this, activity] { passJob_.announce(activity); });
    };
    const auto afterStep = [&](const Trace& trace) {
      if (!snapshots.empty())
        announce({"Reading XLA's snapshots", trace.size() - 1, static_cast<int>(snapshots.size())});
      if (publishes)
        post(stop, [=, this] { setTrace(withKnownInput(trace), options, state().step, Arrival::MoreSteps, false); });
    };
    if (!snapshots.empty()) return source->loadTrace(module, {snapshots, stop, afterStep});
    const auto beforePass = [&](const std::string& pass, int done, int expected) {
      announce({"Running " + qs(pass), done, expected});
    };
    return runPipeline(input->module, options, {.stop = stop, .beforePass = beforePass, .afterStep = afterStep});
  };
  passJob_.start(work,
                 [this, options = options_, withKnownInput, arrival = std::move(arrival)](absl::StatusOr<Trace> trace) {
                   if (!trace.ok()) {
                     restoreOptions();
                     Q_EMIT failed("The passes stopped.", qs(trace.status().message()));
                   } else if (arrival) {
                     arrive(withKnownInput(*std::move(trace)), options, *arrival);
                   } else {
                     finishRun(withKnownInput(*std::move(trace)), options);
                   }
                 });
  passJob_.announce({showsDump() ? "Reading XLA's snapshots" : "Running the passes"});
}

void Session::arrive(Trace trace, const Options& options, const Bookmark& bookmark) {
  const int marked =
      awaitedSnapshot_ >= 0 ? stepOfSnapshot(trace, std::exchange(awaitedSnapshot_, -1)) : findStep(trace, bookmark);
  if (marked < 0 && showsDump()) {
    const absl::StatusOr<int> unread = sourceModule().findSnapshot(bookmark.pass.toStdString());
    if (!bookmark.pass.isEmpty() && unread.ok() && !wantedSnapshots_.contains(*unread)) {
      wantedSnapshots_.insert({std::max(0, *unread - 1), awaitedSnapshot_ = *unread});
      setTrace({options.target, {trace.steps.front()}}, options, 0, Arrival::NewModule, false);
      runPasses(bookmark);
      return;
    }
  }
  // Starting afresh at a bookmark makes the picture the same however long the passes took.
  setTrace(std::move(trace), options, marked < 0 ? state().step : marked,
           marked < 0 ? Arrival::MoreSteps : Arrival::NewModule, true);
  if (marked < 0 && !bookmark.pass.isEmpty()) {
    QStringList passes;
    for (const auto& step : state().trace.steps) passes << qs(step->pass);
    passes.removeDuplicates();
    Q_EMIT failed("No pass is called " + bookmark.pass + '.', "The passes are " + passes.join(", ") + '.');
  }
  if (const Selection selection = findSelection(state().trace, state().step, bookmark.selection); !selection.empty()) {
    if (selection.step > state().step && marked < 0) setStep(selection.step);
    select(selection);
  } else if (!bookmark.selection.isEmpty()) {
    Q_EMIT failed("No step has " + bookmark.selection.join(" and ") + '.', {});
  }
  Q_EMIT arrived();
}

void Session::finishRun(Trace trace, const Options& options) {
  const Bookmark place = bookmark();
  if (!showsDump()) {
    const int step = counterpartStep(trace, place, state().current().fusion != nullptr);
    setTrace(std::move(trace), options, step, Arrival::NewRun, true);
    return;
  }
  const int step = stepOfSnapshot(
      trace, awaitedSnapshot_ >= 0 ? std::exchange(awaitedSnapshot_, -1) : state().current().dump->snapshot);
  setTrace(std::move(trace), options, step, Arrival::NewRun, true);
  // XLA's names are the same however many snapshots are read.
  if (const Selection selection = findSelection(state().trace, step, place.selection); !selection.empty())
    select(selection);
}

Bookmark Session::bookmark() const {
  const ViewState& now = state();
  Bookmark bookmark{.pass = qs(now.current().pass), .occurrence = 0};
  for (int step = 0; step < now.step; ++step) bookmark.occurrence += now.trace[step].pass == now.current().pass;
  for (const InstrId id : {now.selection.id, now.selection.partner}) {
    if (id != InstrId::None) bookmark.selection << qs(now.trace[now.selection.step].module[id].name);
  }
  return bookmark;
}

}  // namespace fusescope
