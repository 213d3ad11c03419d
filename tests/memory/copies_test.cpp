#include "engine/runtime/arguments.h"
#include "engine/trace/copy_log.h"
#include "planned_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using namespace testing;

// In the rows, V is an array and S a loop's state: a counter and two arrays.
Module moduleOf(const QString& header, const QString& callees, const QString& entry) {
  QString text = "HloModule m" + header + "\n" + callees + R"(
ENTRY main {
  p = V parameter(0)
  q = V parameter(1)
  zero = s32[] constant(0)
  piece = f32[2] slice(q), slice={[0:2]}
)" + entry + "\n}";
  return parseOrDie(text.replace("S ", "(s32[], V, V) ").replace('V', "f32[8]").toStdString());
}

// Three trips, whose `next` is made of `j` and of `a` and `b`, the old arrays.
QString loopCallees(const QString& next) {
  return R"(
test {
  s = S parameter(0)
  i = s32[] get-tuple-element(s), index=0
  three = s32[] constant(3)
  ROOT more = pred[] compare(i, three), direction=LT
}
trip {
  state = S parameter(0)
  k = s32[] get-tuple-element(state), index=0
  a = V get-tuple-element(state), index=1
  b = V get-tuple-element(state), index=2
  one = s32[] constant(1)
  j = s32[] add(k, one)
)" + next +
         "\n}";
}

constexpr const char* kLoopOnFreshArrays = R"(
  x = V negate(p)
  y = V negate(q)
  first = s32[] negate(zero)
  start = S tuple(first, x, y)
  ROOT loop = S while(start), condition=test, body=trip)";

