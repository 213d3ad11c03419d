#include "engine/runtime/simulator/block_runner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "engine/runtime/simulator/simulator.h"

namespace fusescope {
namespace {

namespace context = boost::context;
using Kind = ir::Buffer::Kind;

// Unoptimised code keeps every value on the stack. Pages that are never touched cost nothing.
constexpr std::size_t kStackBytes = 2 << 20;
constexpr int kSeveralThreads = -1;

// Who last touched one element of shared memory. A phase is the time between two barriers.
struct Touches {
  std::int64_t writtenIn = 0, readIn = 0;
  int writer = 0, reader = 0;
};

struct Array {
  std::byte* start = nullptr;
  std::int64_t bytes = 0;
  int widthBits = 0;  // An element takes 2 to this power bytes.
  std::vector<std::byte> shared;
  std::vector<Touches> touches;  // Empty in global memory.
};

struct Thread {
  enum class Stop : std::uint8_t { Ended, Barrier, Shuffle };

  context::fiber fiber;  // While the thread runs, its way back.
  Stop stop = Stop::Ended;
  int site = 0;
  std::uint32_t offered = 0, received = 0;
  int laneMask = 0;

  bool standsWith(const Thread& other) const { return stop == other.stop && site == other.site; }
  std::string whereabouts() const {
    return stop == Stop::Ended ? "has ended"
                               : absl::StrCat("waits at ", stop == Stop::Barrier ? "a barrier" : "a shuffle", " (stop ",
                                              site, " of its code)");
  }
};

std::string describe(const ir::Buffer& buffer) {
  switch (buffer.kind) {
    case Kind::Operand:
      return absl::StrCat("operand ", buffer.operand);
    case Kind::Result:
      return absl::StrCat("result ", buffer.leaf);
    case Kind::Constant:
      return "a constant";
    default:
      return absl::StrCat(buffer.kind == Kind::TaskScratch ? "the shared" : "the scratch", " array at byte ",
                          buffer.offset);
  }
}

}  // namespace

class BlockRunner::State {
 public:
  ~State() {
    entry_ = nullptr;
    for (Thread& thread : threads_) std::move(thread.fiber).resume();
  }

  absl::Status run(const Entry& entry, absl::Span<std::byte* const> arguments) {
    entry_ = &entry;
    fault_.clear();
    mapArrays(entry, arguments);
    while (entry.waits && std::ssize(threads_) < entry.threads) addFiber();
    for (block = 0; block < entry.blocks && fault_.empty(); ++block) {
      firstPhase_ = ++phase_;
      if (entry.waits) {
        runOnFibers(static_cast<int>(entry.threads));
      } else {
        for (thread = 0; thread < entry.threads; ++thread) entry.thread();
      }
    }
    return fault_.empty()
               ? absl::OkStatus()
               : absl::InternalError(absl::StrCat("the simulator stopped the launch '", entry.purpose, "' ", fault_));
  }

  // After a fault nothing waits any more, so that every thread reaches its end.
  std::uint32_t wait(Thread::Stop stop, int site, std::uint32_t value = 0, int laneMask = 0) {
    if (!fault_.empty()) return 0;
    Thread& self = threads_[thread];
    self.stop = stop;
    self.site = site;
    self.offered = value;
    self.laneMask = laneMask;
    self.fiber = std::move(self.fiber).resume();
    return self.received;
  }

  std::byte* access(int buffer, std::int64_t offset, int bytes, bool writes) {
    Array& array = arrays_[buffer];
    const bool inside = offset >= 0 && offset <= array.bytes - bytes;
    if (!inside || ((reinterpret_cast<std::uintptr_t>(array.start) + offset) & (bytes - 1)) != 0) [[unlikely]] {
      refuse(buffer, offset >> array.widthBits, writes,
             inside ? absl::StrCat("misaligned for ", bytes, " bytes")
                    : absl::StrCat("out of bounds for its ", array.bytes >> array.widthBits, " elements"));
      return spare_.data();
    }
    if (!array.touches.empty()) {
      for (std::int64_t i = offset >> array.widthBits; i < (offset + bytes) >> array.widthBits; ++i)
        touch(buffer, i, writes);
    }
    return array.start + offset;
  }

  int thread = 0, block = 0;

 private:
  void mapArrays(const Entry& entry, absl::Span<std::byte* const> arguments) {
    arrays_.assign(entry.buffers.size(), {});
    for (std::size_t slot = 0; slot < arrays_.size(); ++slot) {
      const ir::Buffer& buffer = entry.buffers[slot];
      Array& array = arrays_[slot];
      array.bytes = buffer.bytes();
      array.widthBits = std::countr_zero(static_cast<unsigned>(byteWidth(buffer.type)));
      if (buffer.kind != Kind::TaskScratch) continue;
      array.shared = simulatedMemory(array.bytes);
      array.touches.resize(buffer.elements);
      array.start = array.shared.data();
    }
    for (std::size_t i = 0; i < arguments.size(); ++i)
      arrays_[static_cast<std::size_t>(entry.arguments[i])].start = arguments[i];
  }

