#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "engine/advice/advice.h"
#include "engine/advice/program.h"
#include "tests/support/command_line.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"
#include "tests/workspace/opened.h"

namespace fusescope::testing {
namespace {

std::vector<advice::Finding> findingsIn(const std::string& text) {
  return advice::findingsOf(openText(text)->run({}).value());
}

std::string fixtureOf(const QString& kind) { return readFixture("advice/" + kind.toStdString() + ".hlo"); }

}  // namespace

class TestFindings : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void namesTheTrouble_data() {
    QTest::addColumn<QString>("said");
    QTest::addColumn<QString>("code");
    QTest::newRow("recomputation") << "times over" << "apart(EXPRESSION)";
    QTest::newRow("cut") << "copy out the 3 slices" << "apart(EXPRESSION)";
    QTest::newRow("library-fusion") << "YNNPACK" << "xla_cpu_experimental_ynn_fusion_type";
    QTest::newRow("donation") << "XLA also copies" << "donate_argnames=(\"params\",)";
    QTest::newRow("loop-copy") << "on every trip" << "use_region_analysis\": True";
    QTest::newRow("checkpoint") << "saves for the backward" << "layer = jax.checkpoint(layer)";
    QTest::newRow("reduced-intermediate") << "f32[2048,2048]" << "batch_size";
    QTest::newRow("reduced-intermediate:windows") << "f32[2000,48,128]" << "batch_size=";
    QTest::newRow("reduced-intermediate:outer-product") << "f32[65536,24,24]" << "einsum";
    QTest::newRow("recomputation:waves") << "about 16 times over" << "apart(EXPRESSION)";
    QTest::newRow("one-hot") << "512 x 4096" << "table[ids]";
    QTest::newRow("attention-matrix") << "f32[1024,1024]" << "batch_size";
    QTest::newRow("tiny-loop") << "2,000 trips" << "unroll=8";
    QTest::newRow("transposing-copy") << "only puts an array" << "einsum";
    QTest::newRow("all-gather") << "c64[2048,256] to every device for fft" << "shard_map";
    QTest::newRow("promotion") << "becomes f32[512,512]" << "astype";
    QTest::newRow("captured-constant") << "f32[512,512]" << "table";
    QTest::newRow("padding") << "f32[65536,3]" << "reshape";
  }
  void namesTheTrouble() {
    QFETCH(const QString, said);
    QFETCH(const QString, code);
    const QString kind = QString(QTest::currentDataTag()).section(':', 0, 0);
    const QString fixture = QString(QTest::currentDataTag()).section(':', -1);
    const std::vector<advice::Finding> findings = findingsIn(fixtureOf(fixture));
    QVERIFY(!findings.empty());
    const advice::Finding& first = findings.front();
    QCOMPARE(first.kind.c_str(), kind);
    QVERIFY2(absl::StrContains(first.text, said.toStdString()), first.text.c_str());
    QVERIFY2(absl::StrContains(first.changes.front().code, code.toStdString()), first.changes.front().code.c_str());
    QVERIFY2(kind == "padding" || absl::StartsWith(first.source, "troubles.py:"), first.source.c_str());
    QVERIFY(first.seconds || first.bytes);
    QCOMPARE(std::ranges::count(advice::findingKinds(), first.kind, &advice::FindingKind::key), 1);

    for (const advice::Finding& other : findingsIn(fixtureOf(fixture + ".absent")))
      QVERIFY2(other.kind != first.kind, other.text.c_str());
  }

  void sizesABatchToTheCacheAndCountsTheTime() {
    const advice::Finding finding = findingsIn(fixtureOf("windows")).front();
    QVERIFY2(absl::StrContains(finding.changes.front().text, "2,000 rows of [48,128]"),
             finding.changes.front().text.c_str());
    QCOMPARE(finding.changes.front().code, "jax.lax.map(reduce_one_row, rows, batch_size=32)");
    QVERIFY(finding.seconds && finding.bytes->value == 2000 * 48 * 128 * 4);
  }

  void storesASineWithItsCosine() {
    const std::vector<advice::Change> changes = findingsIn(fixtureOf("waves")).front().changes;
    QVERIFY(changes.size() == 2 && changes[1].goesWithFirst && changes[0].lever != changes[1].lever);
  }

