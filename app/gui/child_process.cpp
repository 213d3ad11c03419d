#include "app/gui/child_process.h"

#include <QCache>
#include <QCoreApplication>
#include <QDeadlineTimer>
#include <QFileInfo>
#include <QProcess>
#include <csignal>
#include <memory>
#include <mutex>

#include <sys/prctl.h>

#include "engine/hlo/units.h"

namespace fusescope {
namespace {

constexpr int kPollMilliseconds = 10;
constexpr qsizetype kLongestComplaint = 2000;
constexpr qsizetype kCachedBytes = 64 << 20;

class LayoutCache {
 public:
  QByteArray find(const QByteArray& request) {
    const std::scoped_lock lock(mutex_);
    const QByteArray* answer = answers_[request];
    return answer == nullptr ? QByteArray() : *answer;
  }

  void insert(const QByteArray& request, const QByteArray& answer) {
    const std::scoped_lock lock(mutex_);
    answers_.insert(request, new QByteArray(answer), request.size() + answer.size());
  }

 private:
  std::mutex mutex_;
  QCache<QByteArray, QByteArray> answers_{kCachedBytes};
};

}  // namespace

absl::StatusOr<QByteArray> runChild(const Child& child, std::stop_token stop) {
  const std::string name = QFileInfo(child.program).fileName().toStdString();
  QProcess process;
  // A child that loops for ever must not outlive a window that was killed.
  process.setChildProcessModifier([] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
  process.start(child.program, child.arguments);
  if (!process.waitForStarted(-1)) {
    return absl::UnavailableError(
        absl::StrCat("cannot start ", child.program.toStdString(), ": ", process.errorString().toStdString()));
  }
  process.write(child.input);
  process.closeWriteChannel();
  const QDeadlineTimer deadline = child.deadline.count() > 0 ? QDeadlineTimer(child.deadline) : QDeadlineTimer::Forever;
  while (process.state() != QProcess::NotRunning && !process.waitForFinished(kPollMilliseconds)) {
    if (!stop.stop_requested() && !deadline.hasExpired()) continue;
    process.kill();
    process.waitForFinished(-1);
    if (stop.stop_requested()) return absl::CancelledError("cancelled");
    return absl::DeadlineExceededError(
        absl::StrCat(name, " took over ", formatSeconds(child.deadline.count() / 1e3), " and was stopped"));
  }
  const std::string complaint = process.readAllStandardError().trimmed().left(kLongestComplaint).toStdString();
  if (process.exitStatus() == QProcess::CrashExit) {
    return absl::InternalError(absl::StrCat(name, " crashed", complaint.empty() ? "" : ": ", complaint));
  }
  if (process.exitCode() == 0) return process.readAllStandardOutput();
  return absl::UnknownError(complaint.empty() ? absl::StrCat(name, " failed with status ", process.exitCode())
                                              : complaint);
}

QString companionProgram(const QString& name) { return QCoreApplication::applicationDirPath() + '/' + name; }

Layouter childLayouter(const QString& program, std::chrono::milliseconds deadline) {
  return [program, deadline, cache = std::make_shared<LayoutCache>()](const LayoutRequest& request,
                                                                      std::stop_token stop) -> absl::StatusOr<Layout> {
    const QByteArray question = QByteArray::fromStdString(encode(request));
    QByteArray answer = cache->find(question);
    if (answer.isEmpty()) {
      ASSIGN_OR_RETURN(answer, runChild({.program = program, .input = question, .deadline = deadline}, stop));
    }
    ASSIGN_OR_RETURN(Layout layout, decodeLayout(absl::string_view(answer.data(), answer.size()), request));
    cache->insert(question, answer);
    return layout;
  };
}

}  // namespace fusescope
