#include "app/gui/what_if.h"

#include <QJsonArray>
#include <QMenu>
#include <QToolBar>

#include "app/gui/arguments.h"
#include "app/gui/ask_command_line.h"
#include "app/gui/banner.h"
#include "app/gui/main_window.h"
#include "app/gui/session_keeper.h"
#include "engine/pipeline/search.h"
#include "views/compare/compare_view.h"
#include "views/compare/diff_view.h"
#include "views/compare/hlo_editor.h"
#include "views/compare/what_if_view.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

using Menu = MainWindow::Menu;

absl::StatusOr<Measurement> measureInChild(const Module& input, const ComparisonRow& row, std::stop_token stop) {
  const Trace& trace = *row.configuration.trace;
  Options options = row.configuration.options;
  // The child could not come to these two kinds of plan again, so it is given the finished module.
  const bool asItIs = row.fromXla || trace.find(kSearch) >= 0;
  if (asItIs) options = {.target = options.target, .settings = options.settings};
  const QStringList arguments = QStringList{"compare", "--measure", "--row", " "} + argumentsFor(options);
  ASSIGN_OR_RETURN(const QJsonObject report,
                   askCommandLine(arguments, asItIs ? trace.last().module : input, std::move(stop)));
  const QJsonValue timed = report["rows"][0];
  const QJsonValue runs = timed["measurement"];
  if (!timed["run_seconds"].isDouble())
    return absl::UnknownError(runs["error"].toString(timed["error"].toString()).toStdString());
  return Measurement{runs["backend"].toString().toStdString(), runs["runs"].toInteger(),
                     runs["min_seconds"].toDouble(),           runs["lower_quartile_seconds"].toDouble(),
                     timed["run_seconds"].toDouble(),          runs["upper_quartile_seconds"].toDouble(),
                     runs["max_seconds"].toDouble(),           runs["codegen_seconds"].toDouble()};
}

CompareView::DumpReader dumpReaderOf(const Session& session) {
  const SourceModule& module = session.sourceModule();
  const QString& from = session.origin().from;
  const bool canReread = session.origin().isFile() || session.origin().text;
  if (module.snapshots.empty() || session.showsDump() || !canReread || (!from.isEmpty() && from != "input"))
    return nullptr;
  const std::set<int> wanted = essentialSnapshots(module);
  return [origin = session.origin(), name = module.name, wanted](std::stop_token stop) -> absl::StatusOr<Trace> {
    const std::string path = origin.name.toStdString();
    ASSIGN_OR_RETURN(const auto source,
                     origin.text ? openBytes({path, *origin.text}, {.stop = stop}) : openSource(path, {.stop = stop}));
    ASSIGN_OR_RETURN(const int index, source->findModule(name));
    if (*wanted.rbegin() >= source->modules[index].snapshots.size()) return badInput("the dump has changed");
    return source->loadTrace(index, {{wanted.begin(), wanted.end()}, std::move(stop)});
  };
}

void addComparing(MainWindow& window, CompareView& compare, WhatIfView& whatIf) {
  Session& session = window.session();
  auto* diff = new DiffView(session);
  window.addView("compare", "Compare", &compare);
  window.addView("diff", "Diff", diff);
  diff->sourceOptions = [] { return SourceOptions{chosenPython()}; };
  diff->onFailed = [&session](const QString& summary, const QString& details) {
    Q_EMIT session.failed(summary, details);
  };
  window.addCommand(Menu::File, "Di&ff with a File…", Qt::CTRL | Qt::Key_D, [diff] { diff->chooseFile(1, false); });
  QObject::connect(&session, &Session::opened, &compare, [&] { compare.setDumpReader(dumpReaderOf(session)); });
  whatIf.onSideBySide = [&](const Options& baseline) {
    compare.showPair({baseline.overrides.empty() ? "no overrides" : "before", baseline},
                     {"now", session.state().options});
  };
  window.menu(Menu::Pipeline).addSeparator();
  window.addCommand(Menu::Pipeline, "&Search for a Better Plan", {}, [&] {
    Options searched = session.state().options;
    searched.heuristic = kSearch;
    searched.passes.reset();
    compare.showPair({"before", session.state().options}, {"searched", searched});
  });
}

void addUndo(MainWindow& window, Revisions& revisions, WhatIfView& whatIf) {
  QAction* undo = revisions.stack().createUndoAction(&window, "&Undo");
  QAction* redo = revisions.stack().createRedoAction(&window, "&Redo");
  undo->setShortcut(QKeySequence::Undo);
  redo->setShortcuts({Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y});
  undo->setIconText("Undo");
  redo->setIconText("Redo");
  QMenu& edit = window.menu(Menu::Edit);
  edit.insertActions(edit.insertSeparator(edit.actions().value(0)), {undo, redo});
  whatIf.toolBar().addActions({undo, redo});
}

void addEditing(MainWindow& window, Revisions& revisions, HloEditor& editor) {
  window.addView("edit", "Edit", &editor);
  QObject::connect(&window.session(), &Session::opened, &editor,
                   [&] { editor.setGivenText(window.session().origin().text); });
  editor.onApplied = [&](std::string text, const Module& module) {
    QStringList dropped;
    for (const Override& edge : revisions.applyEdit(std::move(text), module))
      dropped << qs(edge.producer) + " → " + qs(edge.consumer);
    // Opening clears the banner.
    const auto report = [&window, dropped] {
      window.showView("what-if");
      if (!dropped.isEmpty())
        window.banner().showNotice("Overrides of what is no longer there were dropped.", dropped.join('\n'));
    };
    QObject::connect(&window.session(), &Session::opened, &editor, report, Qt::SingleShotConnection);
  };
}

}  // namespace

void diffWith(MainWindow& window, const QString& path) {
  dynamic_cast<DiffView*>(window.findChild<QWidget*>("diff"))->openFile(1, path);
}

void addWhatIf(MainWindow& window) {
  Session& session = window.session();
  auto* revisions = new Revisions(session, &window);
  auto* compare = new CompareView(session, measureInChild);
  auto* editor = new HloEditor(session);
  auto* whatIf = new WhatIfView(session);
  window.addDock("what-if", "What if", whatIf, Qt::BottomDockWidgetArea, Qt::CTRL | Qt::Key_I);
  QObject::connect(revisions, &Revisions::restarted, whatIf, [whatIf] { whatIf->forgetRuns(); });
  auto* keeper = new SessionKeeper(window, *revisions, *compare, *editor);
  window.menu(Menu::File).addSeparator();
  window.addCommand(Menu::File, "&Save Session", QKeySequence::Save, [keeper] { keeper->save(); });
  window.addCommand(Menu::File, "Save Session &As…", Qt::CTRL | Qt::SHIFT | Qt::Key_S, [keeper] { keeper->saveAs(); });

  QObject::connect(revisions, &Revisions::restarted, &window, [&window] {
    if (!window.session().options().overrides.empty()) window.showView("what-if");
  });
  addComparing(window, *compare, *whatIf);
  addEditing(window, *revisions, *editor);
  addUndo(window, *revisions, *whatIf);
  addOverrideCommands(window);
  addVerifyPanel(window);
  addCutOutCommands(window);
}

}  // namespace fusescope
