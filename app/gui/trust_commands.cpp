// For tracking a fault down: Verify finds it, and Cut Out makes a small module of it.

#include <QClipboard>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QGuiApplication>
#include <QLabel>
#include <QMenu>
#include <QPushButton>
#include <QToolBar>
#include <QVBoxLayout>
#include <algorithm>

#include "app/gui/arguments.h"
#include "app/gui/ask_command_line.h"
#include "app/gui/main_window.h"
#include "app/gui/run_controls.h"
#include "app/gui/session_file.h"
#include "app/gui/what_if.h"
#include "engine/hlo/extract.h"
#include "engine/hlo/graph.h"
#include "engine/hlo/printer.h"
#include "engine/pipeline/execute.h"
#include "engine/trace/fusion_log.h"
#include "engine/trace/lineage.h"
#include "views/compare/page_view.h"
#include "views/core/code_view.h"
#include "views/core/format.h"
#include "views/core/theme.h"
#include "views/graph/graph_view.h"

namespace fusescope {
namespace {

using Menu = MainWindow::Menu;

constexpr auto kVerifyInvitation =
    "Verify runs the current configuration and checks its result against the interpreted input. If they differ, it "
    "finds the first pass, and then the first decision, that changes the result.";

class VerifyPanel : public View {
 public:
  explicit VerifyPanel(Session& session)
      : View(session),
        session_(session),
        backend_(new QComboBox),
        result_(new PageView(session, "Result of verifying")),
        job_(session) {
    backend_->addItem("the target's");
    for (const std::string& name : backendNames()) backend_->addItem(qs(name));
    QToolBar* bar = addToolBar();
    addControl(*bar, "verify", "Back end", backend_);
    inputs_ = new InputsBox(*bar, "verify");
    bar->addWidget(fillingLabel());
    bar->addAction("Verify Again", this, &VerifyPanel::verify);
    result_->setObjectName("verifyResult");
    column()->addWidget(result_);
    // A result is of one configuration, and must not be left beside another.
    connect(&session, &Session::optionsChanged, this, [this] {
      job_.stop();
      say(kVerifyInvitation);
    });
    job_.onCancelled = [this] { say("Verifying was cancelled."); };
    say(kVerifyInvitation);
  }

  void verify() {
    if (session_.showsDump()) {
      say("These are XLA's passes. Choose a heuristic, or Continue from Here, to verify Fusescope's.");
      return;
    }
    QStringList arguments = QStringList("verify") + argumentsFor(session_.options());
    arguments << inputs_->argument();
    if (backend_->currentIndex() > 0) arguments << "--backend=" + backend_->currentText();
    say("Verifying…");
    job_.start([arguments, input = state().trace.steps.front()](
                   std::stop_token stop) { return askCommandLine(arguments, input->module, stop); },
               [this, inputs = inputs_->description()](const absl::StatusOr<QJsonObject>& report) {
                 report.ok() ? present(*report, inputs)
                             : say("It could not be verified: " + qs(report.status().message()));
               });
    job_.announce({"Verifying"});
  }

  QSize sizeHint() const override { return {600, 130}; }

 protected:
  void refresh(Changes /*changes*/) override {}

 private:
  void say(const QString& text) {
    Page page(state());
    page.paragraph(text);
    result_->showPage(std::move(page));
  }

  void present(const QJsonObject& report, const QString& inputs) {
    Page page(state());
    const QJsonValue fault = report["fault"];
    if (report["agrees"].toBool()) {
      page.callout(Markup("It agrees. ").bold() + "The result on the " + report["backend"].toString() +
                       " back end is the interpreted input's, on " + inputs + ".",
                   state().theme->added);
    } else {
      page.callout(Markup("It differs. ").bold() + fault["text"].toString(), state().theme->removed);
      page.paragraph(page.link("Go there", [fault](Context& context) { goToFault(context, fault); }));
    }
    page.note(argumentsFor(session_.options()).join(' '));
    result_->showPage(std::move(page));
  }

  static void goToFault(Context& context, const QJsonValue& fault) {
    const Trace& trace = context.state().trace;
    const int step = std::clamp(fault["step"].toInt(), 0, trace.size() - 1);
    const int decision = fault["decision"]["index"].toInt(-1);
    const InstrId instruction = trace[step].module.findInstruction(fault["instruction"].toString().toStdString());
    if (trace[step].fusion != nullptr && decision >= 0 && decision < trace[step].fusion->decisions.size()) {
      context.showDecision(step, decision);
    } else {
      context.setStep(step);
      context.select(instruction);
    }
    Q_EMIT context.viewRequested("graph");
  }

