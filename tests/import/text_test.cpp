#include <QFile>
#include <QRegularExpression>
#include <QTemporaryDir>

#include "engine/hlo/printer.h"
#include "engine/import/source.h"
#include "engine/import/stablehlo.h"
#include "tests/support/modules.h"
#include "tests/support/paths.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

constexpr const char* kClean = R"(HloModule m, is_scheduled=true

FileNames
1 "é.py"

sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

ENTRY main (x: f32[2,2]) -> f32[2] {
  x = f32[2,2]{1,0} parameter(0), metadata={op_name="café {"}
  // A comment.
  z = f32[] constant(0)
  ROOT r = f32[2]{0} reduce(x, z),
      dimensions={1}, to_apply=sum
}
)";

QByteArray prefixed(const QString& prefix) {
  QByteArray text;
  for (int number = 8; const QString& line : QString(kClean).chopped(1).split('\n')) {
    text += (QString(prefix).replace('@', QString::number(++number)) + line + '\n').toUtf8();
  }
  return text;
}

// The module as it prints, or the error as it shows.
QString outcomeOf(const absl::StatusOr<std::shared_ptr<const Source>>& source, int module = 0) {
  if (!source.ok()) return QString::fromStdString(std::string(source.status().message()));
  const auto [input, loaded, notes] = (*source)->load(module, 0);
  return QString::fromStdString(loaded.ok() ? printModule(*loaded)
                                            : renderError(loaded.status(), input.name, input.text));
}

QString outcomeOf(const QByteArray& bytes) { return outcomeOf(openBytes({"paste", bytes.toStdString()})); }

}  // namespace

class TestText : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void readsAsIfClean_data();
  void readsAsIfClean();
  void pointsAtFault_data();
  void pointsAtFault();
  void offersBothModulesOfLog();
  void readsLoneComputation();
  void tellsNamesakesApart();
  void opensPathWithSpaces();
  void convertsStableHlo_data();
  void convertsStableHlo();
  void findsPastedStableHlo();
  void ignoresMlirInComments();
  void namesWhatWasMistakenForHlo();
  void takesTheGpuForWhatItCompiled();
};

void TestText::readsAsIfClean_data() {
  QTest::addColumn<QByteArray>("bytes");
  const QByteArray clean(kClean);
  const auto with = [&](const char* from, const char* to) { return QByteArray(clean).replace(from, to); };
  QTest::newRow("CRLF") << with("\n", "\r\n");
  QTest::newRow("CR") << with("\n", "\r");
  QTest::newRow("trailing spaces") << with("\n", " \t \n");
  QTest::newRow("byte-order mark") << "\xEF\xBB\xBF" + clean;
  QTest::newRow("non-breaking spaces in prose") << "See:\n" + with("  ", "\xC2\xA0\xC2\xA0");
  QTest::newRow("fenced") << "The HloModule below, at x = 3:\n```hlo\n" + clean + "```\nAny ideas? {thanks}\n";
  QTest::newRow("quoted twice") << "On Monday, you wrote:\n" + prefixed("> > ").replace(" \n", "\n");
  QTest::newRow("glog") << prefixed("I0309 11:02:19.1@ 5120 dump.cc:41] ");
  QTest::newRow("container and CRLF") << prefixed("worker-1  | [2025-01-02T03:04:@Z] ").replace("\n", "\r\n");
  QTest::newRow("numbered lines") << prefixed("   @\t");
  QTest::newRow("colours") << prefixed("\x1b[36m(pid=7)\x1b[0m ");
  QTest::newRow("prefix on the first line only") << "I0309 11:02:19.1 5 a.cc:4] Compiling: " + clean;
  QTest::newRow("another thread") << with("  z =", "W0309 11:02:19.1 5 b.cc:9] queue (is empty\n  z =");
  QTest::newRow("wrapped by a mailer") << prefixed("> ").replace("reduce(x, ", "reduce(x,\n");
  QTest::newRow("in Python source") << "text = \"\"\"" + clean.trimmed() + "\"\"\"\nrun(text)\n";
  QTest::newRow("in C++ source") << "const char* hlo = R\"(\n" + clean + ")\";\n";
  const QByteArray escaped = with("\"", "\\\"").replace("\n", "\\n");
  QTest::newRow("as Jupyter echoes it") << "In [3]: text\nOut[3]: '" + with("\n", "\\n") + "'\n";
  QTest::newRow("in a JSON record") << R"({"level": "INFO", "message": ")" + escaped + R"(", "host": "a"})";
  QTest::newRow("in a notebook") << "{\"text\": [\n \"" + QByteArray(escaped).replace("\\n", "\\n\",\n \"") +
                                        "\"\n], \"name\": \"stdout\"}";
  QByteArray ranks;
  for (const QByteArray& line : clean.split('\n')) ranks += "[rank0]: " + line + "\n[rank1]: " + line + "\n";
  QTest::newRow("two ranks at once") << ranks;
  QTest::newRow("a progress bar") << with("  z =", " 10%|#   | 1/10 [00:01<00:09,  1.00it/s]\n  z =");
  QTest::newRow("a progress bar before the root") << with("  ROOT r", "Epoch 1:  10%|#   | 1/10 [00:01<00:09]  ROOT r");
  QTest::newRow("a progress bar before a brace") << prefixed("> ").replace("> }", " 10%|#   | 1/10 [00:01]> }");
  QTest::newRow("prose with braces") << clean + "Thanks {all}\n";
  QTest::newRow("a printed figure") << with("  z =", "loss = 0.25\n  z =");
  QTest::newRow("as Python echoes it") << "'" + with("\n", "\\n") + "'\n";
}

