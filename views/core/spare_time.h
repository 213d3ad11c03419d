#pragma once

#include <QThread>
#include <memory>

#include "engine/hlo/module.h"

namespace fusescope {

// For a Job whose walk over a large module must not take a core from the graph, which the user is waiting for. Blocks
// until the work is done.
template <class Work>
auto inSpareTime(const Module& module, const Work& work) {
  constexpr std::int64_t kLarge = 20000;
  if (module.instructionCount() < kLarge) return work();
  decltype(work()) result;
  const std::unique_ptr<QThread> thread(QThread::create([&] { result = work(); }));
  thread->start(QThread::IdlePriority);
  thread->wait();
  return result;
}

}  // namespace fusescope
