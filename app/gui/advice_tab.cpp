// Advice: what to change in the Python source, and what that gains in the user's own XLA.

#include <QClipboard>
#include <QFileDialog>
#include <QGuiApplication>
#include <QLabel>
#include <QSpinBox>
#include <QToolBar>
#include <QVBoxLayout>

#include "app/gui/banner.h"
#include "app/gui/features.h"
#include "app/gui/main_window.h"
#include "app/gui/run_controls.h"
#include "engine/advice/advice.h"
#include "engine/export/advice_export.h"
#include "engine/export/result_export.h"
#include "views/compare/page_view.h"
#include "views/core/format.h"
#include "views/core/theme.h"
#include "views/core/view.h"

namespace fusescope {
namespace {

class AdviceTab : public View {
 public:
  explicit AdviceTab(MainWindow& window)
      : View(window.session()),
        window_(window),
        seconds_(new QSpinBox),
        page_(new PageView(context(), "Advice")),
        finding_(context()),
        trying_(context()) {
    QToolBar* bar = addToolBar();
    try_ = bar->addAction(lineIcon("play"), "Try in XLA", this, &AdviceTab::tryChanges);
    bar->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    try_->setToolTip("Put these and other changes through your own XLA, and measure what they gain");
    seconds_->setRange(5, 3600);
    seconds_->setValue(advice::kUsualSeconds);
    seconds_->setSuffix(" s");
    addControl(*bar, "advice", "For", seconds_);
    inputs_ = new InputsBox(*bar, "advice");
    bar->addWidget(fillingLabel());
    save_ = bar->addAction("Save the Best…", this, &AdviceTab::chooseFolder);
    save_->setToolTip("Write module.hlo and xla_options.json, with which anyone can check the figure");
    page_->setObjectName("adviceList");
    column()->addWidget(page_);
    setFocusProxy(page_);
    // What was measured is of one program and one XLA, and must not be left beside another.
    connect(&window.session(), &Session::questionChanged, this, [this] {
      trying_.stop();
      advised_.reset();
      status_.clear();
    });
    trying_.onCancelled = [this] { say("Trying was cancelled."); };
    finding_.onCancelled = [this] { say("Looking for findings was cancelled."); };
  }

  void tryChanges() {
    const Inputs inputs = inputs_->inputs();
    const advice::TrySettings settings{static_cast<double>(seconds_->value()), inputs.folder, inputs.seed};
    trying_.start(
        [this, result = Result(state()), settings, shared = &context()](std::stop_token stop) {
          const auto tell = [=, this](const std::string& doing, int done, int expected) {
            shared->post(stop, [=, this] { trying_.announce({qs(doing), std::min(done, expected - 1), expected}); });
          };
          return advice::tryChanges(result, settings, {stop, tell});
        },
        [this](absl::StatusOr<advice::Advised> advised) {
          if (!advised.ok()) return say("Nothing was tried: " + qs(advised.status().message()));
          advised_ = *std::move(advised);
          say({});
        });
    trying_.announce({"Starting XLA"});
    say("Trying. Other work on this machine makes the measurements less sure.");
  }

  bool canTry() const { return state().answers != nullptr && !trying_.isRunning(); }

 protected:
  void refresh(Changes changes) override {
    if (changes & kTraceChanged) {
      finding_.stop();
      findings_.reset();
      if (state().answers != nullptr) find();
    }
    if (changes & (kTraceChanged | kThemeChanged)) write();
  }

 private:
  void find() {
    finding_.start([result = Result(state())](std::stop_token stop) { return advice::findingsOf(result, stop); },
                   [this](std::vector<advice::Finding> findings) {
                     findings_ = std::move(findings);
                     write();
                   });
    finding_.announce({"Looking for findings"});
  }

  void say(const QString& status) {
    status_ = status;
    write();
  }

