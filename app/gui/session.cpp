#include "app/gui/session.h"

#include <QFileInfo>
#include <algorithm>

#include "engine/pipeline/pipeline.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

struct Loaded {
  std::optional<Module> module;
  QString error;
};

Loaded load(const Origin& origin) {
  const std::string name = origin.name.toStdString();
  const absl::StatusOr<Input> input = origin.text ? Input{name, *origin.text} : readInput(name);
  if (!input.ok()) return {.error = qs(renderError(input.status(), name, {}))};
  absl::StatusOr<Module> module = loadModule(*input);
  if (!module.ok()) return {.error = qs(renderError(module.status(), input->name, input->text))};
  return {.module = *std::move(module)};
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
  for (int tried = 0; tried < trace.size(); ++tried) {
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

Session::Session(Layouter layouter) : Context(std::move(layouter)), loadJob_(*this), passJob_(*this) {
  connect(this, &Context::optionsRequested, this, &Session::setOptions);
  passJob_.onCancelled = [this] { restoreOptions(); };
}

void Session::open(Origin origin, Bookmark bookmark) {
  if (takeOver && takeOver(origin, bookmark)) return;
  const QString title = QFileInfo(origin.name).fileName();
  loadJob_.start([origin](std::stop_token) { return load(origin); },
                 [this, origin, bookmark = std::move(bookmark), title](Loaded loaded) {
                   if (!loaded.module) {
                     Q_EMIT failed(title + " could not be opened.", loaded.error);
                     return;
                   }
                   // Overrides name instructions of the module that they were made for.
                   if (state().isOpen() && origin.name != origin_.name) options_.overrides.clear();
                   origin_ = origin;
                   if (origin.options) options_ = *std::exchange(origin_.options, std::nullopt);
                   const auto input = std::make_shared<const Step>(Step{.pass = "input", .module = *loaded.module});
                   setTrace({options_.target, {input}}, options_, 0, Arrival::NewModule, false);
                   Q_EMIT opened();
                   Q_EMIT optionsChanged();
                   runPasses(*std::move(loaded.module), bookmark);
                 });
  loadJob_.announce({"Reading " + title});
}

void Session::reload() {
  if (state().isOpen() && origin_.isFile()) open(origin_, bookmark());
}

void Session::setOptions(const Options& options) {
  if (options == options_) return;
  if (const absl::Status valid = validate(options); !valid.ok()) {
    Q_EMIT failed("These options cannot be used.", qs(valid.message()));
    Q_EMIT optionsChanged();
    return;
  }
  options_ = options;
  Q_EMIT optionsChanged();
  runPassesAgain();
}

void Session::runPassesAgain() {
  if (state().isOpen()) runPasses(state().trace.input(), std::nullopt);
}

void Session::restoreOptions() {
  if (std::exchange(options_, state().options) != options_) Q_EMIT optionsChanged();
}

void Session::runPasses(Module module, std::optional<Bookmark> arrival) {
  // Views know a step by its address, so the input stays the one that they have.
  const auto withKnownInput = [input = state().trace.steps.front()](Trace trace) {
    trace.steps.front() = input;
    return trace;
  };
  const auto work = [this, module = std::move(module), options = options_, withKnownInput,
                     publishes = arrival.has_value()](std::stop_token stop) {
    Progress progress{.stop = stop};
    progress.beforePass = [&](const std::string& pass, int done, int expected) {
      post(stop, [=, this] { passJob_.announce({"Running " + qs(pass), done, expected}); });
    };
    if (publishes) {
      progress.afterStep = [&](const Trace& trace) {
        post(stop, [=, this] { setTrace(withKnownInput(trace), options, state().step, Arrival::MoreSteps, false); });
      };
    }
    return runPipeline(module, options, progress);
  };
  passJob_.start(work,
                 [this, options = options_, withKnownInput, arrival = std::move(arrival)](absl::StatusOr<Trace> trace) {
                   if (!trace.ok()) {
                     restoreOptions();
                     Q_EMIT failed("The passes stopped.", qs(trace.status().message()));
                   } else if (arrival) {
                     setTrace(withKnownInput(*std::move(trace)), options, state().step, Arrival::MoreSteps, true);
                     goTo(*arrival);
                   } else {
                     finishRun(withKnownInput(*std::move(trace)), options);
                   }
                 });
  passJob_.announce({"Running the passes"});
}

void Session::finishRun(Trace trace, const Options& options) {
  const int step = counterpartStep(trace, bookmark(), state().current().fusion != nullptr);
  setTrace(std::move(trace), options, step, Arrival::NewRun, true);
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

void Session::goTo(const Bookmark& bookmark) {
  const Trace& trace = state().trace;
  if (const int step = findStep(trace, bookmark); step >= 0) {
    setStep(step);
  } else if (!bookmark.pass.isEmpty()) {
    QStringList passes;
    for (const auto& each : trace.steps) passes << qs(each->pass);
    passes.removeDuplicates();
    Q_EMIT failed("No pass is called " + bookmark.pass + '.', "The passes are " + passes.join(", ") + '.');
  }
  if (bookmark.selection.isEmpty()) return;
  const Selection selection = findSelection(trace, state().step, bookmark.selection);
  if (selection.empty()) {
    Q_EMIT failed("No step has " + bookmark.selection.join(" and ") + '.', {});
    return;
  }
  if (selection.step > state().step && bookmark.pass.isEmpty()) setStep(selection.step);
  select(selection);
}

}  // namespace fusescope
