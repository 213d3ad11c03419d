#include "engine/hlo/parser.h"

#include <random>

#include "engine/hlo/printer.h"
#include "engine/hlo/source_location.h"
#include "engine/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {

using testing::idOf;
using testing::parseOrDie;

class TestParser : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void printsRootAs_data();
  void printsRootAs();
  void reportsError_data();
  void reportsError();
  void printsToFixedPoint();
  void followsFrameTables();
  void quotesLineWithCaret();
  void readsTextAsPeopleSaveIt();
  void survivesMutations();
};

void TestParser::printsRootAs_data() {
  QTest::addColumn<QString>("body");
  QTest::addColumn<QString>("printed");
  const auto row = [](const char* name, const char* body, const char* printed) {
    QTest::newRow(name) << body << printed;
  };
  row("shape inferred", "r = add(x, x)", "%r = f32[2,3]{1,0} add(%x, %x)");
  row("operand shapes", "%r = f32[2,3] negate(f32[2,3]{1,0} %x)", "%r = f32[2,3]{1,0} negate(%x)");
  row("operand in place", "r = abs(f32[2,3] negate(x))", "%r = f32[2,3]{1,0} abs(%negate.1)");
  row("comments", "r = /*a*/ f32[2,3] // b\n negate(/*index=0*/x)", "%r = f32[2,3]{1,0} negate(%x)");
  row("names like keywords", "ROOT = negate(x) add = abs(ROOT)", "%add = f32[2,3]{1,0} abs(%ROOT)");
  row("tiles and spaces", "r = f32[2,3]{0,1:T(8,128)(2,1)S(1)} copy(x)",
      "%r = f32[2,3]{0,1:T(8,128)(2,1)S(1)} copy(%x)");
  row("dynamic sizes", "r = (f32[<=2,?], b(s8[]{:S(1)})) parameter(1)",
      "%r = (f32[<=2,?]{1,0}, b(s8[]{:S(1)})) parameter(1)");
  row("unknown opcode", "r = f32[1] warp-drive(x), dimensions={{1},{2}}, note=\"a, b\"",
      "%r = f32[1]{0} warp-drive(%x), dimensions={{1},{2}}, note=\"a, b\"");
  row("unknown attribute", "r = negate(x), mood={a=[1,\n  2]}", "%r = f32[2,3]{1,0} negate(%x), mood={a=[1, 2]}");
  row("sharding", "r = negate(x), sharding={devices=[2,2]<=[2,2]T(1,0)}",
      "%r = f32[2,3]{1,0} negate(%x), sharding={devices=[2,2]<=[2,2]T(1,0)}");
  row("mesh", "r = f32[2,3] all-to-all(x), replica_groups=mesh['a'=2,'b'=2] {'b'}, channel_id=1",
      "%r = f32[2,3]{1,0} all-to-all(%x), channel_id=1, replica_groups=mesh['a'=2,'b'=2] {'b'}");
  row("literal attribute", R"(r = f32[] custom-call(), literal=s32[2]{0} {1, 2}, custom_call_target="t")",
      R"(%r = f32[] custom-call(), custom_call_target="t", literal=s32[2]{0} {1, 2})");
  row("backslash before the quote", R"(r = negate(x), metadata={op_name="a\\\"\\"})",
      R"(%r = f32[2,3]{1,0} negate(%x), metadata={op_name="a\\\"\\"})");
  row("metadata", R"(r = negate(x), metadata={op_name="é \"q\"\n" source_column=3})",
      R"(%r = f32[2,3]{1,0} negate(%x), metadata={op_name="é \"q\"\n" source_column=3})");
  row("control edges", "a = abs(x) r = negate(x), control-predecessors={a}",
      "%r = f32[2,3]{1,0} negate(%x), control-predecessors={%a}");
  row("computation in place", "r = map(x), dimensions={0,1}, to_apply={ p = f32[] parameter(0) q = abs(p) }",
      "%r = f32[2,3]{1,0} map(%x), dimensions={0,1}, to_apply=%computation");
  row("special floats", "r = f32[6] constant({-0, inf, -nan, nan(0x1234), 1e-3, 3e10})",
      "%r = f32[6]{0} constant({-0.0, inf, -nan, nan(0x1234), 0.001, 3e+10})");
  row("extreme integers", "r = (u64[], s4[2], pred[2]) constant((18446744073709551615, {-8, 7}, {1, false}))",
      "%r = (u64[], s4[2]{0}, pred[2]{0}) constant((18446744073709551615, {-8, 7}, {true, false}))");
  row("complex", "r = c64[1] constant({(1, -2.5)})", "%r = c64[1]{0} constant({(1, -2.5)})");
  row("empty", "r = f32[2,0] constant({{}, {}})", "%r = f32[2,0]{1,0} constant({{}, {}})");
  row("elided", "r = f32[99999,99999] constant({...})", "%r = f32[99999,99999]{1,0} constant({...})");

  row("old comparison", "r = pred[2,3] less-than(x, x)", "%r = pred[2,3]{1,0} compare(%x, %x), direction=LT");
  row("old literal", "r = s32[2] constant(s32[2] {1, 0})", "%r = s32[2]{0} constant({1, 0})");
  row("old tuple literal", "r = (f32[], s32[1]) constant((f32[], s32[1]) (1, s32[1] {2}))",
      "%r = (f32[], s32[1]{0}) constant((1, {2}))");
  row("old token", "r = token[] generate-token()", "%r = token[] after-all()");
  row("old index vector", "i = s32[2] parameter(1) r = f32[1,1] dynamic-slice(x, i), dynamic_slice_sizes={1,1}",
      "%r = f32[1,1]{1,0} dynamic-slice(%x, %reshape.1, %reshape.2), dynamic_slice_sizes={1,1}");
  row("old sort", "r = f32[2,3] sort(x), dimensions={1}",
      "%r = f32[2,3]{1,0} sort(%x), dimensions={1}, to_apply=%computation");
  row("old infeed", "r = f32[3] infeed()", "%r = f32[3]{0} get-tuple-element(%infeed.1), index=0");
  row("old outfeed", "r = () outfeed(x)", "%r = token[] outfeed(%x, %after-all.1)");
  row("old send", "s = (f32[2,3], u32[]) send(x), channel_id=1 r = () send-done(s), channel_id=1",
      "%r = token[] send-done(%s), channel_id=1");
  row("old receive", "s = (f32[], u32[]) recv(), channel_id=1 r = f32[] recv-done(s), channel_id=1",
      "%r = f32[] get-tuple-element(%recv-done.1), index=0");
  row("old all-reduce",
      "r = f32[2,3] cross-replica-sum(x), replica_group_ids={0,1,0}, to_apply={a = f32[] parameter(0) b = f32[] "
      "parameter(1) c = add(a, b)}",
      "%r = f32[2,3]{1,0} all-reduce(%x), replica_groups={{0,2},{1}}, to_apply=%computation");
  row("old gather",
      "i = s32[4] parameter(1) r = f32[4,3] gather(x, i), output_window_dims={1}, elided_window_dims={0}, "
      "gather_dims_to_operand_dims={0}, index_vector_dim=1, window_bounds={1,3}",
      "%r = f32[4,3]{1,0} gather(%x, %i), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
      "index_vector_dim=1, slice_sizes={1,3}");
  row("old partitions", "r = negate(x), outer_dimension_partitions={2,1}",
      R"(%r = f32[2,3]{1,0} negate(%x), backend_config={"outer_dimension_partitions":["2","1"]})");
}

