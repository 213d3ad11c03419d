#pragma once

#include <thread>

#include "engine/runtime/program/task_board.h"

namespace fusescope {

// Runs numbered tasks on a fixed set of threads, the caller's among them. Workers spin for a while after each job,
// since the next kernel usually follows within microseconds, and then sleep.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threadCount() const { return board_.threadCount(); }
  // A ParallelFor that allocates nothing. One caller at a time.
  void run(std::int64_t tasks, TaskFunction job);

 private:
  void serve(int thread);

  TaskBoard board_;
  std::atomic<std::uint32_t> epoch_ = 0;
  std::atomic<bool> closing_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace fusescope
