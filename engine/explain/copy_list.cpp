#include "engine/explain/copy_list.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "engine/analysis/trip_count.h"
#include "engine/base/units.h"
#include "engine/explain/loop_state.h"
#include "engine/hlo/graph.h"
#include "engine/kernel/kernel_list.h"
#include "engine/trace/dump_step.h"
#include "engine/trace/lineage.h"

namespace fusescope {
namespace {

// The pass in which the instruction, or what it was made from, became a copy.
std::string passThatMadeCopy(const Lineage& lineage, InstrId copy) {
  const Trace& trace = lineage.trace();
  int step = trace.size() - 1;
  for (; step > 0; --step) {
    const Module& before = trace[step - 1].module;
    if (before.contains(copy)) continue;
    const InstrId source = lineage.madeFrom(copy);
    // A copy of a copy is a new one.
    if (!before.contains(source) || before[source].opcode != Opcode::Copy || trace[step].module.contains(source)) break;
    copy = source;
  }
  const DumpStep* dump = trace[step].dump.get();
  if (dump != nullptr && step > 0 && (dump->followsGap || dump->skipped > 0)) return "one of XLA's passes";
  // That pass dumps its own stages, as if it were a pipeline.
  return dump != nullptr && dump->pipeline == "copy-insertion" ? dump->pipeline : trace[step].pass;
}

CopyCause loggedCause(const Module& module, const CopyRecord& record) {
  using Conflict = CopyRecord::Conflict;
  CopyCause cause{.text = describeCause(module, record)};
  const std::initializer_list<std::pair<Conflict, CopyCause::Kind>> kinds = {
      {Conflict::Constant, CopyCause::Kind::Constant},     {Conflict::Parameter, CopyCause::Kind::Argument},
      {Conflict::StillLive, CopyCause::Kind::StillNeeded}, {Conflict::TwoPlaces, CopyCause::Kind::TwoPlaces},
      {Conflict::Swap, CopyCause::Kind::TwoPlaces},        {Conflict::Layout, CopyCause::Kind::Layout}};
  for (const auto& [conflict, kind] : kinds) {
    if (conflict == record.conflict) cause.kind = kind;
  }
  for (const InstrId id : {record.writer, record.owner, record.copy}) {
    if (cause.source.empty() && module.contains(id)) cause.source = lineOf(module, module[id]);
  }
  return cause;
}

// Whether a loop around it has an unknown number of trips.
bool isUncounted(const Module& module, absl::Span<const Repetition> repetitions, CompId computation) {
  const InstrId loop = repetitions[indexOf(computation)].loop;
  return loop != InstrId::None &&
         (!tripCount(module, module[loop]) || isUncounted(module, repetitions, module[loop].parent));
}

}  // namespace

std::vector<PlannedCopy> listCopies(const Trace& trace) {
  const Module& module = trace.last().module;
  std::vector<PlannedCopy> copies;
  for (const InstrId id : listKernels(module)) {
    for (const KernelCopy& place : copiesIn(module, module[id])) copies.push_back({place});
  }
  if (copies.empty()) return copies;

  absl::flat_hash_map<InstrId, std::pair<const Step*, const CopyRecord*>> logged;
  for (const auto& step : trace.steps) {
    if (!step->copies) continue;
    for (const CopyRecord& record : step->copies->copies) logged[record.copy] = {step.get(), &record};
  }
  const std::vector<Repetition> repetitions = findRepetitions(module);
  const absl::flat_hash_map<CompId, double> entries = entriesPerRun(module);
  const Lineage lineage(trace);
  std::optional<CopyReader> reader;
  for (PlannedCopy& copy : copies) {
    const Instruction& kernel = module[copy.place.kernel];
    copy.bytes = leavesOf(kernel.shape)[copy.place.leaf].shape->byteSize();
    copy.repetition = repetitions[indexOf(kernel.parent)];
    copy.totalBytes = {static_cast<double>(copy.bytes) * entries.at(kernel.parent), Figure::Unit::Bytes,
                       trace.last().dump ? Figure::Origin::Xla : Figure::Origin::Plan,
                       isUncounted(module, repetitions, kernel.parent)};
    if (const auto found = logged.find(kernel.id); found != logged.end()) {
      const auto [step, record] = found->second;
      copy.pass = step->pass;
      copy.cause = loggedCause(step->module, *record);
      copy.isLogged = true;
    } else {
      if (!reader) reader.emplace(module);
      copy.pass = passThatMadeCopy(lineage, copy.place.copy);
      copy.cause = reader->read(copy.place);
    }
  }
  std::ranges::stable_sort(copies, std::greater(), [](const PlannedCopy& copy) { return copy.totalBytes.value; });
  return copies;
}

std::string nameOfCopy(const Module& module, const PlannedCopy& copy) {
  const Instruction& kernel = module[copy.place.kernel];
  return kernel.opcode == Opcode::Fusion && kernel.shape.isTuple()
             ? absl::StrCat(kernel.name, "{", copy.place.leaf, "}")
             : kernel.name;
}

std::string describeAmount(const Module& module, const PlannedCopy& copy) {
  const Repetition& repetition = copy.repetition;
  const bool isInLoop = repetition.loop != InstrId::None;
  const std::string each = absl::StrCat("It copies ", formatBytes(static_cast<double>(copy.bytes)),
                                        isInLoop ? " on " : " ", describeFrequency(module, repetition));
  if (!isInLoop) return each + ".";
  if (copy.totalBytes.isLowerBound) return each + "; how many trips there are is not known.";
  return absl::StrCat(each, ", ", formatValue(copy.totalBytes), repetition.inBranch ? " if all do." : " in all.");
}

void addCopyCause(const Lineage& lineage, History& history) {
  const Trace& trace = lineage.trace();
  History::Event& birth = history.events.front();
  if (birth.ids.empty() || trace[birth.step].module[birth.ids.front()].opcode != Opcode::Copy) return;
  const Module& module = trace.last().module;
  std::vector<InstrId> last = lineage.track(birth.ids.front(), birth.step).back();
  std::erase_if(last, [&](InstrId id) { return module[id].opcode != Opcode::Copy; });
  if (last.empty()) return;
  for (const PlannedCopy& copy : listCopies(trace)) {
    if (std::ranges::count(last, copy.place.copy) == 0) continue;
    birth.cause = absl::StrCat(copy.cause.text, " ", describeAmount(module, copy));
    if (history.source.empty()) history.source = copy.cause.source;
    return;
  }
  if (trace.owners(trace.size() - 1).fusionOf(module[last.front()].parent) != InstrId::None)
    birth.cause = describeFusedCopy(module, module[last.front()]);
}

}  // namespace fusescope