class TestCopyInsertion : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void copiesOnlyWhatConflicts_data() {
    QTest::addColumn<QString>("header");
    QTest::addColumn<QString>("callees");
    QTest::addColumn<QString>("entry");
    QTest::addColumn<QStringList>("copies");  // For each, a part of its cause and frequency.
    const auto row = [](const char* name, const QString& header, const QString& callees, const QString& entry,
                        const QStringList& copies) { QTest::newRow(name) << header << callees << entry << copies; };
    const QString donated = ", input_output_alias={ {}: (0, {}, may-alias) }";
    const QString update = "ROOT u = V dynamic-update-slice(p, piece, zero)";
    row("an update of a parameter", "", "", update,
        {"u updates its operand in place, but the parameter p is not donated. once"});
    row("an update of a donated parameter", donated, "", update, {});
    row("an update of an offered parameter", ", buffer_donor={ (0, {}) }", "", update, {});
    row("an update of a constant", "", "",
        "c = V constant({1,2,3,4,5,6,7,8})\nROOT u = V dynamic-update-slice(c, piece, zero)", {"c is a constant"});
    row("a chain of updates", "", "",
        "x = V negate(p)\nu = V dynamic-update-slice(x, piece, zero)\nROOT v = V dynamic-update-slice(u, piece, zero)",
        {});
    row("two updates of one array", "", "",
        "x = V negate(p)\nu = V dynamic-update-slice(x, piece, zero)\nv = V dynamic-update-slice(x, piece, zero)\n"
        "ROOT r = V add(u, v)",
        {"v still needs x when u would overwrite it"});
    const QString lateReader =
        "x = V negate(p)\nu = V dynamic-update-slice(x, piece, zero)\nold = V abs(x)\nROOT r = V add(u, old)";
    row("a reader that can go first", "", "", lateReader, {});
    row("a reader that the schedule puts last", ", is_scheduled=true", "", lateReader, {"old still needs x"});
    row("a parameter as the output", "", "", "ROOT r = (V) tuple(p)", {"the parameter p is not donated"});
    row("one value as two outputs", "", "", "x = V negate(p)\nROOT r = (V, V) tuple(x, x)",
        {"the storage of x already serves another element"});
    row("a donated parameter that its output reads", donated, "", "ROOT r = V reverse(p), dimensions={0}",
        {"r still needs p when it would overwrite it"});
    row("donated parameters that change places",
        ", input_output_alias={ {0}: (0, {}, may-alias), {1}: (1, {}, may-alias) }", "", "ROOT r = (V, V) tuple(q, p)",
        {"set aside first", "once", "once"});
    row("state that passes through or changes in place", "", loopCallees("c = V add(a, b)\nROOT n = S tuple(j, c, b)"),
        kLoopOnFreshArrays, {});
    row("state that changes places", "", loopCallees("ROOT n = S tuple(j, b, a)"), kLoopOnFreshArrays,
        {"set aside first. every trip of loop", "every trip of loop", "every trip of loop"});
    row("state that is read out of order", "",
        loopCallees("c = V reverse(a), dimensions={0}\nROOT n = S tuple(j, c, b)"), kLoopOnFreshArrays,
        {"c still needs a when it would overwrite it. every trip of loop"});
    row("a loop on parameters", "", loopCallees("c = V add(a, b)\nROOT n = S tuple(j, c, b)"),
        "start = S tuple(zero, p, q)\nloop = S while(start), condition=test, body=trip\n"
        "ROOT r = V get-tuple-element(loop), index=1",
        {"zero is a constant. once", "overwrites its initial state, but the parameter p is not donated. once"});
    row("a branch that returns a parameter", "",
        "keep {\nROOT k = V parameter(0)\n}\nflip {\nf = V parameter(0)\nROOT g = V negate(f)\n}",
        "ROOT r = V conditional(zero, p, q), branch_computations={keep, flip}",
        {"All branches of r leave their result in one place, but the parameter p is not donated. if its branch"});
    row("a callee that is called twice", "", "flip {\nf = V parameter(0)\nROOT g = V negate(f)\n}",
        "x = V call(p), to_apply=flip\ny = V call(q), to_apply=flip\nROOT r = V subtract(x, y)", {});
    row("a callee that wants another layout", "",
        "flip {\nf = f32[2,4]{0,1} parameter(0)\nROOT g = f32[2,4] negate(f)\n}",
        "x = f32[2,4] reshape(p)\nROOT r = f32[2,4] call(x), to_apply=flip", {"x has another layout"});
  }
  void copiesOnlyWhatConflicts() {
    QFETCH(const QString, header);
    QFETCH(const QString, callees);
    QFETCH(const QString, entry);
    QFETCH(const QStringList, copies);
    const Module module = moduleOf(header, callees, entry);
    for (const char* assigner : {"heap", "colouring"}) {
      const Trace trace = planOrDie(module, unfused(assigner));
      const Step& step = trace[trace.find("copy-insertion")];
      QStringList said;
      for (const CopyRecord& copy : step.copies->copies) {
        QCOMPARE(copy.bytes, step.module[copy.copy].shape.byteSize());
        said << QString::fromStdString(describeCause(step.module, copy) + " " + describeFrequency(step.module, copy));
      }
      QVERIFY2(said.size() == copies.size(), qPrintable(said.join('\n')));
      for (int i = 0; i < said.size(); ++i) QVERIFY2(said[i].contains(copies[i]), qPrintable(said.join('\n')));
      QCOMPARE(countOpcode(step.module, Opcode::Copy), copies.size());
      QCOMPARE(faultInPlan(trace, seededArguments(module, 1)), "");
    }
  }

  void assignmentWithoutCopiesSaysWhatIsMissing() {
    const absl::StatusOr<Trace> trace = runPipeline(moduleOf("", "", "ROOT u = V dynamic-update-slice(p, piece, zero)"),
                                                    {.passes = std::vector<std::string>{"buffer-assignment"}});
    QCOMPARE(std::string(trace.status().message()), "u needs a copy of p; run copy-insertion before buffer-assignment");
  }

  void refusesCallsThatDoubleAtEveryLevel() {
    QString callees = "c0 {\nf = V parameter(0)\nROOT g = V negate(f)\n}\n";
    for (int level = 1; level <= 30; ++level) {
      callees +=
          QString("c%1 {\nf = V parameter(0)\ng = V call(f), to_apply=c%2\nROOT h = V call(g), to_apply=c%2\n}\n")
              .arg(level)
              .arg(level - 1);
    }
    const absl::StatusOr<Trace> trace = runPipeline(moduleOf("", callees, "ROOT r = V call(p), to_apply=c30"),
                                                    {.passes = std::vector<std::string>{"copy-insertion"}});
    QCOMPARE(trace.status().code(), absl::StatusCode::kResourceExhausted);
  }
};

FUSESCOPE_SUITE(TestCopyInsertion);

}  // namespace
}  // namespace fusescope

#include "copies_test.moc"
