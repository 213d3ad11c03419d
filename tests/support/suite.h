#pragma once

#include <QObject>
#include <QStringList>
#include <QTest>
#include <memory>

namespace fusescope::testing {

using SuiteFactory = std::unique_ptr<QObject> (*)();

bool addSuite(SuiteFactory factory);

template <class Suite>
bool addSuite() {
  return addSuite([]() -> std::unique_ptr<QObject> { return std::make_unique<Suite>(); });
}

// Runs every suite in this binary, or only the one whose class is named by the first argument.
int runSuites(QStringList arguments);

}  // namespace fusescope::testing

// Adds a Qt Test class to its layer's binary.
#define FUSESCOPE_SUITE(Suite) [[maybe_unused]] const bool added##Suite = ::fusescope::testing::addSuite<Suite>()

// For an absl::Status or absl::StatusOr.
#define VERIFY_OK(expression)                                                     \
  do {                                                                            \
    const absl::Status verifiedStatus = ::fusescope::statusOf(expression);        \
    QVERIFY2(verifiedStatus.ok(), std::string(verifiedStatus.message()).c_str()); \
  } while (false)
