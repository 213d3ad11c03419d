#include "tests/support/modules.h"
#include "tests/support/suite.h"
#include "views/core/format.h"
#include "views/core/glossary.h"
#include "views/outline/outline.h"
#include "views/search/query.h"

namespace fusescope::testing {
namespace {

constexpr auto kLayers = R"hlo(HloModule layers
ENTRY main {
  x = f32[8,4] parameter(0)
  wave.12 = f32[8,4] sine(x), metadata={op_name="jit(f)/layer_1/attention/sin" source_file="net/model.py" source_line=41}
  wave.1 = f32[8,4] sine(wave.12), metadata={op_name="jit(f)/layer_2/mlp/sin" source_file="net/model.py" source_line=4}
  ROOT flat = f32[32] reshape(wave.1), metadata={op_name="jit(f)/head/reshape"}
})hlo";

}  // namespace

class TestLookUp : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void searches_data() {
    QTest::addColumn<QString>("query");
    QTest::addColumn<QString>("found");
    QTest::newRow("the exact name first") << "%wave.1" << "wave.1 wave.12";
    QTest::newRow("opcode") << "op:reshape" << "flat";
    QTest::newRow("shape") << "f32[8, 4]" << "x wave.12 wave.1";
    QTest::newRow("scope and opcode") << "MLP sine" << "wave.1";
    QTest::newRow("source line") << "model.py:4" << "wave.1";
    QTest::newRow("line alone") << "line:41" << "wave.12";
    QTest::newRow("kernel symbol") << "wave_12" << "wave.12";
    QTest::newRow("kernel with parameters") << "void wave_12(float*, float*)" << "wave.12";
    QTest::newRow("trace event") << "Thunk:#name=jit(f),hlo_op=wave.12#" << "wave.12";
    QTest::newRow("nothing") << "name:sine" << "";
  }
  void searches() {
    QFETCH(QString, query);
    QFETCH(QString, found);
    const Module module = parseOrDie(kLayers);
    QStringList names;
    for (const InstrId id : search(module, query)) names << qs(module[id].name);
    QCOMPARE(names.join(' '), found);
  }

  void foldsRepeatedLayers() {
    const std::vector<Outline::Entry> entries = outlineOf(parseOrDie(kLayers)).entries;
    const Outline::Entry& top = entries[entries[0].children.at(1)];
    QCOMPARE(top.children.size(), 2);
    const Outline::Entry& layers = entries[top.children[0]];
    QCOMPARE(qs(layers.title), "layer_#  ×2");
    QCOMPARE(layers.instructions, 2);
    QCOMPARE(qs(entries[layers.children.at(1)].title), "layer_2");
  }

  void explainsSyntax() {
    const QString line = "  ROOT %r = bf16[8,4]{0,1} broadcast(%x), dimensions={0}";
    const auto at = [&](const char* part) { return glossHlo(line, static_cast<int>(line.indexOf(part))); };
    QCOMPARE(at("bf16"), "An array of 8 × 4 16-bit brain floats.");
    QVERIFY(at("{0,1}").contains("order in memory"));
    QVERIFY(at("broadcast").contains("Repeats"));
    QVERIFY(at("dimensions").contains("broadcast"));
    QVERIFY(at("%x").isEmpty());
  }
};

FUSESCOPE_SUITE(TestLookUp);

}  // namespace fusescope::testing

#include "lookup_test.moc"
