#include <QClipboard>
#include <QDockWidget>
#include <QDropEvent>
#include <QGuiApplication>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QPushButton>
#include <QSettings>
#include <QSplitter>
#include <QTabWidget>
#include <QTreeView>
#include <set>

#include "app/gui/arguments.h"
#include "driver.h"
#include "tests/support/suite.h"
#include "views/core/code_view.h"
#include "views/core/format.h"
#include "views/core/table.h"
#include "views/core/theme.h"
#include "views/timeline/timeline.h"

namespace fusescope::testing {
namespace {

constexpr int kBefore = Scene::kBefore;
constexpr int kAfter = Scene::kAfter;

QByteArray moduleText(const QByteArray& name, const QByteArray& body) {
  return "HloModule " + name + "\nENTRY main {\n  x = f32[8] parameter(0)\n" + body + "}\n";
}

QByteArray chain(int length) {
  QByteArray body = "  n0 = f32[8] sine(x)\n";
  for (int index = 1; index < length; ++index)
    body += QString("  n%1 = f32[8] cosine(n%2)\n").arg(index).arg(index - 1).toUtf8();
  return moduleText("chain", body);
}

constexpr auto kEndlessLoop = R"(HloModule endless
always { s = s32[] parameter(0)  ROOT yes = pred[] compare(s, s), direction=EQ }
again { s = s32[] parameter(0)  ROOT t = s32[] add(s, s) }
ENTRY main { start = s32[] parameter(0)  ROOT loop = s32[] while(start), condition=always, body=again })";

}  // namespace

class TestWindow : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void opensAnExampleStepsAndSelects() {
    const Driver app;
    QVERIFY(!app.command("Run").isEnabled());
    QTest::mouseClick(&app.find<QPushButton>("softmax.hlo"), Qt::LeftButton);
    app.settle();
    QVERIFY(app.nodeNames(kAfter).contains("sub.4"));
    app.press("timeline", Qt::Key_Down);
    QCOMPARE(app.state().step, 1);
    app.trigger("Next Pass That Changed Something");
    QCOMPARE(qs(app.state().current().pass), "simplify-algebra");
    QVERIFY(app.nodeNames(kBefore).contains("sub.4") && !app.nodeNames(kAfter).contains("sub.4"));
    QCOMPARE(app.canvas(kBefore).styling().nodes[app.nodeNames(kBefore).indexOf("sub.4")].mark,
             NodeStyle::Mark::Removed);

