#include "engine/pipeline/pipeline.h"
#include "engine/runtime/interpreter/interpreter.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using testing::idOf;
using testing::parseOrDie;

// The arguments of every row: floats that tell careless rewrites from careful ones.
constexpr const char* kPrelude = R"(
  sum { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }
  total { p = f32[] parameter(0) q = f32[] parameter(1) r = add(p, q) }
  highest { a = f32[] parameter(0) b = f32[] parameter(1) c = maximum(a, b) }
  inner { v = f32[2,3] parameter(0) w = abs(v) }
  outer { v = f32[2,3] parameter(0) w = call(v), to_apply=inner pair = tuple(v, w) }
  bytes { v = f32[2,3]{0,1} parameter(0) w = f32[6] bitcast(v) }
  ENTRY e { x = f32[2,3] parameter(0) zero = f32[] constant(0) )";

Literal awkwardValues() {
  Literal values(Shape::array(ElementType::F32, {2, 3}));
  int next = 0;
  for (const double value : {-0.0, qQNaN(), qInf(), 1.5, -2.1, 1e-3}) values.setReal(next++, value);
  return values;
}

QString with(const char* value, const char* operation) {
  return QString("c = f32[] constant(%1) k = f32[2,3] broadcast(c), dimensions={} r = %2").arg(value, operation);
}

Options cleanUp() {
  return {.passes = {{"inline-calls", "simplify-tuples", "simplify-algebra", "fold-constants", "cse", "dce"}}};
}

}  // namespace

class TestSimplify : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void rewrites_data();
  void rewrites();
  void keeps_data();
  void keeps();
  void followsInstructionsBothWays();
  void refusesExplodingCalls();
};

void TestSimplify::rewrites_data() {
  QTest::addColumn<QString>("body");
  QTest::addColumn<QString>("expression");
  const auto row = [](const char* name, const QString& body, const char* expression) {
    QTest::newRow(name) << body << expression;
  };
  row("times one", with("1", "multiply(k, x)"), "parameter");
  row("plus minus zero", with("-0.0", "add(x, k)"), "parameter");
  row("plus zero stays", with("0", "add(x, k)"), "add(parameter,broadcast(constant))");
  row("minus zero", with("0", "subtract(x, k)"), "parameter");
  row("times zero stays", with("0", "multiply(x, k)"), "multiply(parameter,broadcast(constant))");
  row("self minus self stays", "r = subtract(x, x)", "subtract(parameter,parameter)");
  row("over a power of two", with("8", "divide(x, k)"), "multiply(parameter,broadcast(constant))");
  row("over three stays", with("3", "divide(x, k)"), "divide(parameter,broadcast(constant))");
  row("square", with("2", "power(x, k)"), "multiply(parameter,parameter)");
  row("maximum with the lowest", with("-inf", "maximum(x, k)"), "parameter");
  row("double negation", "r = negate(negate(x))", "parameter");
  row("widen and narrow", "r = f32[2,3] convert(f64[2,3] convert(x))", "parameter");
  row("narrow and widen stays", "r = f32[2,3] convert(bf16[2,3] convert(x))", "convert(convert(parameter))");
  row("keepdims",
      "a = f32[2,3,1] reshape(x) b = f32[2,3,1] broadcast(a), dimensions={0,1,2} c = f32[2,3] reshape(b) "
      "r = f32[2,3,4] broadcast(c), dimensions={0,1}",
      "broadcast(parameter)");
  row("reshape splits a broadcast", "a = f32[4,2,3] broadcast(x), dimensions={1,2} r = f32[2,2,2,3] reshape(a)",
      "broadcast(parameter)");
  row("reshape mixes a broadcast", "a = f32[2,2,3] broadcast(x), dimensions={0,2} r = f32[2,3,2] reshape(a)",
      "reshape(broadcast(parameter))");
  row("transposes cancel", "a = transpose(x), dimensions={1,0} r = transpose(a), dimensions={1,0}", "parameter");
  row("slice of a slice", "a = slice(x), slice={[0:2], [0:3:2]} r = slice(a), slice={[1:2], [1:2]}",
      "slice(parameter)");
  row("slice of a concatenate", "a = concatenate(x, abs(x)), dimensions={1} r = slice(a), slice={[0:2], [3:6]}",
      "abs(parameter)");
  row("constant start is clamped", "i = s32[] constant(9) r = dynamic-slice(x, i, i), dynamic_slice_sizes={1,2}",
      "slice(parameter)");
  row("work before broadcast", "a = f32[5,2,3] broadcast(x), dimensions={1,2} r = floor(a)",
      "broadcast(floor(parameter))");
  row("copy to another layout stays", "a = f32[2,3]{0,1} copy(x) r = f32[6] bitcast(a)", "bitcast(copy(parameter))");
  row("constants fold", "i = f32[4] iota(), iota_dimension=0 r = multiply(i, i)", "constant");
  row("large iotas do not", "i = f32[999] iota(), iota_dimension=0 r = negate(i)", "negate(iota)");
  row("nested calls", "p = call(x), to_apply=outer r = get-tuple-element(p), index=1", "abs(parameter)");
  row("a callee's layout holds", "r = call(x), to_apply=bytes", "bitcast(copy(parameter))");
}

