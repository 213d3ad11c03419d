#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include <absl/functional/function_ref.h>

namespace fusescope {

// Runs numbered tasks on a fixed set of threads, the caller's among them. Workers spin for a while after each job,
// since the next kernel usually follows within microseconds, and then sleep.
class ThreadPool {
 public:
  // `thread` is below threadCount(), and no two tasks that run at once share it.
  using Job = absl::FunctionRef<void(std::int64_t task, int thread)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threadCount() const { return static_cast<int>(shares_.size()); }
  // Returns when all tasks have ended. It allocates nothing. One caller at a time; fewer than 2^31 tasks.
  void run(std::int64_t tasks, Job job);

 private:
  static constexpr std::size_t kCacheLine = 128;
  // Each thread starts on the same run of tasks in every job, so that its cache holds their data, and then helps
  // the others from the far end of theirs. The first task is in the low half and the end in the high.
  struct alignas(kCacheLine) Share {
    std::atomic<std::uint64_t> tasks = 0;
  };

  void serve(int thread);
  void work(int thread);

  std::vector<Share> shares_;
  const Job* job_ = nullptr;  // Read only by a thread that holds one of its tasks.
  alignas(kCacheLine) std::atomic<std::int64_t> unfinished_ = 0;
  alignas(kCacheLine) std::atomic<std::uint32_t> epoch_ = 0;
  std::atomic<bool> closing_ = false;
  std::vector<std::jthread> workers_;
};

// The processors that this process may run on.
int availableThreads();

}  // namespace fusescope