  Session& session_;
  QComboBox* backend_;
  InputsBox* inputs_ = nullptr;
  PageView* result_;
  Job job_;
};

// The two, and all that lies on a path from one to the other.
std::vector<InstrId> span(const Module& module, InstrId first, InstrId second) {
  const std::vector<InstrId> order = postOrder(module, module[first].parent);
  std::set<InstrId> after{first, second};
  std::set<InstrId> before = after;
  for (const InstrId id : order) {
    if (std::ranges::any_of(module[id].operands, [&](InstrId operand) { return after.contains(operand); }))
      after.insert(id);
  }
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    if (before.contains(*id)) before.insert(module[*id].operands.begin(), module[*id].operands.end());
  }
  std::vector<InstrId> both;
  std::ranges::set_intersection(after, before, std::back_inserter(both));
  return both;
}

absl::StatusOr<std::string> cutOut(const Trace& trace, const Selection& selection, bool kernels) {
  const int step = kernels ? trace.size() - 1 : selection.step;
  const Module& module = trace[step].module;
  std::vector<InstrId> ids{selection.id};
  if (kernels) {
    const Lineage lineage(trace);
    ids = lineage.track(selection.id, selection.step).back();
    if (selection.isPair())
      std::ranges::copy(lineage.track(selection.partner, selection.step).back(), std::back_inserter(ids));
    ids = lineage.holders(ids, step);
    if (ids.empty()) return badInput("nothing is left of it after ", trace.last().pass);
  } else if (selection.isPair()) {
    ids = span(module, selection.id, selection.partner);
  }
  ASSIGN_OR_RETURN(const Module alone, extractModule(module, ids));
  return printModule(alone);
}

class Cutter : public QObject {
 public:
  explicit Cutter(MainWindow& window) : QObject(&window), session_(window.session()), window_(window), job_(session_) {}

  void cut(const Selection& selection, bool kernels) {
    if (selection.empty()) {
      Q_EMIT session_.failed("First select an instruction, or Shift-click two for all that lies between them.", {});
      return;
    }
    const QString name = QFileInfo(qs(session_.state().trace[selection.step].module[selection.id].name)).fileName();
    job_.start([trace = session_.state().trace, selection,
                kernels](std::stop_token) { return cutOut(trace, selection, kernels); },
               [this, name = name + ".hlo"](const absl::StatusOr<std::string>& text) {
                 text.ok() ? present(name, *text)
                           : Q_EMIT session_.failed("It cannot be cut out.", qs(text.status().message()));
               });
  }

 private:
  void present(const QString& name, const std::string& text) {
    auto* dialog = new QDialog(&window_);
    dialog->setObjectName("cutOut");
    dialog->setWindowTitle("A Module That Stands Alone");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    auto* code = new CodeView;
    code->setAccessibleName("The module");
    code->setDocument(std::make_shared<Document>(text, Syntax::Hlo));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    const auto add = [&](const QString& label, const std::function<void()>& effect) {
      QPushButton* button = buttons->addButton(label, QDialogButtonBox::AcceptRole);
      connect(button, &QPushButton::clicked, dialog, [dialog, effect] {
        dialog->accept();
        effect();
      });
    };
    add("Save…", [=, this] { save(name, text); });
    add("Copy", [text] { QGuiApplication::clipboard()->setText(qs(text)); });
    add("Open It Here", [=, this] { session_.open({.name = name, .text = text}); });
    connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    auto* column = new QVBoxLayout(dialog);
    column->addWidget(code);
    column->addWidget(buttons);
    dialog->resize(110 * dialog->fontMetrics().horizontalAdvance('0'), 480);
    dialog->open();
  }

  void save(const QString& name, const std::string& text) {
    auto* dialog = new QFileDialog(&window_, "Save the Module", name, "HLO text (*.hlo)");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix("hlo");
    connect(dialog, &QFileDialog::fileSelected, this, [this, text](const QString& path) {
      if (const absl::Status written = writeAtomically(path, QByteArray::fromStdString(text)); !written.ok())
        Q_EMIT session_.failed("The module was not saved.", qs(written.message()));
    });
    dialog->open();
  }

  Session& session_;
  MainWindow& window_;
  Job job_;
};

}  // namespace

void addTrustCommands(MainWindow& window) {
  Session* session = &window.session();
  auto* panel = new VerifyPanel(*session);
  auto* cutter = new Cutter(window);
  window.addDock("verify", "Verification", panel, Qt::BottomDockWidgetArea);
  window.menu(Menu::Pipeline).addSeparator();
  window.addCommand(Menu::Pipeline, "&Verify", Qt::CTRL | Qt::SHIFT | Qt::Key_R, [&window, panel] {
    window.showView("verify");
    panel->verify();
  });
  window.addCommand(Menu::Pipeline, "Cut Out the Selection's &Kernel…", {},
                    [=] { cutter->cut(session->state().selection, true); });
  window.addCommand(Menu::Pipeline, "Cut Out the Se&lection…", {},
                    [=] { cutter->cut(session->state().selection, false); });
  window.graph().addMenuEntries([cutter](QMenu& menu, const Selection& target) {
    menu.addAction(target.isPair() ? "Cut Out Their Kernels…" : "Cut Out Its Kernel…", cutter,
                   [=] { cutter->cut(target, true); });
  });
}

}  // namespace fusescope