  void addFiber() {
    Thread& self = threads_.emplace_back();
    self.fiber = context::fiber(std::allocator_arg, context::protected_fixedsize_stack(kStackBytes),
                                [this, &self](context::fiber&& back) {
                                  self.fiber = std::move(back);
                                  while (entry_ != nullptr) {
                                    entry_->thread();
                                    self.stop = Thread::Stop::Ended;
                                    self.site = 0;
                                    self.fiber = std::move(self.fiber).resume();
                                  }
                                  return std::move(self.fiber);
                                });
  }

  void resume(int number) {
    thread = number;
    threads_[number].fiber = std::move(threads_[number].fiber).resume();
  }

  void runOnFibers(int count) {
    do {
      for (int first = 0; first < count && fault_.empty(); first += kWarp) runWarp(first);
      ++phase_;
    } while (fault_.empty() && standTogether(0, count) && threads_[0].stop == Thread::Stop::Barrier);
    for (int number = 0; number < count; ++number) {
      if (threads_[number].stop != Thread::Stop::Ended) resume(number);
    }
  }

  // Up to the next barrier, or the end.
  void runWarp(int first) {
    while (true) {
      for (int number = first; number < first + kWarp; ++number) resume(number);
      if (!fault_.empty() || !standTogether(first, first + kWarp) || threads_[first].stop != Thread::Stop::Shuffle)
        return;
      for (int lane = 0; lane < kWarp; ++lane) {
        Thread& receiver = threads_[first + lane];
        receiver.received = threads_[first + ((lane ^ receiver.laneMask) % kWarp)].offered;
      }
    }
  }

  bool standTogether(int first, int end) {
    for (int other = first + 1; other < end; ++other) {
      if (threads_[other].standsWith(threads_[first])) continue;
      fault_ = absl::StrCat("in block ", block, ": not all threads reach the same point: thread ", first, " ",
                            threads_[first].whereabouts(), ", but thread ", other, " ", threads_[other].whereabouts());
      return false;
    }
    return true;
  }

  void touch(int buffer, std::int64_t element, bool writes) {
    Touches& last = arrays_[buffer].touches[element];
    if (last.writtenIn == phase_ && last.writer != thread) [[unlikely]] {
      refuse(buffer, element, writes, absl::StrCat("written by thread ", last.writer, " with no barrier in between"));
    }
    if (writes) {
      if (last.readIn == phase_ && last.reader != thread) [[unlikely]] {
        refuse(buffer, element, writes, "read by another thread with no barrier in between");
      }
      last.writtenIn = phase_;
      last.writer = thread;
      return;
    }
    if (last.writtenIn < firstPhase_) [[unlikely]]
      refuse(buffer, element, writes, "not yet written");
    last.reader = last.readIn == phase_ && last.reader != thread ? kSeveralThreads : thread;
    last.readIn = phase_;
  }

  void refuse(int buffer, std::int64_t element, bool writes, const std::string& why) {
    if (!fault_.empty()) return;
    fault_ = absl::StrCat("in block ", block, ": thread ", thread, writes ? " writes" : " reads", " element ", element,
                          " of ", describe(entry_->buffers[buffer]), ", which is ", why);
  }

  const Entry* entry_ = nullptr;
  std::vector<Array> arrays_;  // By buffer.
  std::deque<Thread> threads_;
  std::int64_t phase_ = 0, firstPhase_ = 0;
  std::string fault_;
  alignas(16) std::array<std::byte, 16> spare_{};
};

BlockRunner::BlockRunner() : state_(std::make_unique<State>()) {}
BlockRunner::~BlockRunner() = default;

BlockRunner::State*& BlockRunner::running() {
  thread_local State* state = nullptr;
  return state;
}

absl::Status BlockRunner::run(const Entry& entry, absl::Span<std::byte* const> arguments) {
  running() = state_.get();
  return state_->run(entry, arguments);
}

std::int32_t BlockRunner::thread() { return running()->thread; }
std::int32_t BlockRunner::block() { return running()->block; }
void BlockRunner::barrier(std::int32_t site) { running()->wait(Thread::Stop::Barrier, site); }

std::uint32_t BlockRunner::shuffle(std::int32_t site, std::uint32_t value, std::int32_t laneMask) {
  return running()->wait(Thread::Stop::Shuffle, site, value, laneMask);
}

std::byte* BlockRunner::access(std::int32_t buffer, std::int64_t offset, std::int32_t bytes, std::int32_t writes) {
  return running()->access(buffer, offset, bytes, writes != 0);
}

}  // namespace fusescope
