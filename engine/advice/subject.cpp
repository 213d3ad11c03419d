#include "engine/advice/subject.h"

#include "engine/advice/math_calls.h"
#include "engine/base/sort_unique.h"
#include "engine/kernel/kernel_list.h"
#include "engine/trace/lineage.h"
#include "engine/trace/memory_report.h"

namespace fusescope::advice {

Subject::Subject(const Trace& trace, const Program& program, const Device& device, const ProfileTimes* profile,
                 bool hasModel)
    : trace(trace),
      module(trace.last().module),
      program(program),
      sites(module),
      model(module, device),
      isMeasured(profile != nullptr),
      hasModel_(hasModel) {
  for (const KernelEstimate& estimate : estimateModule(module, device).kernels) {
    Kernel kernel{estimate.kernel, estimate.runs, 0, !isMeasured && !estimate.complete, estimate.bytesMoved};
    if (!isMeasured) {
      // Whatever a library does, it moves its bytes.
      const KernelWork moving{.bytesWritten = static_cast<double>(estimate.bytesMoved),
                              .emitter = GpuEmitter::Matrix,
                              .hero = estimate.kernel};
      kernel.seconds = estimate.runs * (estimate.hasTime ? estimate.time : model.time(moving)).total;
      kernel.isLowerBound |= secondsInMathCalls(module, bodyOf(module, kernel.id), device) > estimate.time.total;
    } else if (const ProfileTimes::Time* time = profile->find(estimate.kernel)) {
      kernel.seconds = profile->perRun(time->selfSeconds);
    }
    places_[kernel.id] = kernels_.size();
    kernels_.push_back(kernel);
    seconds_ += kernel.seconds;
  }
  if (isMeasured) seconds_ = profile->perRun(profile->seconds);
  const MemoryReport* memory = trace.last().memory.get();
  if (memory == nullptr || memory->liveBytes.empty()) return;
  peakBytes_ = static_cast<double>(memory->liveBytes[memory->peak]);
  for (const int live : blocksLiveAt(*memory, memory->peak)) {
    const MemoryReport::Block& block = memory->blocks[live];
    if (const auto writer = places_.find(block.instruction); writer != places_.end())
      kernels_[writer->second].bytesAtPeak += block.slice.size;
  }
}

const Subject::Kernel* Subject::find(InstrId kernel) const {
  const auto found = places_.find(kernel);
  return found == places_.end() ? nullptr : &kernels_[found->second];
}

double Subject::secondsOf(absl::Span<const InstrId> kernels) const {
  double sum = 0;
  for (const InstrId id : kernels) sum += find(id) != nullptr ? find(id)->seconds : 0;
  return sum;
}

double Subject::bytesAtPeak(absl::Span<const InstrId> kernels) const {
  double sum = 0;
  for (const InstrId id : kernels) sum += find(id) != nullptr ? static_cast<double>(find(id)->bytesAtPeak) : 0;
  return sum;
}

const std::vector<PlannedCopy>& Subject::copies() const {
  if (!copies_) copies_ = listCopies(trace);
  return *copies_;
}

std::vector<InstrId> Subject::workOf(InstrId kernel) const { return fusescope::workOf(module, kernel); }

InstrId Subject::kernelOf(InstrId id) const { return trace.owners(trace.size() - 1).outermost(module, id); }

const Instruction& Subject::producerOf(const Instruction& user, std::size_t slot) const {
  for (const Instruction* at = &module.operand(user, slot);;) {
    at = &module[computerOf(module, at->id)];
    const InstrId fusion = trace.owners(trace.size() - 1).fusionOf(at->parent);
    if (at->opcode == Opcode::Parameter && fusion != InstrId::None) {
      at = &module.operand(module[fusion], at->parameterNumber);
    } else if (at->opcode == Opcode::Bitcast ||
               (at->opcode == Opcode::GetTupleElement && isKernel(module.operand(*at, 0)))) {
      at = &module.operand(*at, 0);
    } else {
      return *at;
    }
  }
}

std::vector<InstrId> Subject::readersOf(InstrId kernel) const {
  std::vector<InstrId> readers;
  for (std::vector<InstrId> open = {kernel}; !open.empty();) {
    const InstrId value = open.back();
    open.pop_back();
    if (module[module[value].parent].root == value) readers.push_back(InstrId::None);
    for (const InstrId user : sites.users()[value]) {
      const Opcode opcode = module[user].opcode;
      if (opcode == Opcode::Bitcast || opcode == Opcode::GetTupleElement) {
        open.push_back(user);
      } else {
        readers.push_back(find(user) != nullptr ? user : InstrId::None);
      }
    }
  }
  sortUnique(readers);
  return readers;
}

Place Subject::placeOf(InstrId id) const {
  std::vector<InstrId> near = workOf(id);
  near.insert(near.begin(), id);
  std::ranges::copy(sites.users()[id], std::back_inserter(near));
  std::ranges::copy(module[id].operands, std::back_inserter(near));
  const auto located = std::ranges::find_if(near, [&](InstrId each) { return sites.placeOf(each) != nullptr; });
  return located == near.end() ? Place() : *sites.placeOf(*located);
}

Finding Subject::finding(std::string kind, const Place& place, std::vector<InstrId> kernels, double seconds,
                         double bytes) const {
  Finding made{.kind = std::move(kind), .source = lineOf(place)};
  sortUnique(kernels);
  std::ranges::stable_sort(kernels, std::greater(), [&](InstrId id) { return secondsOf({id}); });
  if (seconds > 0 && seconds_ > 0) {
    const auto isBound = [&](InstrId id) { return find(id) != nullptr && find(id)->isLowerBound; };
    if (isMeasured || hasModel_) {
      made.seconds = {seconds, Figure::Unit::Seconds, isMeasured ? Figure::Origin::Profile : Figure::Origin::Estimate,
                      std::ranges::any_of(kernels, isBound)};
    }
    made.share = seconds / seconds_;
  }
  if (bytes > 0) {
    made.bytes = {bytes, Figure::Unit::Bytes, trace.last().dump ? Figure::Origin::Xla : Figure::Origin::Plan};
    // Nobody minds less than this, however small the program.
    constexpr double kFewestBytes = 256 << 10;
    made.isShareOfMemory = bytes >= kFewestBytes && peakBytes_ > 0 && bytes / peakBytes_ > made.share;
    if (made.isShareOfMemory) made.share = bytes / peakBytes_;
  }
  made.share = std::min(made.share, 1.0);
  made.kernels = std::move(kernels);
  return made;
}

void Repeated::add(InstrId instruction, absl::Span<const InstrId> more) {
  if (count++ == 0) example = instruction;
  kernels.insert(kernels.end(), more.begin(), more.end());
  sortUnique(kernels);
}

std::string Repeated::remark() const { return count > 1 ? absl::StrCat(" This happens in ", count, " places.") : ""; }

}  // namespace fusescope::advice
