#include "tests/support/recorded_cases.h"

#include <QDir>
#include <QTest>

#include <absl/strings/str_split.h>

#include "engine/hlo/parser.h"
#include "tests/support/modules.h"
#include "tests/support/paths.h"

namespace fusescope::testing {

void addRecordedCases() {
  QTest::addColumn<QString>("name");
  for (const QFileInfo& file : QDir(QString::fromStdString(fixturePath("recorded"))).entryInfoList({"*.hlo"})) {
    QTest::newRow(qPrintable(file.baseName())) << file.baseName();
  }
}

RecordedCase loadRecordedCase(const std::string& name) {
  RecordedCase recorded{.module = loadFixture("recorded/" + name + ".hlo")};
  const std::string values = readFixture("recorded/" + name + ".values");
  for (const absl::string_view line : absl::StrSplit(values, '\n', absl::SkipEmpty())) {
    absl::StatusOr<Literal> literal = parseLiteral(line);
    if (!literal.ok()) qFatal("%s", renderError(literal.status(), name, line).c_str());
    recorded.arguments.push_back(*std::move(literal));
  }
  recorded.expected = std::move(recorded.arguments.back());
  recorded.arguments.pop_back();
  return recorded;
}

}  // namespace fusescope::testing