  void write() {
    const absl::Status triable = advice::checkTriable(state());
    try_->setEnabled(canTry() && triable.ok());
    save_->setEnabled(advised_ && advised_->best);
    Page page(state());
    const Theme& theme = *state().theme;
    if (!status_.isEmpty()) page.callout(status_, theme.changed);
    if (advised_) {
      page.callout(Markup(qs(advice::describeBest(*advised_))).bold() + "\n" + qs(advised_->method),
                   advised_->best ? theme.added : theme.faint);
    } else if (!findings_) {
      page.note(state().answers == nullptr ? "Findings are known once the passes have finished." : "Looking…");
    } else {
      if (findings_->empty()) page.paragraph("Nothing stands out. Trying may still find a gain.");
      if (advice::isAboutOurPlan(state())) page.note(QString("Note that ") + advice::kAboutOurPlan + ".");
      if (!triable.ok()) page.note("Try is off: " + qs(triable.message()) + ".");
    }
    int number = 0;
    for (const advice::Finding& finding : advised_ ? advised_->findings : findings_.value_or(Findings()))
      writeFinding(page, ++number, finding);
    page_->showPage(std::move(page));
  }

  void writeFinding(Page& page, int number, const advice::Finding& finding) const {
    page.caption(QString("%1. %2").arg(number).arg(qs(finding.kind).replace('-', ' ')),
                 qs(advice::describeStake(finding)));
    Markup text = qs(finding.text);
    const QString line = qs(finding.source).section('/', -1);
    const int last = state().trace.size() - 1;
    if (!finding.kernels.empty() && state().trace.last().module.contains(finding.kernels.front())) {
      const auto going = [selection = Selection{.id = finding.kernels.front(), .step = last}](const QString& view) {
        return [=](Context& context) {
          context.setStep(selection.step);
          context.select(selection);
          Q_EMIT context.viewRequested(view);
        };
      };
      if (!line.isEmpty()) text += Markup(" ") + page.link(line, going("source")) + page.faint(" ·");
      text += Markup(" ") + page.link("graph", going("graph"));
    } else {
      text += page.faint(" " + line);
    }
    page.paragraph(text);
    for (const advice::Change& change : finding.changes) {
      const auto copy = [code = qs(change.code)](Context&) { QGuiApplication::clipboard()->setText(code); };
      Markup block =
          Markup(qs(change.text) + " ") + page.link("Copy the code", copy) + "\n" + Markup(qs(change.code)).code();
      const Markup trial = "\n" + qs(advice::describeTrial(change));
      if (advised_) block += change.isInBest ? trial.bold() : page.faint(trial);
      page.callout(block, change.isInBest ? state().theme->added : state().theme->faint);
    }
  }

  void chooseFolder() {
    auto* dialog = new QFileDialog(this, "Save the Best to a Folder");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(QFileDialog::Directory);
    dialog->setOption(QFileDialog::ShowDirsOnly);
    connect(dialog, &QFileDialog::fileSelected, this, [this](const QString& folder) { save(folder, false); });
    dialog->open();
  }

  void save(const QString& folder, bool overwrite) {
    if (!advised_) return;
    const absl::Status written =
        writeChanges(adviceExport(*advised_, QFile::encodeName(folder).toStdString()), policyFor(state(), overwrite));
    if (written.ok()) return window_.banner().showNotice("Wrote module.hlo and xla_options.json in " + folder);
    if (!absl::IsAlreadyExists(written)) return window_.banner().showError("Nothing was saved.", qs(written.message()));
    window_.banner().showError("Nothing was saved.", qs(written.message()),
                               {"Replace Them", [=, this] { save(folder, true); }});
  }

  using Findings = std::vector<advice::Finding>;

  MainWindow& window_;
  QAction* try_ = nullptr;
  QAction* save_ = nullptr;
  QSpinBox* seconds_;
  InputsBox* inputs_ = nullptr;
  PageView* page_;
  std::optional<Findings> findings_;
  std::optional<advice::Advised> advised_;
  QString status_;
  Job finding_, trying_;
};

}  // namespace

void addAdvice(MainWindow& window) {
  window.addView("advice", "Advice", new AdviceTab(window), {"What should I change, and what will it gain?", true});
}

}  // namespace fusescope
