#include "engine/system/child_process.h"

#include "tests/support/suite.h"

namespace fusescope {

class TestChildProcess : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void passesMoreThanAPipeHolds();
  void saysHowItEnded();
};

void TestChildProcess::passesMoreThanAPipeHolds() {
  const std::string input(1 << 20, 'x');
  const absl::StatusOr<ChildResult> result = runChild({{"sh", "-c", "cat; echo oops >&2; exit 3"}, input});
  VERIFY_OK(result);
  QVERIFY(result->output == input);
  QCOMPARE(result->errors, "oops\n");
  QCOMPARE(result->exitCode, 3);
}

void TestChildProcess::saysHowItEnded() {
  QVERIFY(absl::IsNotFound(runChild({{"fusescope-no-such-program"}}).status()));
  QVERIFY(absl::IsAborted(runChild({{"sh", "-c", "kill -KILL $$"}}).status()));
  QVERIFY(absl::IsDeadlineExceeded(runChild({{"sleep", "60"}, "", std::chrono::milliseconds(5)}).status()));
  const std::stop_source source;
  source.request_stop();
  QVERIFY(absl::IsCancelled(runChild({.command = {"sleep", "60"}, .stop = source.get_token()}).status()));
}

FUSESCOPE_SUITE(TestChildProcess);

}  // namespace fusescope

#include "child_process_test.moc"