  void givesNoTimeForATpu() {
    for (const advice::Finding& finding : findingsIn(fixtureOf("padding"))) QVERIFY(!finding.seconds);
  }

  void cutsOnlyInTheUsersOwnFiles() {
    const std::string text = fixtureOf("recomputation");
    const auto cuts = [](const std::string& hlo) {
      return std::ranges::count(findingsIn(hlo), "recomputation", &advice::Finding::kind);
    };
    QCOMPARE(cuts(absl::StrReplaceAll(text, {{"stack_frame_id", "source_line"}})), 0);

    const Module module = parseOrDie(R"hlo(HloModule m
FileNames
1 "train.py"
2 "/env/site-packages/flax/linear.py"
FunctionNames
1 "loss"
FileLocations
1 {file_name_id=1 function_name_id=1 line=7 column=4}
2 {file_name_id=2 function_name_id=1 line=90 column=8}
3 {file_name_id=2 function_name_id=1 line=91 column=8}
4 {file_name_id=1 function_name_id=1 line=8 column=4}
StackFrames
1 {file_location_id=1 parent_frame_id=1}
2 {file_location_id=2 parent_frame_id=2}
3 {file_location_id=3 parent_frame_id=2}
4 {file_location_id=4 parent_frame_id=1}

where {
  given = f32[8] parameter(0)
  stale = f32[8] sine(given), metadata={stack_frame_id=1}
  ROOT inner = f32[8] cosine(stale), metadata={stack_frame_id=2}
}
ENTRY e {
  x = f32[8] parameter(0)
  a = f32[8] negate(x), metadata={stack_frame_id=2}
  b = f32[8] tanh(a), metadata={stack_frame_id=3}
  ROOT c = f32[8] call(b), to_apply=where, metadata={op_name="jit(f)/jit(_where)" stack_frame_id=4
  }
})hlo");
    const advice::Sites::Cuts found = advice::Sites(module).allCuts();
    QCOMPARE(found.size(), 2);
    QVERIFY((found.at({{"train.py", 7, 4}}) == std::set<xla::Use>{{idOf(module, "b"), idOf(module, "c")}}));
  }

  void keepsNamesOutOfCode() {
    const std::string text =
        absl::StrReplaceAll(fixtureOf("donation"), {{"op_name=\"params\"", "op_name=\"p\\\"\\nq\""}});
    QCOMPARE(findingsIn(text).front().changes.front().code, "jax.jit(f, donate_argnames=(\"p\\\"\\nq\",))");
  }

  void printsJson() {
    const ChildResult run = cli({"advise", fixturePath("advice/loop-copy.hlo"), "--json"});
    QVERIFY2(run.exitCode == 0, run.errors.c_str());
    const QJsonObject answer = QJsonDocument::fromJson(run.output.c_str()).object();
    const QJsonValue finding = answer["findings"][0];
    QCOMPARE(finding["kind"].toString(), "loop-copy");
    QCOMPARE(finding["figures"]["seconds"]["origin"].toString(), "estimate");
    QVERIFY(finding["bytes"].isNull() && finding["changes"][0]["tried"].isNull() && answer["best"].isNull());
    QVERIFY(finding["changes"].toArray().last()["needs_rewrite"].toBool());
  }

  void refusesToTryWhatXlaCannotCompile() {
    const ChildResult compiled = cli({"advise", fixturePath("advice/loop-copy.hlo"), "--try"});
    QCOMPARE(compiled.exitCode, 1);
    QVERIFY2(absl::StrContains(compiled.errors, "has not optimised yet"), compiled.errors.c_str());
    const ChildResult lacking = cli({"advise", fixturePath("advice/tally.hlo"), "--try", "--python", "/no/python"});
    QCOMPARE(lacking.exitCode, 1);
    QVERIFY2(absl::StrContains(lacking.errors, "pip install jax"), lacking.errors.c_str());
    QCOMPARE(cli({"advise", fixturePath("advice/tally.hlo"), "--seconds", "5"}).exitCode, 2);
  }
};

FUSESCOPE_SUITE(TestFindings);

}  // namespace fusescope::testing

#include "findings_test.moc"
