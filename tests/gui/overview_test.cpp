#include <QDropEvent>
#include <QLabel>
#include <QMimeData>
#include <QPushButton>
#include <QTabWidget>
#include <QTextBrowser>

#include "app/gui/what_if.h"
#include "driver.h"
#include "engine/export/html_report.h"
#include "tests/overview/models.h"
#include "tests/support/command_line.h"
#include "tests/support/suite.h"
#include "views/core/code_view.h"
#include "views/core/format.h"
#include "views/overview/flame_chart.h"
#include "views/source/source_view.h"

namespace fusescope::testing {
namespace {

QString currentTab(const Driver& app) { return app.find<QTabWidget>("views").currentWidget()->objectName(); }

QStringList visibleTabs(const Driver& app) {
  const auto& tabs = app.find<QTabWidget>("views");
  QStringList names;
  for (int tab = 0; tab < tabs.count(); ++tab) {
    if (tabs.isTabVisible(tab)) names << tabs.widget(tab)->objectName();
  }
  return names;
}

void dropFile(Driver& app, const QString& path) {
  QMimeData data;
  data.setUrls({QUrl::fromLocalFile(path)});
  QDragEnterEvent enter(QPoint(), Qt::CopyAction, &data, Qt::LeftButton, {});
  QDropEvent drop({}, Qt::CopyAction, &data, Qt::LeftButton, {});
  QCoreApplication::sendEvent(&app.window, &enter);
  QCoreApplication::sendEvent(&app.window, &drop);
  app.settle();
}

void openModel(const Driver& app, int layers) {
  app.open(app.write("model.hlo", QByteArray::fromStdString(layeredModel(layers, true))));
}

int frameNamed(const FlameChart& chart, const std::string& title) {
  const std::vector<Flame::Frame>& frames = chart.flame()->frames;
  return static_cast<int>(std::ranges::find(frames, title, &Flame::Frame::title) - frames.begin());
}

QStringList layerNames(const Canvas& canvas) {
  QStringList names;
  for (const Picture::Node& node : canvas.picture()->nodes) names << node.title;
  return names;
}

QString profileFixture(const std::string& name) { return qs(fixturePath("profile/" + name)); }

}  // namespace

class TestOverview : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void opensALargeModuleOnWhatWillRun() {
    const Driver app;
    app.openExample("softmax");
    QCOMPARE(currentTab(app), "graph");
    openModel(app, 60);
    QCOMPARE(currentTab(app), "overview");
    QCOMPARE(app.state().step, app.state().trace.size() - 1);
    VERIFY_HAS(app.find<QLabel>("overviewTotal").text(), " a run, estimated for ");
    for (const char* list : {"Slowest kernels", "Costliest missed fusions", "Largest buffers at the peak"})
      VERIFY_HAS(app.find<QTextBrowser>("hotspots").toPlainText(), list);

