#include "host_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {

class TestRegroup : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void keepsValues_data();
  void keepsValues();
};

void TestRegroup::keepsValues_data() {
  QTest::addColumn<QString>("pass");
  QTest::addColumn<bool>("changes");
  QTest::addColumn<QString>("body");
  const auto scan = [](const char* name, bool changes, const QString& shape, const QString& start,
                       const QString& rest) {
    QTest::newRow(name) << "split-scans" << changes
                        << QString("x = %1 parameter(0) ROOT r = %1 reduce-window(x, %2), %3").arg(shape, start, rest);
  };
  scan("a running sum in two levels", true, "f32[2,1100]", "zero", "window={size=1x1100 pad=0_0x1099_0}, to_apply=add");
  scan("backwards, down the columns", true, "f32[77,5]{0,1}", "zero", "window={size=77x1 pad=0_76x0_0}, to_apply=add");
  scan("a running maximum", true, "f32[128]", "lowest", "window={size=128 pad=127_0}, to_apply=max");
  scan("a short scan", false, "f32[64]", "zero", "window={size=64 pad=63_0}, to_apply=add");
  scan("a moving sum", false, "f32[200]", "zero", "window={size=100 pad=99_0}, to_apply=add");
  scan("a sum that starts at one", false, "f32[99]", "f32[] constant(1)", "window={size=99 pad=98_0}, to_apply=add");

  const auto dot = [](const char* name, bool changes, const QString& left, const QString& right, const QString& rest) {
    QTest::newRow(name)
        << "regroup-sums" << changes
        << QString("a = f32[%1] parameter(0) b = f32[%2] parameter(1) ROOT r = dot(a, b), %3").arg(left, right, rest);
  };
  dot("a matrix and a vector", true, "300,310", "310", "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  dot("long rows and a vector", true, "1030,4100", "4100", "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  dot("a vector first, with its batches out of order", true, "1,50,3,4", "4,120,3,50",
      "lhs_batch_dims={2,3}, rhs_batch_dims={2,0}, lhs_contracting_dims={1}, rhs_contracting_dims={3}");
  dot("a long sum", true, "3000,3,9", "3,3000,7",
      "lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={0}, rhs_contracting_dims={1}");
  dot("a long sum over two dimensions", true, "9,70,40,3", "40,3,7,70",
      "lhs_batch_dims={3}, rhs_batch_dims={1}, lhs_contracting_dims={1,2}, rhs_contracting_dims={3,0}");
  QTest::newRow("a wide gradient of weights")
      << "choose-layouts" << true
      << "a = f32[2,70,130] parameter(0) b = f32[2,70,520] parameter(1) "
         "ROOT r = dot(a, b), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}";
  dot("a long sum of prime length", false, "3001,30", "3001,7", "lhs_contracting_dims={0}, rhs_contracting_dims={0}");
  QTest::newRow("groups of neighbours across rows")
      << "regroup-sums" << true
      << "x = f32[2,600,20,3] parameter(0) ROOT r = f32[2,20] reduce(x, zero), dimensions={3,1}, to_apply=add";

  const auto loop = [](const char* name, bool changes, int trips) {
    QTest::newRow(name) << "unroll-loops" << changes
                        << QString(R"(
        x = f32[400,400] parameter(0) first = tuple(s32[] constant(0), x)
        ROOT r = (s32[], f32[400,400]) while(first),
          condition={ s = (s32[], f32[400,400]) parameter(0) i = get-tuple-element(s), index=0
                      more = compare(i, s32[] constant(%1)), direction=LT },
          body={ s = (s32[], f32[400,400]) parameter(0) i = get-tuple-element(s), index=0
                 v = get-tuple-element(s), index=1 w = cosine(v) j = add(i, s32[] constant(1)) next = tuple(j, w) })")
                               .arg(trips);
  };
  loop("a loop that goes altogether", true, 3);
  loop("a loop of four steps a trip", true, 8);
  loop("a prime number of trips", true, 7);
}

void TestRegroup::keepsValues() {
  QFETCH(const QString, pass);
  QFETCH(const bool, changes);
  QFETCH(const QString, body);
  const std::string text = testing::moduleWith(body.toStdString());
  const Options options{.heuristic = "stitch"};
  const absl::StatusOr<Trace> trace = runPipeline(testing::parseOrDie(text), options);
  VERIFY_OK(trace);
  QCOMPARE((*trace)[trace->find(pass.toStdString())].changed(), changes);
  QCOMPARE(testing::checkAgainstInterpreter(text, options).c_str(), "");
}

FUSESCOPE_SUITE(TestRegroup);

}  // namespace fusescope

#include "regroup_test.moc"