    app.clickNode(kAfter, "exp.1");
    QCOMPARE(app.selectedName(), "exp.1");
    for (const char* part : {"f32[1024,2048]", "8.00 MiB", "sub.7", "model.py:7", "classic-fusion"})
      VERIFY_HAS(app.inspectorText(), part);
    app.press("after", Qt::Key_Up);
    QCOMPARE(app.selectedName(), "sub.7");
    app.trigger("Back");
    QCOMPARE(app.selectedName(), "exp.1");
    app.trigger("Text");
    const auto& text = app.find<CodeView>("moduleText");
    VERIFY_HAS(text.document().text(*text.litRows().begin()), "%exp.1 = ");
  }

  void unfoldsAFusionAndShowsItsCode() {
    const Driver app;
    app.openExample("softmax", {"classic-fusion"});
    app.clickNode(kAfter, "exponential_fusion.1");
    app.press("after", Qt::Key_Return);
    QVERIFY(app.nodeNames(kAfter).contains("exp.1"));
    app.trigger("Kernels");
    const auto& table = app.find<Table>("kernels");
    QCOMPARE(app.cell("kernels", table.currentIndex().row(), 0), "exponential_fusion.1");
    VERIFY_HAS(app.find<QSplitter>("kernelCode").widget(0)->findChild<CodeView*>()->document().text(0), "fusion(");
  }

  void goesFromTheInputToTheKernelsThatWillRun() {
    const Driver app;
    app.openExample("softmax");
    app.trigger("Kernels");
    QCOMPARE(app.state().step, app.state().trace.size() - 1);
  }

  void explainsAnEdge() {
    const Driver app;
    app.openExample("softmax", {"classic-fusion"});
    app.clickEdge(kBefore, "exp.1", "reduce_sum.7");
    VERIFY_HAS(app.inspectorText(), "Not fused");
    VERIFY_HAS(app.inspectorText(), "costly, with several users");
    app.clickNode(kBefore, "sub.6");
    app.clickNode(kBefore, "exp.1", Qt::ShiftModifier);
    VERIFY_HAS(app.inspectorText(), "In one kernel");
  }

  void showsALimitAndRaisesIt() {
    const Driver app;
    app.choose("target", "H100 SXM");
    app.openExample("column_moments", {.pass = "gpu-multi-output-fusion", .selection = {"moment1", "moment5"}});
    VERIFY_HAS(app.inspectorText(), "49,536");
    VERIFY_HAS(app.inspectorText(), "49,152");
    app.followLink("Raise");
    QCOMPARE(qs(app.state().options.settings.begin()->second), "49536");
    QCOMPARE(qs(app.state().current().pass), "gpu-multi-output-fusion");
    QCOMPARE(app.selectedName(), "moment1:moment5");
  }

  void highlightsACycle() {
    const Driver app;
    app.choose("target", "H100 SXM");
    const QByteArray body =
        "  a = f32[8] sine(x)\n  b = f32[8] custom-call(a), custom_call_target=\"f\"\n  c = f32[8] custom-call(b), "
        "custom_call_target=\"f\"\n  d = f32[8] cosine(c)\n";
    app.open(app.write("cycle.hlo", moduleText("cycle", body)), {.selection = {"a", "d"}});
    VERIFY_HAS(app.inspectorText(), "a → b → c → d");
    QCOMPARE(app.canvas(kAfter).highlight().path.size(), 4);
  }

  void stepsThroughFilteredDecisionsOnAStillPicture() {
    const Driver app;
    app.openExample("softmax", {"classic-fusion"});
    const Picture* picture = app.canvas(kBefore).picture();
    app.press("timeline", Qt::Key_Right);
    app.choose("decisionOutcome", "Fused");
    QCOMPARE(app.window.timeline().model().decisionRows(), 3);
    app.press("timeline", Qt::Key_Down);
    QVERIFY(app.state().current().fusion->decisions[app.state().decision].fused());
    const int first = app.state().decision;
    app.trigger("Play Decisions");
    QTRY_VERIFY_WITH_TIMEOUT(!app.command("Play Decisions").isChecked(), 60'000);
    QVERIFY(app.state().decision > first);
    QCOMPARE(app.canvas(kBefore).picture(), picture);
  }

  void ranksMissedFusions() {
    const Driver app;
    app.openExample("softmax");
    app.trigger("Missed fusions");
    QCOMPARE(app.cell("missedFusions", 0, 0), "12.0 MiB");
    app.press("missedFusions", Qt::Key_Down);
    VERIFY_HAS(app.selectedName(), "exp.1:");
  }

  void runsAndCancels() {
    const Driver app;
    const auto& summary = app.find<QLabel>("runSummary");
    app.open(app.write("endless.hlo", kEndlessLoop));
    app.command("Run").trigger();
    QTest::qWait(200);
    app.trigger("Cancel");
    QCOMPARE(summary.text(), "The run was cancelled.");

    app.open(app.write(
        "count.hlo", "HloModule count\nENTRY main { i = s32[3] iota(), iota_dimension=0  ROOT j = s32[3] add(i, i) }"));
    app.trigger("Run");
    VERIFY_HAS(summary.text(), "Measured");
    QCOMPARE(app.cell("runOutputs", 0, 5), "0, 2, 4");

    app.open(
        app.write("call.hlo", moduleText("call", "  mystery = f32[8] custom-call(x), custom_call_target=\"f\"\n")));
    app.trigger("Run");
    VERIFY_HAS(summary.text(), "mystery");
  }

  void cancelledPassesRestoreTheOptions() {
    const Driver app;
    app.openExample("softmax");
    app.session().setOptions({.target = "a100"});
    app.trigger("Cancel");
    QCOMPARE(qs(app.session().options().target.name), "cpu");
    QCOMPARE(qs(app.state().trace.target), "cpu");
  }

  void survivesAJobThatRunsOutOfMemory() {
    const Driver app;
    Job job(app.session());
    job.start([](const std::stop_token&) -> int { throw std::bad_alloc(); }, [](int) {});
    app.settle();
    VERIFY_HAS(app.window.banner().summary(), "not enough memory");
  }

  void aBrokenFileLeavesOpenWhatWasOpen() {
    const Driver app;
    app.openExample("softmax", {"classic-fusion"});
    app.open(app.write("broken.hlo", moduleText("broken", "  y = f32[8] add(x, nowhere)\n")));
    VERIFY_HAS(app.window.banner().details(), "broken.hlo:4:");
    VERIFY_HAS(app.window.banner().details(), "^");
    QVERIFY(app.nodeNames(kAfter).contains("exponential_fusion.1"));
  }

  void survivesALayoutThatFails_data() {
    QTest::addColumn<QByteArray>("script");
    QTest::addColumn<QString>("said");
    QTest::newRow("hangs") << QByteArray("exec sleep 60") << "was stopped after";
    QTest::newRow("crashes") << QByteArray("kill -KILL $$") << "crashed";
    QTest::newRow("prints nonsense") << QByteArray("echo hello") << "not a layout";
  }
  void survivesALayoutThatFails() {
    QFETCH(QByteArray, script);
    QFETCH(QString, said);
    const Driver files;
    const QString program = files.write("layout", "#!/bin/sh\n" + script + '\n');
    QFile::setPermissions(program, QFile::ReadOwner | QFile::ExeOwner);
    const Driver app(
        childLayouter(program.toStdString(), std::chrono::milliseconds(script.contains("sleep") ? 50 : 60'000)));
    app.openExample("softmax");
    VERIFY_HAS(app.canvas(kAfter).message(), said);
    app.trigger("Text");
    QVERIFY(app.find<CodeView>("moduleText").document().size() > 20);
  }

  void opensAPasteAndOffersItsModules() {
    const Driver app;
    QGuiApplication::clipboard()->setText("Have a look:\n" + moduleText("small", "  y = f32[8] sine(x)\n") + chain(5));
    app.trigger("Paste HLO");
    QCOMPARE(qs(app.state().module().header.name), "chain");
    VERIFY_HAS(app.window.banner().summary() + app.window.banner().details(), "dropped");
    app.trigger("Choose a Module…");
    auto* filter = app.find<QWidget>("picker").findChild<QLineEdit*>();
    QTest::keyClicks(filter, "sma");
    QTest::keyClick(filter, Qt::Key_Return);
    app.settle();
    QCOMPARE(qs(app.state().module().header.name), "small");
  }

  void opensADroppedFileAndReloadsIt() {
    Driver app;
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(app.write("my modèle.hlo", chain(3)))});
    QDragEnterEvent enter(QPoint(), Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent drop({}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QCoreApplication::sendEvent(&app.window, &enter);
    QCoreApplication::sendEvent(&app.window, &drop);
    app.settle();
    app.clickNode(kAfter, "n1");
    app.write("my modèle.hlo", chain(4));
    QTRY_VERIFY(app.window.banner().summary().contains("changed on disk"));
    app.trigger("Reload");
    QVERIFY(app.nodeNames(kAfter).contains("n3"));
    QCOMPARE(app.selectedName(), "n1");
  }

  void showsADumpAndContinuesFromIt() {
    const Driver app;
    const QByteArray twice = "  a = f32[8] sine(x)\n  b = f32[8] sine(x)\n  c = f32[8] add(a, b)\n";
    const QByteArray once = "  a = f32[8] sine(x)\n  c = f32[8] add(a, a)\n";
    app.write("dump/module_0001.f.before_optimizations.txt", moduleText("f", twice));
    app.write("dump/module_0001.f.0000.simplification.after_cse.before_dce.txt", moduleText("f", once));
    app.write("dump/module_0001.f.cpu_after_optimizations.txt", moduleText("f", once));
    app.open(app.folder.filePath("dump"), {"cse"});
    VERIFY_HAS(app.inspectorText(), "XLA's cse");
    QVERIFY(app.nodeNames(kBefore).contains("b") && !app.nodeNames(kAfter).contains("b"));
    app.trigger("Continue from Here");
    QCOMPARE(app.find<QLabel>("whosePasses").text(), "Fusescope's passes, from XLA's cse");
    QCOMPARE(app.state().trace.input().instructionCount(), 3);
    QVERIFY(app.state().trace.find("classic-fusion") > 0);
    app.trigger("Back to XLA's Passes");
    QCOMPARE(app.state().trace.size(), 3);
    app.choose("heuristic", "none");
    QVERIFY(!app.state().isXlas());
    QCOMPARE(app.state().trace.input().instructionCount(), 4);
  }

  void findsItsWayInALargeGraph() {
    Driver app;
    app.session().setOptions({.passes = std::vector<std::string>()});
    app.open(app.write("chain.hlo", chain(1500)));
    app.window.showView("graph");
    app.trigger("Layers");
    QVERIFY(app.nodeNames(kAfter).contains("n1") && !app.nodeNames(kAfter).contains("n1400"));
    QTest::keyClicks(&app.find<QLineEdit>("searchBox"), "n1400\r");
    app.settle();
    QCOMPARE(app.selectedName(), "n1400");
    app.clickNode(kAfter, "n1404", Qt::ShiftModifier);
    app.trigger("Only the Paths between the Pair");
    QCOMPARE(app.nodeNames(kAfter), QStringList({"n1400", "n1401", "n1402", "n1403", "n1404"}));
    app.trigger("Only the Paths between the Pair");
    app.trigger("Only the Selection's Neighbourhood");
    app.trigger("Widen the Neighbourhood");
    QCOMPARE(app.nodeNames(kAfter).size(), 9);
  }

  void pagesAlongLongPaths() {
    const Driver app;
    app.session().setOptions({.passes = std::vector<std::string>()});
    app.open(app.write("chain.hlo", chain(1500)), {.selection = {"n100", "n1300"}});
    app.trigger("Only the Paths between the Pair");
    const Selection pair = app.state().selection;
    const QList<QLabel*> labels = app.window.findChildren<QLabel*>();
    QLabel* notice = *std::ranges::find_if(labels, [](QLabel* each) { return each->text().contains("Later part"); });
    QVERIFY(notice->text().contains("of 1,201"));
    for (int page = 0; page < 20 && notice->text().contains("Later part"); ++page) {
      Q_EMIT notice->linkActivated("next");
      app.settle();
    }
    QCOMPARE(app.nodeNames(kAfter).back(), "n1300");
    QVERIFY(app.state().selection == pair);
  }

  void keepsMetadataAsText() {
    const Driver app;
    app.open(
        app.write("tags.hlo", moduleText("tags", "  y = f32[8] sine(x), metadata={op_name=\"<b>bold&amp;<i>/sin\"}\n")),
        {.selection = {"y"}});
    VERIFY_HAS(app.inspectorText(), "<b>bold&amp;<i>/sin");
    VERIFY_HAS(app.find<QTreeView>("outlineTree").model()->index(1, 0).data(Qt::ToolTipRole).toString(),
               "&lt;b&gt;bold&amp;amp;");
  }

  void opensASourceLineInTheEditor() {
    const Driver app;
    const QString source = app.write("my model.py", "y = sin(x)\n");
    QSettings().setValue("editor", "touch %f.%l");
    app.open(
        app.write("m.hlo",
                  moduleText("m", "  y = f32[8] sine(x), metadata={source_file=\"my model.py\" source_line=41}\n")),
        {.selection = {"y"}});
    app.followLink("my model.py:41");
    QTRY_VERIFY(QFile::exists(source + ".41"));
  }

  void runsACommandFromThePalette() {
    const Driver app;
    app.trigger("Command Palette…");
    QTest::keyClicks(app.find<QWidget>("picker").findChild<QLineEdit*>(), "theme dark\r");
    QVERIFY(currentTheme().dark && app.state().theme->dark);
    app.trigger("Light");
  }

  void fitsASmallScreenAndRemembersItsDocks() {
    {
      Driver app;
      app.window.rememberLayout();
      app.openExample("softmax");
      for (const QString& view : app.window.viewNames()) app.window.showView(view);
      app.settle();
      QVERIFY(app.window.minimumSizeHint().width() <= 1280 && app.window.minimumSizeHint().height() <= 680);
      app.find<QDockWidget>("outline").close();
      app.window.close();
    }
    Driver app;
    app.window.rememberLayout();
    app.openExample("softmax");
    QVERIFY(app.find<QDockWidget>("outline").isHidden() && app.find<QDockWidget>("timeline").isVisible());
  }

  void givesNoTwoCommandsOneShortcut() {
    const Driver app;
    std::set<QKeySequence> taken;
    for (const QAction* action : app.window.findChildren<QAction*>()) {
      if (action->shortcutContext() != Qt::WindowShortcut) continue;
      for (const QKeySequence& keys : action->shortcuts())
        QVERIFY2(taken.insert(keys).second, qPrintable(keys.toString()));
    }
  }

  void readsTheCommandLinesFlags() {
    const Options options{
        "h100", "classic", {{"cse", "dce"}}, {{"revision", "2021"}}, {{"a", "b", true}, {"c", "d", false}}};
    const QString flags =
        "fusescope --target h100 --heuristic classic --passes cse,dce --set revision=2021 --force a:b --forbid c:d";
    QVERIFY(parseArguments(flags.split(' '))->request.options == options);
    QVERIFY(!parseArguments({"fusescope", "--heuristic", "magic"}).ok());
  }
};

FUSESCOPE_SUITE(TestWindow);

}  // namespace fusescope::testing

#include "window_test.moc"