void TestText::readsAsIfClean() {
  QFETCH(QByteArray, bytes);
  QCOMPARE(outcomeOf(bytes).toStdString(), printModule(testing::parseOrDie(kClean)));
}

void TestText::pointsAtFault_data() {
  QTest::addColumn<QByteArray>("bytes");
  QTest::addColumn<QString>("start");
  QTest::newRow("columns count the prefix")
      << "Hi\n" + prefixed("> ").replace("add(a, b)", "add(a, q)") << "paste:10:27: error: 'q' is not defined";
  QTest::newRow("a damaged root is not dropped") << prefixed("> ").replace("ROOT c =", "c") << "paste:9:7: error";
  QTest::newRow("a stray word in a clean file")
      << QByteArray(kClean).replace("  z =", "oops\n  z =") << "paste:16:3: error";
  const QString wide = QChar(QChar::ByteOrderMark) + QString(kClean);
  QTest::newRow("UTF-16") << QByteArray(reinterpret_cast<const char*>(wide.utf16()), wide.size() * 2)
                          << "it is not an HloProto, an HloModuleProto or an HloSnapshot, or it is cut short. If it is "
                             "text, save it as UTF-8";
  QTest::newRow("a misspelt callee") << QByteArray(kClean).replace(", is_scheduled=true", "").replace("=sum", "=sun")
                                     << "paste:17:32: error: no computation 'sun'";
  QTest::newRow("no such element") << QByteArray(kClean).replace("reduce(x,", "reduce(x#0,") << "paste:16:29: error";
  QTest::newRow("no HLO") << QByteArray("Dear all,\nsee you.") << "paste:1:";
  QTest::newRow("empty") << QByteArray() << "paste:1:1: error: there is no HLO";
  QTest::newRow("binary") << QByteArray(
                                 "\x7f"
                                 "ELF\2\1\1")
                          << "it is not an HloProto";
}

void TestText::pointsAtFault() {
  QFETCH(QByteArray, bytes);
  QFETCH(QString, start);
  QCOMPARE(outcomeOf(bytes).left(start.size()), start);
}

void TestText::offersBothModulesOfLog() {
  const auto opened = openSource(testing::fixturePath("import/pasted_from_log.txt"));
  VERIFY_OK(opened);
  const Source& source = **opened;
  QCOMPARE(source.modules.size(), 2);
  QCOMPARE(source.modules[0].name, "score_rows.11");
  QCOMPARE(source.modules[0].instructions, 9);
  QCOMPARE(source.modules[1].instructions, 3);
  QCOMPARE(source.findModule("bump").value_or(-1), 1);
  QVERIFY(absl::StrContains(source.findModule("_").status().message(), "score_rows.11, bump_counter.4"));
  QCOMPARE(source.notes.front().c_str(), "dropped as not HLO: lines 1-2, 15, 20, 28");
  const absl::StatusOr<Module> module = source.load(1, 0).module;
  VERIFY_OK(module);
  QCOMPARE(module->rootOf(module->entry).position.line, 26);
  QCOMPARE(source.load(0, 0).module.value().instructionCount(), 9);
}

void TestText::readsLoneComputation() {
  const auto source = openBytes({"paste",
                                 "12:00:01 slow: %f (p: f32[]) -> f32[] {\n12:00:02 %p = f32[] parameter(0)\n"
                                 "12:00:02 ROOT %n = f32[] negate(%p)\n12:00:03 }\n12:00:04 done"});
  QVERIFY2(outcomeOf(source).contains("ROOT %n = f32[] negate(%p)"), qPrintable(outcomeOf(source)));
  QCOMPARE((*source)->modules[0].name, "f");
}

void TestText::tellsNamesakesApart() {
  const auto source = openBytes({"paste", absl::StrCat(kClean, kClean)});
  VERIFY_OK(source);
  QCOMPARE((*source)->findModule("m#2").value_or(-1), 1);
  QCOMPARE(outcomeOf(source, 1), outcomeOf(kClean));
}

