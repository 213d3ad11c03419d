#include <absl/strings/ascii.h>

#include "engine/advice/findings/finders.h"
#include "engine/base/units.h"
#include "engine/explain/loop_state.h"
#include "engine/hlo/source_location.h"

namespace fusescope::advice {
namespace {

using Function = std::pair<std::string, std::string>;  // Its file and its name.

// Outermost first.
std::vector<Function> functionsAround(const Module& module, const Instruction& instruction) {
  std::vector<Function> functions;
  for (const SourceLocation& frame : sourceStack(module, instruction))
    functions.emplace(functions.begin(), frame.file, frame.function);
  return functions;
}

// Those that the whole forward pass is in. A checkpoint around one would compute everything again, all at once.
std::set<Function> enclosingFunctions(const Subject& subject) {
  std::optional<std::set<Function>> common;
  for (const InstrId outer : subject.module.entryComputation().instructions) {
    for (const InstrId id : subject.workOf(outer)) {
      if (subject.sites.roleOf(id) != Site::Role::Forward) continue;
      const std::vector<Function> around = functionsAround(subject.module, subject.module[id]);
      if (around.empty()) continue;
      if (!common) common.emplace(around.begin(), around.end());
      std::erase_if(*common, [&](const Function& each) { return std::ranges::count(around, each) == 0; });
    }
  }
  return common.value_or(std::set<Function>());
}

Change checkpointChange(const std::string& function) {
  const std::string name = function.substr(function.rfind('.') + 1);
  const char* effect = ": its inputs alone are then saved, and the rest is computed again in the backward pass.";
  if (name.empty() || !std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; })) {
    return {absl::StrCat("Make each layer or step a function, and checkpoint that", effect),
            "layer = jax.checkpoint(layer)"};
  }
  if (name == "__call__")
    return {absl::StrCat("Checkpoint ", function, effect), "Layer = flax.linen.remat(Layer)  # Or jax.checkpoint."};
  return {absl::StrCat("Checkpoint the function ", name, effect), absl::StrCat(name, " = jax.checkpoint(", name, ")")};
}

}  // namespace

std::vector<Finding> findSavedValues(const Subject& subject) {
  constexpr double kLeastOfPeak = 0.3;
  const Step& step = subject.trace.last();
  if (!step.memory || !step.buffers || subject.peakBytes() == 0) return {};
  std::vector<std::pair<const Instruction*, double>> saved;  // The largest first.
  double bytes = 0;
  const LoopStates loops(step);
  for (const int live : blocksLiveAt(*step.memory, step.memory->peak)) {
    const MemoryReport::Block& block = step.memory->blocks[live];
    // Too small to matter, and a large module has thousands.
    if (static_cast<double>(block.slice.size) < 1e-4 * subject.peakBytes()) break;
    if (const Instruction* value = loops.savedValue(block)) bytes += saved.emplace_back(value, block.slice.size).second;
  }
  // One of them must be there in any case, saved or computed again.
  const double spared = saved.empty() ? 0 : bytes - saved.front().second;
  if (spared < kLeastOfPeak * subject.peakBytes()) return {};

  const std::set<Function> enclosing = enclosingFunctions(subject);
  std::map<Function, double> inside;
  std::vector<InstrId> kernels;
  for (const auto& [value, size] : saved) {
    kernels.push_back(subject.kernelOf(value->id));
    const std::vector<Function> around = functionsAround(subject.module, *value);
    const auto own = std::ranges::find_if(around, [&](const Function& each) { return !enclosing.contains(each); });
    inside[own == around.end() ? Function() : *own] += size;
  }
  const Function best = std::ranges::max_element(inside, {}, [](const auto& each) { return each.second; })->first;
  Finding finding = subject.finding("checkpoint", subject.placeOf(saved.front().first->id), kernels, 0, spared);
  finding.text =
      absl::StrCat(formatCount(std::ssize(saved)), " values that the forward pass saves for the backward one fill ",
                   formatBytes(bytes), " of the peak of ", formatBytes(subject.peakBytes()), ".");
  finding.changes = {checkpointChange(best.second)};
  return {finding};
}

}  // namespace fusescope::advice
