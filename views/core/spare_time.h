#pragma once

#include <QThread>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>

#include "engine/hlo/module.h"

namespace fusescope {

// For a Job whose work cannot be interrupted, and is wasted if the user is holding a key down. False if it was stopped.
inline bool waitForAPause(const std::stop_token& stop, std::chrono::milliseconds pause) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
  return !stop.stop_requested();
}

// For a Job whose walk over a large module must not take a core from the graph, which the user is waiting for. Blocks
// until the work is done, or gives an empty result if it is stopped first.
template <class Work>
auto inSpareTime(const Module& module, const std::stop_token& stop, const Work& work) {
  constexpr std::int64_t kLarge = 5000;
  if (module.instructionCount() < kLarge) return work();
  decltype(work()) result{};
  if (!waitForAPause(stop, std::chrono::milliseconds(150))) return result;
  const std::unique_ptr<QThread> thread(QThread::create([&] { result = work(); }));
  thread->start(QThread::IdlePriority);
  thread->wait();
  return result;
}

}  // namespace fusescope