void TestText::opensPathWithSpaces() {
  const QTemporaryDir folder;
  const QString path = folder.filePath("mon modèle (2).hlo");
  QVERIFY(QFile::copy(QString::fromStdString(testing::fixturePath("import/as_text.hlo")), path));
  const QString clean = outcomeOf(QByteArray::fromStdString(testing::readFixture("import/as_text.hlo")));
  QCOMPARE(outcomeOf(openSource(path.toStdString())), clean);
  QCOMPARE(outcomeOf(openSource(folder.path().toStdString())), clean);
}

void TestText::convertsStableHlo_data() {
  QTest::addColumn<QString>("script");
  QTest::addColumn<QString>("outcome");
  const QString proto = QString::fromStdString(testing::fixturePath("import/module_proto.pb"));
  QTest::newRow("converted") << "grep -q stablehlo.tanh && cat '" + proto + "'" << "HloModule jit_dense_softmax";
  QTest::newRow("no jaxlib") << "echo \"No module named 'jaxlib'\" >&2; exit 1"
                             << R"(jaxlib.*as_text\(dialect="hlo"\))";
  QTest::newRow("refused") << "echo 'bad op' >&2; exit 3" << "cannot convert this StableHLO: bad op";
  QTest::newRow("crashed") << "kill -SEGV $$" << "could not convert";
}

// A script stands in for Python, since jaxlib is not among the project's dependencies.
void TestText::convertsStableHlo() {
  QFETCH(QString, script);
  QFETCH(QString, outcome);
  const QTemporaryDir folder;
  QFile python(folder.filePath("python"));
  QVERIFY(python.open(QIODevice::WriteOnly) && python.write("#!/bin/sh\n" + script.toUtf8()) > 0);
  python.close();
  python.setPermissions(QFile::ReadOwner | QFile::ExeOwner);
  const QString found =
      outcomeOf(openSource(testing::fixturePath("import/stablehlo.mlir"), {python.fileName().toStdString()}));
  QVERIFY2(found.contains(QRegularExpression(outcome)), qPrintable(found));
}

void TestText::findsPastedStableHlo() {
  const QString clean =
      QString::fromStdString("#loc1 = loc(\"{\")\n" + testing::readFixture("import/stablehlo.mlir")).trimmed();
  const auto found = [](const QString& text) {
    const PastedStableHlo pasted = findStableHlo(text.toStdString());
    return std::pair(QString::fromStdString(pasted.text).simplified(), pasted.droppedLines);
  };
  QCOMPARE(found(clean), std::pair(clean.simplified(), 0));
  QCOMPARE(found("My module is slow:\n```mlir\n" + clean + "\n```\nWhy? {thanks}"), std::pair(clean.simplified(), 4));
  QCOMPARE(found("Hi\nINFO:7: " + QString(clean).replace("\n", "\nINFO:12: ")), std::pair(clean.simplified(), 1));
}

void TestText::takesTheGpuForWhatItCompiled() {
  const auto targetOf = [](const std::string& header) {
    const std::string body = R"(ENTRY e { c = f32[] custom-call(), custom_call_target="__cublas$gemm" })";
    return openBytes({"paste", header + body}).value()->modules[0].target;
  };
  QCOMPARE(targetOf("HloModule m, is_scheduled=true\n"), "h100");
  QCOMPARE(targetOf("HloModule m\n"), "");
}

void TestText::ignoresMlirInComments() {
  const std::string text = "ENTRY e { x = f32[2] parameter(0) }\n// CHECK: func.func @e(%x: tensor<2xf32>)\n";
  QVERIFY(!isStableHlo(text));
  QVERIFY(isStableHlo("func.func @e(%x: tensor<2xf32>) {  // A comment.\n"));
}

void TestText::namesWhatWasMistakenForHlo() {
  const auto faultOf = [](const char* name, const char* text) {
    return QString::fromStdString(openBytes({name, text}).value()->load(0, 0).module.status().ToString());
  };
  QVERIFY(faultOf("paste", "{ lambda ; a:f32[8]. let b:f32[8] = sin a in (b,) }").contains("this is a jaxpr"));
  QVERIFY(faultOf("train.py", "import jax\n").contains("fusescope.explore"));
  QVERIFY(faultOf("report.html", "<!DOCTYPE html>\n<html>").contains("web page"));
  QCOMPARE(faultOf("test.py", "hlo = '''\nHloModule m\nENTRY e {\n  x = f32[2] parameter(0)\n}\n'''\n"), "OK");
}

FUSESCOPE_SUITE(TestText);

}  // namespace fusescope

#include "text_test.moc"
