#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include "tests/support/command_line.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using testing::cli;

std::string softmax() { return testing::sourcePath("resources/examples/softmax.hlo"); }

QJsonObject jsonOf(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  return QJsonDocument::fromJson(QByteArray::fromStdString(cli(std::move(arguments)).output)).object();
}

QStringList fieldOfEach(const QJsonValue& list, const char* key) {
  QStringList values;
  for (const auto& entry : list.toArray()) values << entry.toObject().value(key).toVariant().toString();
  return values;
}

}  // namespace

class TestCompareCommands : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void measuresEachHeuristic();
  void combinesRows();
  void showsAnOverride();
  void setsADumpBesideOurRuns();
  void refuses_data();
  void refuses();
  void diffsFilesAndSnapshots();
  void verifiesAnExtractedKernel();
};

void TestCompareCommands::measuresEachHeuristic() {
  const QJsonValue rows =
      jsonOf({"compare", softmax(), "--heuristics", "none,classic,priority", "--measure", "--repeat", "3"})
          .value("rows");
  QCOMPARE(fieldOfEach(rows, "heuristic"), (QStringList{"none", "classic", "priority"}));
  for (const char* key :
       {"kernels", "bytes_moved", "temp_bytes", "estimated_seconds", "compile_seconds", "run_seconds"}) {
    for (const QString& value : fieldOfEach(rows, key)) QVERIFY2(value.toDouble() > 0, key);
  }
  QCOMPARE(rows[0]["measurement"]["runs"].toInt(), 3);
}

void TestCompareCommands::combinesRows() {
  const QJsonValue rows = jsonOf({"compare", "--row", "--heuristic none --target t4", softmax(), "--targets",
                                  "cpu,h100", "--sweep", "code_size_limit=1,100"})
                              .value("rows");
  QCOMPARE(fieldOfEach(rows, "settings"),
           (QStringList{"--target cpu --set code_size_limit=1", "--target cpu --set code_size_limit=100",
                        "--target h100 --set code_size_limit=1", "--target h100 --set code_size_limit=100",
                        "--target t4 --heuristic none"}));
  QVERIFY(rows[2]["kernels"].toInt() > rows[3]["kernels"].toInt());
}

void TestCompareCommands::showsAnOverride() {
  const QJsonObject report = jsonOf({"compare", softmax(), "--forbid", "sub.7:exp.1"});
  QCOMPARE(report["rows"][1]["kernels"].toInt(), report["rows"][0]["kernels"].toInt() + 1);
  QVERIFY(report["rows"][1]["overrides"][0]["status"] == "applied");
  QCOMPARE(report["differences"]["decisions"][0]["new"]["reason"].toString(), "forbidden");
}

void TestCompareCommands::setsADumpBesideOurRuns() {
  const std::string dump = testing::fixturePath("import/gpu_h100.tar.xz");
  const QJsonValue rows = jsonOf({"compare", dump, "--heuristics", "priority"}).value("rows");
  QCOMPARE(fieldOfEach(rows, "from_xla"), (QStringList{"true", "false"}));
  QCOMPARE(fieldOfEach(rows, "target"), (QStringList{"h100", "h100"}));
  QCOMPARE(rows[0]["temp_bytes"], jsonOf({"report", dump}).value("temp_bytes"));
  QCOMPARE(rows[1]["target"], "h100");
  QCOMPARE(jsonOf({"compare", dump, "--heuristics", "none", "--target", "cpu"}).value("rows")[1]["target"], "cpu");
  QVERIFY(jsonOf({"report", dump, "--from", "input"}).value("device").toString().contains("H100"));
  QCOMPARE(jsonOf({"diff", dump, dump}).value("changes"), QJsonArray());
  QVERIFY(!jsonOf({"diff", dump, dump, "--old-step", "input"}).value("changes").toArray().isEmpty());
}

void TestCompareCommands::refuses_data() {
  QTest::addColumn<QString>("flags");
  QTest::addColumn<int>("status");
  QTest::addColumn<QString>("message");
  QTest::newRow("a heuristic") << "compare --heuristics none,best" << 2 << "there is no heuristic 'best'";
  QTest::newRow("a sweep") << "compare --sweep operand_limit=few" << 2 << "--sweep takes KEY=";
  QTest::newRow("a row") << "compare --row fast" << 2 << "in 'fast'";
  QTest::newRow("a pair") << "compare --heuristics none --differences 1,2" << 1 << "by number from 1 to 1";
  QTest::newRow("an override") << "compare --force a:b" << 1 << "'a'";
  QTest::newRow("a step") << "extract exp.1 --step 99" << 1 << "the steps are 0 input, 1 ";
}

void TestCompareCommands::refuses() {
  QFETCH(QString, flags);
  QFETCH(QString, message);
  std::vector<std::string> arguments;
  for (const QString& word : flags.split(' ')) arguments.push_back(word.toStdString());
  arguments.insert(arguments.begin() + 1, softmax());
  const ChildResult result = cli(arguments);
  QTEST(result.exitCode, "status");
  QVERIFY2(QString::fromStdString(result.errors).contains(message), result.errors.c_str());
}

void TestCompareCommands::diffsFilesAndSnapshots() {
  const std::string before = testing::fixturePath("diff/regression_old.hlo");
  const std::string after = testing::fixturePath("diff/regression_new.hlo");
  QCOMPARE(cli({"diff", before, after}).exitCode, 0);
  QCOMPARE(fieldOfEach(jsonOf({"diff", before, after}).value("changes"), "kind"), QStringList{"regrouped"});
  QCOMPARE(jsonOf({"diff", after, after}).value("changes"), QJsonArray());
  const QJsonObject pass =
      jsonOf({"diff", softmax(), softmax(), "--old-step", "reshape-to-bitcast", "--new-step", "classic-fusion"});
  QVERIFY(fieldOfEach(pass["changes"], "kind").contains("regrouped"));
}

void TestCompareCommands::verifiesAnExtractedKernel() {
  const ChildResult kernel = cli({"extract", softmax(), "sub.7", "--kernels"});
  QVERIFY2(QString::fromStdString(kernel.output).contains("exponential("), kernel.errors.c_str());
  const ChildResult verified = cli({"verify", "-"}, kernel.output);
  QVERIFY2(verified.exitCode == 0, (verified.output + verified.errors).c_str());
}

FUSESCOPE_SUITE(TestCompareCommands);

}  // namespace fusescope

#include "compare_test.moc"