    auto& chart = app.find<FlameChart>("flameGraph");
    const int scope = frameNamed(chart, "down");
    QVERIFY(chart.rectOf(scope).width() < chart.rectOf(0).width());
    QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.rectOf(scope).center().toPoint());
    QCOMPARE(chart.rectOf(scope).width(), chart.rectOf(0).width());
    QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.rectOf(frameNamed(chart, "x7")).center().toPoint());
    QCOMPARE(app.selectedName(), "x7");

    app.choose("overviewMetric", "Peak memory");
    VERIFY_HAS(app.find<QLabel>("overviewTotal").text(), " at the peak, in Fusescope's plan");
    app.followLink("wide0", "hotspots");
    QCOMPARE(currentTab(app), "graph");
    QVERIFY(app.nodeNames(Scene::kAfter).contains("wide0"));
  }

  void putsAdviceFirst() {
    Driver app;
    app.open(qs(fixturePath("advice/one-hot.hlo")));
    app.window.chooseView("overview");
    app.settle();
    const QString list = app.find<QTextBrowser>("hotspots").toPlainText();
    QVERIFY2(list.startsWith("Worth changing") && list.contains("one hot"), qPrintable(list));
    const QString report = qs(htmlReport(app.state()).value());
    QVERIFY(report.indexOf("class=\"flame\"") < report.indexOf("Worth changing"));
    QVERIFY(report.indexOf("Worth changing") < report.indexOf("Slowest kernels"));
    VERIFY_HAS(report, "<h3>one-hot at ");
  }

  void hidesTabsThatCannotApply() {
    Driver app;
    app.openExample("softmax");
    QCOMPARE(visibleTabs(app).front(), "overview");
    QVERIFY(visibleTabs(app).contains("cores") && !visibleTabs(app).contains("shared-memory"));
    app.choose("target", "H100");
    QVERIFY(!visibleTabs(app).contains("cores") && visibleTabs(app).contains("shared-memory"));
    app.window.showView("cores");
    app.settle();
    QCOMPARE(currentTab(app), "cores");
  }

  void keepsUnfoldedLayersAcrossPasses() {
    Driver app;
    openModel(app, 400);
    app.window.showView("graph");
    app.settle();
    auto& canvas = app.find<Canvas>("layers");
    QVERIFY(canvas.isVisible() && canvas.visibleArea().contains(canvas.picture()->bounds));
    const auto click = [&](QPointF point) {
      QTest::mouseClick(&canvas, Qt::LeftButton, {}, canvas.toWidget(point).toPoint());
      app.settle();
    };
    const QRectF title = canvas.picture()->clusters.at(0).titleRect;
    click({title.left() + 8, title.center().y()});
    QCOMPARE(layerNames(canvas).front(), "layer_# ×400");
    click(card::openerRect(canvas.picture()->nodes.front()).center());
    QCOMPARE(layerNames(canvas).first(2), (QStringList{"up", "down"}));
    app.session().setStep(0);
    app.settle();
    QCOMPARE(layerNames(canvas).first(2), (QStringList{"up", "down"}));

    click(canvas.picture()->nodes[1].rect.topLeft() + QPointF(12, 12));
    QCOMPARE(app.selectedName(), "x1");
    QVERIFY(canvas.isVisible());
    app.trigger("Layers");
    QVERIFY(app.nodeNames(Scene::kAfter).contains("x1"));
  }

  void linksSourceLinesAndKernels() {
    const Driver app;
    openModel(app, 60);
    app.followLink("model.py:4", "hotspots");
    QCOMPARE(currentTab(app), "source");
    auto& code = app.find<CodeView>("sourceText");
    VERIFY_HAS(code.message(), "net/model.py is not shown: it is not at that path");

    app.write("elsewhere/model.py",
              "def f(x):\n  y = x @ up\n  y = tanh(y)\n  x = y @ down  # a private remark\n\n\n\n\n\n");
    dynamic_cast<SourceView&>(app.find<QWidget>("source")).setFolder(app.folder.filePath("elsewhere"));
    app.settle();
    QCOMPARE(code.litRows(), std::set{3});
    QCOMPARE(code.gutter().rows.at(2).cells.mid(1), (QStringList{"7.50 MiB", "60"}));
    VERIFY_HAS(app.find<QLabel>("sourceNotice").text(), "newer than the module");
    Q_EMIT code.rowClicked(2);
    app.settle();
    QCOMPARE(app.state().selectedAt(0).size(), 60);
    QCOMPARE(app.selectedName(), "bent0");

    QVERIFY(!qs(htmlReport(app.state()).value()).contains("private remark"));
    QVERIFY(!qs(app.session().workspace().saveSession({app.state()}).value()).contains("private remark"));
  }

  void goesFromAProfileToTheReasonInOneClick() {
    Driver app;
    dropFile(app, profileFixture("floor.xplane.pb"));
    QCOMPARE(currentTab(app), "overview");
    VERIFY_HAS(app.find<QLabel>("overviewTotal").text(), "measured by XLA's profiler");
    VERIFY_HAS(app.find<QTextBrowser>("hotspots").toPlainText(), "record.py:");
    app.followLink("why not fused with", "hotspots");
    VERIFY_HAS(app.inspectorText(), "Not fused. ");
    app.window.showView("missed");
    app.settle();
    QVERIFY(app.cell("missedFusions", 0, 0).endsWith('s'));

    diffWith(app.window, profileFixture("tan.xplane.pb"));
    app.settle();
    VERIFY_HAS(app.find<QWidget>("diff").findChild<QLabel*>("pairSummary")->text(),
               "Measured by XLA's profiler, in one run: ");
  }

  void opensASessionWithTimesOnThem() {
    const Driver app;
    const QString session = app.folder.filePath("timed.fusescope");
    const ChildResult saved = cli({"export", fixturePath("profile/floor_dump.tar.xz"), "--times",
                                   fixturePath("profile/floor.xplane.pb"), "--session", session.toStdString()});
    QVERIFY2(saved.exitCode == 0, saved.errors.c_str());
    app.open(session);
    QCOMPARE(currentTab(app), "overview");
    VERIFY_HAS(app.find<QLabel>("overviewTotal").text(), "measured by XLA's profiler");
    VERIFY_HAS(app.find<QLabel>("figures").text(), "After XLA's last pass: ");
  }

  void laysADroppedProfileOverADump() {
    Driver app;
    app.open(profileFixture("floor_dump.tar.xz"));
    const auto dump = app.state().workspace;
    QVERIFY(app.state().profile == nullptr);
    dropFile(app, profileFixture("floor.xplane.pb"));
    QCOMPARE(app.state().workspace, dump);
    QVERIFY(app.state().profile != nullptr);

    app.open(qs(fixturePath("import/small.tar.xz")));
    dropFile(app, profileFixture("floor.xplane.pb"));
    VERIFY_HAS(app.window.banner().details(), "another program");
    QVERIFY(app.state().profile == nullptr && app.session().question().request.times.empty());
    for (QPushButton* button : app.window.banner().findChildren<QPushButton*>()) {
      if (button->text() == "Open the Profile Instead") button->click();
    }
    app.settle();
    QVERIFY(app.state().profile != nullptr);
  }

  void keepsTheTimesForAnotherModuleOfTheDump() {
    Driver app;
    const auto source = Workspace::open({fixturePath("profile/floor.xplane.pb")}).value();
    for (const int module : {0, 1}) {
      app.write(QString("dump/module_000%1.jit_step.cpu_after_optimizations.txt").arg(module),
                QByteArray::fromStdString(source->source().load(module, 0).input.text));
    }
    app.session().open({app.folder.filePath("dump").toStdString()},
                       Request{.times = fixturePath("profile/floor.xplane.pb")});
    app.settle();
    const std::string first = app.state().profile->module;
    app.session().chooseModule(1 - app.state().moduleIndex);
    app.settle();
    QVERIFY(app.state().profile != nullptr && app.state().profile->module != first);
  }
};

FUSESCOPE_SUITE(TestOverview);

}  // namespace fusescope::testing

#include "overview_test.moc"
