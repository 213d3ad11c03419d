#include "engine/explain/loop_state.h"

#include <ranges>

#include <absl/strings/match.h>

#include "engine/hlo/graph.h"
#include "engine/hlo/source_location.h"
#include "engine/kernel/kernel_list.h"
#include "engine/trace/lineage.h"

namespace fusescope {
namespace {

struct StateElement {
  const Instruction* loop = nullptr;
  std::int64_t index = 0;
};

using Loops = absl::Span<const Instruction* const>;

bool onlyReshapes(const Instruction& instruction) {
  return instruction.opcode == Opcode::Bitcast || instruction.opcode == Opcode::Reshape;
}

// What gives an element of a tuple, past any views. Null if the tuple is not put together there.
const Instruction* elementOf(const Module& module, const Instruction& tuple, std::int64_t index) {
  if (tuple.opcode != Opcode::Tuple) return tuple.shape.isTuple() ? nullptr : &tuple;
  const Instruction* element = &module.operand(tuple, index);
  while (onlyReshapes(*element)) element = &module.operand(*element, 0);
  return element;
}

const Instruction* initialValue(const Module& module, StateElement state) {
  return elementOf(module, module.operand(*state.loop, 0), state.index);
}

const Instruction* nextValue(const Module& module, StateElement state) {
  return elementOf(module, module.rootOf(state.loop->attributes.computation(Attr::Body)), state.index);
}

// The loop whose result the element starts as, if there is one.
StateElement earlierState(const Module& module, StateElement state) {
  const Instruction* initial = initialValue(module, state);
  if (initial == nullptr || initial->opcode != Opcode::GetTupleElement) return {};
  const Instruction& loop = module.operand(*initial, 0);
  return loop.opcode == Opcode::While ? StateElement{&loop, initial->attributes.integer(Attr::Index)} : StateElement();
}

// A slice serves other values before and after the loop, so sharing it does not suffice.
StateElement stateHolding(const Step& step, Loops loops, const MemoryReport::Block& block) {
  const Module& module = step.module;
  const Instruction& writer = module[block.instruction];
  for (const Instruction* loop : loops) {
    const std::vector<BufferSlice>& slices = step.buffers->slices[indexOf(loop->id)];
    const auto slice = std::ranges::find(slices, block.slice);
    if (slice == slices.end()) continue;
    const ShapeIndex index = leavesOf(loop->shape)[slice - slices.begin()].index;
    const StateElement state{loop, index.empty() ? 0 : index.front()};
    if (loop == &writer ||
        (writer.opcode == Opcode::Parameter && std::ranges::count(loop->callees(), writer.parent) > 0))
      return state;
    for (const Instruction* value : {initialValue(module, state), nextValue(module, state)}) {
      if (value != nullptr && value->opcode == Opcode::GetTupleElement) value = &module.operand(*value, 0);
      if (value == &writer) return state;
    }
  }
  return {};
}

// The value of which each trip stores one row in the element. Null if it is no such stack.
const Instruction* stackedValue(const Module& module, StateElement state) {
  const Instruction* next = nextValue(module, state);
  if (next == nullptr) return nullptr;
  const Instruction& update = module[computerOf(module, next->id)];
  if (update.opcode != Opcode::DynamicUpdateSlice || update.shape.rank() == 0) return nullptr;
  const Instruction* value = &module.operand(update, 1);
  if (value->shape.dims[0] != 1 || value->shape.elementCount() * update.shape.dims[0] != update.shape.elementCount())
    return nullptr;
  const Instruction& kernel = next->opcode == Opcode::GetTupleElement ? module.operand(*next, 0) : *next;
  while (true) {
    if (onlyReshapes(*value) || value->opcode == Opcode::Broadcast || value->opcode == Opcode::Copy) {
      value = &module.operand(*value, 0);
    } else if (value->opcode == Opcode::Parameter && value->parent == update.parent &&
               kernel.opcode == Opcode::Fusion) {
      value = &module.operand(kernel, value->parameterNumber);
    } else {
      return sourceLine(module, *value).empty() ? &update : value;
    }
  }
}

const Instruction* backwardReader(const Module& module, Loops loops, StateElement stack) {
  for (const Instruction* loop : loops) {
    if (passOf(module, *loop) != GradientPass::Backward) continue;
    for (std::int64_t index = 0; index < std::ssize(loop->shape.elements); ++index) {
      const StateElement source = earlierState(module, {loop, index});
      if (source.loop == stack.loop && source.index == stack.index) return loop;
    }
  }
  return nullptr;
}

}  // namespace

std::string lineOf(const Module& module, const Instruction& instruction) {
  std::string line = sourceLine(module, instruction);
  if (instruction.opcode != Opcode::Fusion) return line;
  for (const InstrId id : std::views::reverse(module[instruction.attributes.computation(Attr::Calls)].instructions)) {
    if (line.empty()) line = sourceLine(module, module[id]);
  }
  return line;
}

GradientPass passOf(const Module& module, const Instruction& instruction) {
  const absl::string_view scope = instruction.metadata ? absl::string_view(instruction.metadata->opName) : "";
  if (absl::StrContains(scope, "transpose(jvp(")) return GradientPass::Backward;
  GradientPass pass = absl::StrContains(scope, "jvp(") ? GradientPass::Forward : GradientPass::Neither;
  if (instruction.opcode != Opcode::Fusion) return pass;
  // Equal constants and their broadcasts are merged, whichever pass made them.
  for (const InstrId id : module[instruction.attributes.computation(Attr::Calls)].instructions) {
    if (isKernel(module[id]) && module[id].opcode != Opcode::Broadcast)
      pass = std::max(pass, passOf(module, module[id]));
  }
  return pass;
}

std::string nameAndLine(const Module& module, const Instruction& instruction) {
  const std::string line = lineOf(module, instruction);
  return line.empty() ? instruction.name : absl::StrCat(instruction.name, " (", line.substr(line.rfind('/') + 1), ")");
}

LoopStates::LoopStates(const Step& step) : step_(step) {
  for (const CompId computation : sequentialComputations(step.module)) {
    for (const InstrId id : step.module[computation].instructions) {
      if (step.module[id].opcode == Opcode::While) loops_.push_back(&step.module[id]);
    }
  }
}

const Instruction* LoopStates::savedValue(const MemoryReport::Block& block) const {
  const Module& module = step_.module;
  const StateElement state = stateHolding(step_, loops_, block);
  if (state.loop == nullptr) {
    const bool isSaved = block.lastUser != InstrId::None &&
                         passOf(module, module[block.instruction]) == GradientPass::Forward &&
                         passOf(module, module[block.lastUser]) == GradientPass::Backward;
    return isSaved ? &valueOf(module, block) : nullptr;
  }
  for (const StateElement stack : {state, earlierState(module, state)}) {
    if (stack.loop == nullptr || backwardReader(module, loops_, stack) == nullptr) continue;
    if (const Instruction* value = stackedValue(module, stack)) return value;
  }
  return nullptr;
}

std::optional<BufferCause> LoopStates::explain(const MemoryReport::Block& block) const {
  const Module& module = step_.module;
  const StateElement state = stateHolding(step_, loops_, block);
  if (state.loop == nullptr) return std::nullopt;
  for (const StateElement stack : {state, earlierState(module, state)}) {
    const Instruction* value = stack.loop == nullptr ? nullptr : stackedValue(module, stack);
    if (value == nullptr) continue;
    const std::string stacking = absl::StrCat(nameAndLine(module, *stack.loop), " stacks ", nameAndLine(module, *value),
                                              " here, a row for each trip");
    const Instruction* backward = backwardReader(module, loops_, stack);
    if (backward == nullptr)
      return BufferCause{"stacked by a loop", absl::StrCat("The loop ", stacking, "."), InstrId::None,
                         lineOf(module, *value)};
    return BufferCause{
        kSavedForBackward,
        absl::StrCat(
            "The forward scan ", stacking, ", and saves them for the backward scan ", backward->name,
            ". With jax.checkpoint on the scan's step, only its carry is saved and the rest is computed again."),
        InstrId::None, lineOf(module, *value)};
  }
  const Instruction* next = nextValue(module, state);
  const bool isWritten = next != nullptr && !lineOf(module, *next).empty() && next->opcode != Opcode::GetTupleElement;
  return BufferCause{
      "loop state",
      absl::StrCat("The loop ", nameAndLine(module, *state.loop), " carries it from trip to trip as element ",
                   state.index, isWritten ? ", and " + nameAndLine(module, *next) + " writes it." : "."),
      InstrId::None, lineOf(module, isWritten ? *next : *state.loop)};
}

}  // namespace fusescope
