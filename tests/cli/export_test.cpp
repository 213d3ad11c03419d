#include <QFile>
#include <QTemporaryDir>
#include <QXmlStreamReader>

#include "tests/support/command_line.h"
#include "tests/support/suite.h"

namespace fusescope::testing {
namespace {

struct Markup {
  QString error, text;
  QSet<QString> elements, attributes;
};

Markup read(const QByteArray& xml) {
  Markup markup;
  QXmlStreamReader reader(xml);
  while (!reader.atEnd()) {
    reader.readNext();
    if (reader.isCharacters()) markup.text += reader.text();
    if (!reader.isStartElement()) continue;
    markup.elements << reader.name().toString();
    for (const QXmlStreamAttribute& attribute : reader.attributes()) markup.attributes << attribute.name().toString();
  }
  if (reader.hasError()) markup.error = reader.errorString();
  return markup;
}

QByteArray exported(const char* flag, const QString& name, std::vector<std::string> more = {}) {
  const QTemporaryDir folder;
  more.insert(more.begin(), {"export", fixturePath("export/hostile.hlo"), flag, folder.filePath(name).toStdString()});
  if (const ChildResult result = cli(more); result.exitCode != 0) qWarning() << result.errors.c_str();
  QFile file(folder.filePath(name));
  return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

void verifyInert(const Markup& markup) {
  QCOMPARE(markup.error, "");
  for (const char* element : {"script", "img"}) QVERIFY2(!markup.elements.contains(element), element);
  QVERIFY(!markup.attributes.contains("onload"));
  QVERIFY(markup.text.contains("</text><script>\"&lt;"));
}

}  // namespace

class TestExport : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void svgKeepsTextText();
  void graphvizReadsTheDot();
  void drawsOnlyTheSelection();
  void reportKeepsTextText();
  void writesAnySnapshot();
};

void TestExport::svgKeepsTextText() {
  const Markup svg = read(exported("--graph", "g.svg", {"--step", "input", "--target", "a100"}));
  verifyInert(svg);
  for (const char* text : {"=SUM(A1:A9) \\N \\ \uFFFD  ]]> --> é", "\" onload=\"alert(1)", "kernel of one op"})
    QVERIFY2(svg.text.contains(text), text);
  QVERIFY(read(exported("--graph", "g.svg", {"--target", "a100"})).text.contains("--target a100"));
}

void TestExport::graphvizReadsTheDot() {
  const std::string dot = exported("--graph", "g.dot", {"--unfold"}).toStdString();
  const absl::StatusOr<ChildResult> drawn = runChild({{"dot", "-Tsvg"}, dot});
  VERIFY_OK(drawn);
  QCOMPARE(drawn->errors, "");
  const Markup svg = read(QByteArray::fromStdString(drawn->output));
  verifyInert(svg);
  QVERIFY(svg.text.contains("Legend"));
}

void TestExport::drawsOnlyTheSelection() {
  const QByteArray dot = exported("--graph", "g.dot", {"--step", "input", "--select", "n", "--radius", "1"});
  QVERIFY(dot.contains("exponential"));
  QVERIFY(!dot.contains("add  f32"));
}

void TestExport::reportKeepsTextText() {
  QByteArray html = exported("--html", "report.html", {"--target", "h100"});
  for (const char* title : {"Comparison", "Passes", "Graphs", "Kernels", "Refusals", "Shared memory", "Buffers"})
    QVERIFY2(html.contains(QByteArray(">") + title + "</h2>"), title);
  // Its body is well-formed XML too, but for the one attribute that has no value.
  html = html.mid(html.indexOf("<body>")).replace("</html>", "").replace("<details open>", "<details>");
  const Markup page = read(html);
  verifyInert(page);
  QVERIFY(page.elements.contains("svg"));
  QVERIFY(!page.attributes.contains("src"));
}

void TestExport::writesAnySnapshot() {
  const QByteArray input = exported("--hlo", "m.hlo", {"--step", "input"});
  const QByteArray fused = exported("--hlo", "m.hlo", {"--step", "classic-fusion"});
  QVERIFY(!input.contains(" fusion(") && fused.contains(" fusion("));
  QCOMPARE(cli({"check", "-"}, fused.toStdString()).exitCode, 0);
}

FUSESCOPE_SUITE(TestExport);

}  // namespace fusescope::testing

#include "export_test.moc"
