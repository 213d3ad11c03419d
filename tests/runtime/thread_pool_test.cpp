#include "engine/runtime/thread_pool.h"

#include <chrono>

#include "tests/support/suite.h"

namespace fusescope {

class TestThreadPool : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  // The counts are plain integers, so ThreadSanitizer sees any task that is not ordered with the next job.
  void runsEachTaskOnce() {
    for (const int threads : {1, 2, 7}) {
      ThreadPool pool(threads);
      std::vector<int> runs(40);
      std::vector<int> byThread(threads);
      int total = 0;
      for (int job = 0; job < 300; ++job) {
        const int tasks = job % 41;
        pool.run(tasks, [&](std::int64_t task, int thread) {
          ++runs[task];
          ++byThread[thread];
        });
        for (int task = 0; task < std::ssize(runs); ++task)
          QCOMPARE(std::exchange(runs[task], 0), task < tasks ? 1 : 0);
        total += tasks;
      }
      QCOMPARE(std::accumulate(byThread.begin(), byThread.end(), 0), total);
    }
  }

  // Each task waits for the other, so both must run at once.
  void wakesSleepingWorkers() {
    ThreadPool pool(2);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    pool.run(2, [&](std::int64_t /*task*/, int /*thread*/) {
      ++arrived;
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
      while (arrived < 2 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      met += arrived == 2 ? 1 : 0;
    });
    QCOMPARE(met.load(), 2);
  }
};

FUSESCOPE_SUITE(TestThreadPool);

}  // namespace fusescope

#include "thread_pool_test.moc"
