#include "engine/runtime/thread_pool.h"

#include <algorithm>
#include <chrono>

#include <sched.h>

namespace fusescope {
namespace {

constexpr auto kSpinTime = std::chrono::microseconds(500);
constexpr int kSpinsPerCheck = 64;
constexpr std::uint64_t kOneFromEnd = std::uint64_t{1} << 32;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// False if the condition still fails after kSpinTime.
bool spinUntil(absl::FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < kSpinsPerCheck; ++spin) {
      if (condition()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

int availableThreads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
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
    work(thread);
  }
}

void ThreadPool::work(int thread) {
  std::int64_t done = 0;
  for (int step = 0; step < threadCount(); ++step) {
    std::atomic<std::uint64_t>& share = shares_[(thread + step) % threadCount()].tasks;
    for (std::uint64_t left = share; left % kOneFromEnd < left / kOneFromEnd;) {
      if (!share.compare_exchange_weak(left, step == 0 ? left + 1 : left - kOneFromEnd)) continue;
      (*job_)(static_cast<std::int64_t>(step == 0 ? left % kOneFromEnd : left / kOneFromEnd - 1), thread);
      ++done;
      left = share;
    }
  }
  if (done > 0) unfinished_ -= done;
}

void ThreadPool::run(std::int64_t tasks, Job job) {
  if (tasks <= 1 || workers_.empty()) {
    for (std::int64_t task = 0; task < tasks; ++task) job(task, 0);
    return;
  }
  job_ = &job;
  unfinished_ = tasks;
  const auto startOf = [&](std::int64_t thread) {
    return static_cast<std::uint64_t>((tasks * thread + threadCount() - 1) / threadCount());
  };
  for (int thread = 0; thread < threadCount(); ++thread)
    shares_[thread].tasks = startOf(thread) + startOf(thread + 1) * kOneFromEnd;
  ++epoch_;
  epoch_.notify_all();
  work(0);
  const auto finished = [&] { return unfinished_ == 0; };
  if (finished() || spinUntil(finished)) return;
  while (!finished()) std::this_thread::yield();
}

}  // namespace fusescope
