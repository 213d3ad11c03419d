#include <QApplication>
#include <QSettings>
#include <QTemporaryDir>

#include "app/gui/features.h"
#include "tests/support/suite.h"

int main(int argc, char** argv) {
  const QApplication application(argc, argv);
  const QTemporaryDir settings;
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, settings.path());
  QApplication::setOrganizationName("fusescope-tests");
  fusescope::applyNamedTheme("light");
  return fusescope::testing::runSuites(QApplication::arguments());
}
