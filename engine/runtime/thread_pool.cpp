#include "engine/runtime/thread_pool.h"

namespace fusescope {

ThreadPool::ThreadPool(int threads) : board_(threads) {
  for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
}

ThreadPool::~ThreadPool() {
  closing_ = true;
  ++epoch_;
  epoch_.notify_all();
}

void ThreadPool::serve(int thread) {
  std::uint32_t seen = 0;
  while (!closing_) {
    if (!spinUntil([&] { return epoch_ != seen; })) epoch_.wait(seen);
    seen = epoch_;
    board_.work(thread);
  }
}

void ThreadPool::run(std::int64_t tasks, TaskFunction job) {
  if (tasks <= 1 || workers_.empty()) {
    for (std::int64_t task = 0; task < tasks; ++task) job(task, 0);
    return;
  }
  board_.post(tasks, job);
  ++epoch_;
  epoch_.notify_all();
  board_.finish();
}

}  // namespace fusescope
