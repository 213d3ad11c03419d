#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QMessageBox>

#include <fusescope/fusescope.h>

#include "app/gui/arguments.h"
#include "driver.h"
#include "engine/kernel/kernel_list.h"
#include "tests/support/command_line.h"
#include "tests/support/suite.h"
#include "views/core/format.h"

namespace fusescope::testing {
namespace {

struct Answered {
  QStringList kernels, notes;
};

Answered askTheWindow(const QStringList& arguments) {
  const Driver app;
  const Launch launch = parseArguments(QStringList("fusescope") + arguments).value();
  app.session().open(launch.origin, launch.request);
  app.settle();
  Answered answer;
  const Module& module = app.state().trace.last().module;
  for (const InstrId id : listKernels(module)) answer.kernels << qs(module[id].name + " " + kernelKind(module[id]));
  if (!app.command("Notes").isEnabled()) return answer;
  app.trigger("Notes");
  const QString shown = app.window.banner().summary() + app.window.banner().details();
  for (const Note& note : app.state().notes)
    answer.notes << (shown.contains(qs(note.text)) ? qs(note.text) : "not shown");
  return answer;
}

Answered askTheCommandLine(const QStringList& arguments) {
  std::vector<std::string> words = {"report", "--json"};
  for (const QString& word : arguments) words.push_back(word.toStdString());
  const ChildResult child = cli(words);
  const QJsonDocument report = QJsonDocument::fromJson(child.output.c_str());
  Answered answer;
  for (const QJsonValue kernel : report["kernels"].toArray())
    answer.kernels << kernel["name"].toString() + " " + kernel["kind"].toString();
  for (const QString& note : report["notes"].toVariant().toStringList())
    answer.notes << (qs(child.errors).contains(note) ? note : "not told");
  return answer;
}

Answered askTheLibrary(const QStringList& arguments) {
  const Options options = parseArguments(QStringList("fusescope") + arguments)->request.options;
  const api::Plan plan = api::Program::load(arguments.front().toStdString())
                             .plan({options.target.name, options.heuristic.value_or(""), options.settings});
  Answered answer;
  for (const api::Kernel& kernel : plan.kernels()) answer.kernels << qs(kernel.name + " " + kernel.kind);
  for (const std::string& note : plan.notes()) answer.notes << qs(note);
  return answer;
}

}  // namespace

class TestFrontEnds : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void showOneVersion() {
    const QString version = qs(cli({"--version"}).output).section(' ', -1).trimmed();
    QCOMPARE(version.count('.'), 2);
    QCOMPARE(qs(runChild({{programPath("fusescope"), "--version"}}).value().output), "fusescope " + version + '\n');

    // What the window's --version prints is Qt's version of the application.
    QCoreApplication::setApplicationVersion(version);
    const Driver app;
    app.trigger("About Fusescope");
    VERIFY_HAS(app.find<QMessageBox>("about").text(), "Fusescope " + version + '\n');
  }

  void agree_data() {
    QTest::addColumn<int>("kernels");
    QTest::addColumn<QString>("note");
    QTest::newRow("field/column_moments.hlo") << 5 << "";
    QTest::newRow("field/column_moments.hlo --target h100") << 3 << "";
    QTest::newRow("field/column_moments.hlo --target h100 --set shared_memory_limit=98304") << 1 << "";
    QTest::newRow("field/column_moments.hlo --target a100 --heuristic classic") << 2 << "implies revision=2021";
    QTest::newRow("diff/regression_new.hlo") << 3 << "";
    QTest::newRow("import/pasted_from_log.txt") << 1 << "dropped";
    QTest::newRow("import/tpu_row_loop_no_entry.txt") << 4 << "no ENTRY";
    QTest::newRow("import/gpu_h100.tar.xz") << 15 << "";
    QTest::newRow("import/gpu_h100.tar.xz --target a100") << 15 << "estimates for a100";
    QTest::newRow("import/gpu_h100.tar.xz --target cpu") << -1 << "not XLA's";
    QTest::newRow("import/gpu_h100.tar.xz --heuristic stitch") << -1 << "Fusescope's passes for h100";
    QTest::newRow("import/ledger_scan_dump.tar.xz --set threads=1") << 10 << "";
    QTest::newRow("import/small.tar.xz") << -1 << "the largest of";
    QTest::newRow("session/format1.fusescope") << 2 << "implies revision=2021";
    QTest::newRow("session/format1.fusescope --heuristic none") << 3 << "";
    QTest::newRow("session/format1.fusescope --target cpu") << 2 << "";
  }
  void agree() {
    QFETCH(const int, kernels);
    QFETCH(const QString, note);
    QStringList arguments = QString(QTest::currentDataTag()).split(' ');
    arguments.front() = qs(fixturePath(arguments.front().toStdString()));
    const Answered window = askTheWindow(arguments);
    QVERIFY2(kernels < 0 ? !window.kernels.empty() : window.kernels.size() == kernels,
             qPrintable(window.kernels.join(',')));
    QVERIFY2(note.isEmpty() ? window.notes.empty() : window.notes.join(' ').contains(note),
             qPrintable(window.notes.join(' ')));
    for (const Answered& other : {askTheCommandLine(arguments), askTheLibrary(arguments)}) {
      QCOMPARE(other.kernels, window.kernels);
      QCOMPARE(other.notes, window.notes);
    }
  }
};

FUSESCOPE_SUITE(TestFrontEnds);

}  // namespace fusescope::testing

#include "front_ends_test.moc"
