#include "tests/support/suite.h"

#include <vector>

namespace fusescope::testing {
namespace {

std::vector<SuiteFactory>& factories() {
  static std::vector<SuiteFactory> all;
  return all;
}

}  // namespace

bool addSuite(SuiteFactory factory) {
  factories().push_back(factory);
  return true;
}

int runSuites(QStringList arguments) {
  const QString wanted = arguments.value(1).startsWith("Test") ? arguments.takeAt(1) : QString();
  // Qt's handler starts a debugger, which can hang.
  arguments << "-nocrashhandler";
  int failures = 0;
  bool ranAny = false;
  for (const SuiteFactory factory : factories()) {
    const std::unique_ptr<QObject> suite = factory();
    if (!wanted.isEmpty() && QString(suite->metaObject()->className()).section("::", -1) != wanted) continue;
    failures += QTest::qExec(suite.get(), arguments);
    ranAny = true;
  }
  return ranAny && failures == 0 ? 0 : 1;
}

}  // namespace fusescope::testing