void TestSimplify::rewrites() {
  QFETCH(const QString, body);
  QFETCH(const QString, expression);
  const Module module = parseOrDie(kPrelude + body.toStdString() + "}");
  const absl::StatusOr<Trace> trace = runPipeline(module, cleanUp());
  VERIFY_OK(trace);
  const Module& simplified = trace->last().module;
  QCOMPARE(QString::fromStdString(testing::expressionOf(simplified, simplified.entryComputation().root)), expression);
  const absl::StatusOr<Literal> expected = interpret(module, {awkwardValues()});
  VERIFY_OK(expected);
  QCOMPARE(toString(*interpret(simplified, {awkwardValues()})), toString(*expected));
}

void TestSimplify::keeps_data() {
  QTest::addColumn<QString>("body");
  QTest::addColumn<QString>("opcode");
  QTest::addColumn<int>("count");
  const auto row = [](const char* name, const QString& body, const char* opcode, int count) {
    QTest::newRow(name) << body << opcode << count;
  };
  const QString reductions =
      "a = reduce(x, zero), dimensions={0}, to_apply=sum b = reduce(x, zero), dimensions={0}, to_apply=%1 r = tuple(a, "
      "b)";
  row("one of two commuted products", "y = abs(x) r = tuple(multiply(x, y), multiply(y, x))", "multiply", 1);
  row("one of two equal reductions", reductions.arg("total"), "reduce", 1);
  row("both of two other reductions", reductions.arg("highest"), "reduce", 2);
  row("both zeros", "r = tuple(zero, f32[] constant(-0.0))", "constant", 2);
  row("both elided constants", "r = add(f32[24] constant({...}), f32[24] constant({...}))", "constant", 2);
  row("both random draws",
      "a = f32[] rng(zero, zero), distribution=rng_normal b = f32[] rng(zero, zero), distribution=rng_normal r = "
      "abs(x)",
      "rng", 2);
  row("an unused outfeed", "o = token[] outfeed(x, after-all()) r = abs(x)", "outfeed", 1);
  row("what has an unknown attribute", "a = negate(x), careful=true r = negate(a)", "negate", 2);
  row("a sharded copy", "r = copy(x), sharding={replicated}", "copy", 1);
}

void TestSimplify::keeps() {
  QFETCH(const QString, body);
  QFETCH(const QString, opcode);
  QFETCH(const int, count);
  const absl::StatusOr<Trace> trace = runPipeline(parseOrDie(kPrelude + body.toStdString() + "}"), cleanUp());
  VERIFY_OK(trace);
  QCOMPARE(testing::countOpcode(trace->last().module, *parseOpcode(opcode.toStdString())), count);
}

void TestSimplify::followsInstructionsBothWays() {
  const Module module = parseOrDie(R"(
    f { v = f32[2] parameter(0) w = abs(v) }
    e { x = f32[2] parameter(0) y = f32[2] parameter(1) dead = floor(x)
        a = call(x), to_apply=f  b = call(y), to_apply=f  r = add(a, b) })");
  const absl::StatusOr<Trace> trace = runPipeline(module, cleanUp());
  VERIFY_OK(trace);
  const int last = trace->size() - 1;
  const std::vector<InstrId> copies = trace->follow(idOf(module, "w"), 0, last);
  QCOMPARE(copies.size(), 2U);
  QCOMPARE(trace->follow(copies[1], last, 0), (std::vector{idOf(module, "w"), idOf(module, "b")}));
  QVERIFY(trace->follow(idOf(module, "dead"), 0, last).empty());
  QVERIFY(!(*trace)[trace->find("cse")].changed());
}

void TestSimplify::refusesExplodingCalls() {
  std::string text = "f0 { v = f32[] parameter(0) w = abs(v) }";
  for (int level = 1; level < 60; ++level) {
    absl::StrAppend(&text, "f", level, " { v = f32[] parameter(0) a = call(v), to_apply=f", level - 1,
                    " b = call(a), to_apply=f", level - 1, " }");
  }
  const absl::Status status = runPipeline(parseOrDie(text), cleanUp()).status();
  QVERIFY(std::string(status.message()).ends_with("over the limit of 4000000"));
}

FUSESCOPE_SUITE(TestSimplify);

}  // namespace fusescope

#include "simplify_test.moc"