void TestParser::printsRootAs() {
  QFETCH(const QString, body);
  QFETCH(const QString, printed);
  const Module module = parseOrDie("e { x = f32[2,3] parameter(0) " + body.toStdString() + " }");
  VERIFY_OK(verify(module));
  QCOMPARE(QString::fromStdString(printInstruction(module, module.entryComputation().root)), printed);
  QCOMPARE(printModule(parseOrDie(printModule(module))), printModule(module));
}

void TestParser::reportsError_data() {
  QTest::addColumn<QString>("text");
  QTest::addColumn<QString>("error");
  const auto row = [](const char* name, const QString& text, const char* error) {
    QTest::newRow(name) << text << error;
  };
  const QString start = "e {\n x = f32[2] parameter(0)\n";
  row("empty", " \n", "1:1: error: there is no HLO here");
  row("cut short", start, "2:25: error: expected an instruction or '}', but the text ends");
  row("undefined operand", start + " r = add(x, y) }", "3:13: error: 'y' is not defined earlier");
  row("undefined computation", start + " r = call(x), to_apply=f }", "3:24: error: no computation 'f'");
  row("repeated name", start + " x = abs(x) }", "3:2: error: 'x' is already defined on line 2");
  row("repeated parameter", start + " y = f32[] parameter(0) }", "3:22: error: parameter 0 is already defined");
  row("missing parameter", start + " y = f32[] parameter(2) }",
      "1:1: error: this computation has parameter 2 but no parameter 1");
  row("operand count", start + " r = add(x) }", "3:2: error: add takes 2 operands, not 1");
  row("missing attribute", start + " r = compare(x, x) }", "3:2: error: compare needs the attribute 'direction'");
  row("operand shape", start + " r = abs(f32[3] x) }",
      "3:10: error: 'x' is written here as f32[3], but is defined as f32[2]");
  row("element type", start + " r = f33[2] abs(x) }", "3:6: error: 'f33' is not an element type");
  row("layout", start + " r = f32[2]{1} abs(x) }", "3:12: error: the layout {1} must name each of the 1 dimensions");
  row("value count", start + " r = f32[3] constant({1, 2}) }",
      "3:22: error: dimension 0 of f32[3] needs 3 values, but 2");
  row("value range", start + " r = s8[] constant(128) }",
      "3:20: error: 128 does not fit in s8, which holds -128 to 127");
  row("open string", start + " r = abs(x), metadata={op_name=\"a} }", "3:32: error: this string is never closed");
  row("open comment", start + " /* r", "3:2: error: this comment is never closed");
  row("two roots", start + " ROOT a = abs(x)\n ROOT b = abs(x) }", "4:7: error: a second ROOT; the first is on line 3");
  row("huge shape", start + " r = f32[4294967296,4294967296] parameter(1) }",
      "3:6: error: this shape takes 7.3787e+19 bytes");
  row("deep tuple", start + " r = " + QString(100'000, '('), "error: nesting is deeper than the limit of 200");
}

void TestParser::reportsError() {
  QFETCH(const QString, text);
  QFETCH(const QString, error);
  const absl::StatusOr<Module> module = parseModule(text.toStdString());
  QVERIFY(!module.ok());
  const QString rendered = QString::fromStdString(renderError(module.status(), "m.hlo", text.toStdString()));
  QVERIFY2(rendered.contains(error), qPrintable(rendered));
}

void TestParser::printsToFixedPoint() {
  const std::string text = testing::readFixture("text/every_form.hlo");
  QCOMPARE(QString::fromStdString(printModule(parseOrDie(text))), QString::fromStdString(text));
}

void TestParser::followsFrameTables() {
  const Module module = testing::loadFixture("text/every_form.hlo");
  const std::vector<SourceLocation> stack = sourceStack(module, module[idOf(module, "conv")]);
  QCOMPARE(stack.size(), 2U);
  QCOMPARE(stack[0].function, "layer");
  QCOMPARE(stack[1].function, "loss");
  QCOMPARE(sourceLine(module, module[idOf(module, "conv")]), "model.py:41");
}

void TestParser::quotesLineWithCaret() {
  const std::string text = "e {\r\n\tx = /*é*/ abs(y)\r\n}";
  QCOMPARE(renderError(parseModule(text).status(), "m.hlo", text),
           "m.hlo:2:17: error: 'y' is not defined earlier in this computation\n x = /*é*/ abs(y)\n               ^");
}

void TestParser::readsTextAsPeopleSaveIt() {
  const std::string clean = testing::readFixture("text/every_form.hlo");
  QString saved = QString::fromStdString(clean);
  saved.replace("\n", "  \r\n").replace(" = ", "\u00A0=\t").prepend(QChar(0xFEFF));
  QCOMPARE(printModule(parseOrDie(saved.toStdString())), clean);
}

void TestParser::survivesMutations() {
  const std::string clean = testing::readFixture("text/every_form.hlo");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = clean;
    text.replace(random() % text.size(), random() % 4, clean.substr(random() % clean.size(), random() % 4));
    const absl::StatusOr<Module> module = parseModule(text);
    if (!module.ok()) QVERIFY2(positionOf(module.status()), text.c_str());
    if (!module.ok() || !verify(*module).ok()) continue;
    ++accepted;
    const std::string printed = printModule(*module);
    QCOMPARE(printModule(parseOrDie(printed)), printed);
  }
  QVERIFY(accepted > 100);
}

FUSESCOPE_SUITE(TestParser);

}  // namespace fusescope

#include "parser_test.moc"
