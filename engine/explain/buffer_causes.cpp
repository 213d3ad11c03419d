#include "engine/explain/buffer_causes.h"

#include <algorithm>

#include "engine/explain/loop_state.h"
#include "engine/kernel/kernel_list.h"
#include "engine/trace/source_finder.h"

namespace fusescope {
namespace {

// With the name that the user's function gave it, such as params['w'].
BufferCause explainArgument(const Instruction& parameter, bool isDonated) {
  const std::string given = parameter.metadata ? parameter.metadata->opName : "";
  const std::string text = absl::StrCat("It is argument ", parameter.parameterNumber, given.empty() ? "" : ", ", given);
  if (isDonated) return {"donated argument", text + ". It is donated, so the run may reuse its storage."};
  return {"argument", text + ". It is not donated, so it stays to the end."};
}

// Why the kernel that reads it last is another than the one that writes it.
BufferCause explainHandOver(const Trace& trace, const Explainer& explainer, const MemoryReport::Block& block) {
  const int step = bufferStep(trace);
  const Module& module = trace[step].module;
  const Instruction& writer = module[block.instruction];
  if (writer.opcode == Opcode::Parameter)
    return {"passed on", absl::StrCat("It is what ", module[writer.parent].name, " is given by its caller.")};
  if (!isKernel(writer)) return {"passed on", absl::StrCat(writer.name, " passes it on.")};
  if (block.lastUser == InstrId::None && writer.opcode == Opcode::CustomCall && block.leaf > 0)
    return {"workspace", "No kernel reads it, so it is probably scratch memory that the library asks for."};
  if (block.lastUser == InstrId::None) return {"unread", "Its kernel writes it, and no reader is known."};
  const Instruction& reader = module[block.lastUser];
  if (!isKernel(reader) || reader.parent != writer.parent || reader.id == writer.id) {
    return {"crosses control flow", "It enters or leaves a loop, a branch or a call, which no kernel spans."};
  }
  const Explanation explanation = explainer.why(valueOf(module, block).id, reader.id, step);
  if (explanation.fused) return {"stored and recomputed", explanation.text, reader.id};
  return {absl::StrCat("not fused: ", reasonInfo(explanation.finding.verdict.reason).title), explanation.text,
          reader.id};
}

BufferCause explainStorage(const Trace& trace, const Explainer& explainer, const PlannedCopy* copy,
                           const MemoryReport::Block& block) {
  const Step& step = trace[bufferStep(trace)];
  const Module& module = step.module;
  const Instruction& writer = module[block.instruction];
  if (writer.opcode == Opcode::Constant) return {"constant", "It is a constant."};
  if (writer.opcode == Opcode::Parameter && writer.parent == module.entry)
    return explainArgument(writer, step.buffers->allocations[block.slice.allocation].donated);
  const LoopStates loops(step);
  std::optional<BufferCause> cause = loops.explain(block);
  if (block.liveOut && cause)
    cause = {"result", "It is a result of the module. " + cause->text, InstrId::None, cause->source};
  if (block.liveOut && !cause) cause = {"result", "It is a result of the module."};
  if (copy != nullptr) {
    if (!cause) cause = {"copy"};
    absl::StrAppend(&cause->text, cause->text.empty() ? "It is" : " It starts as", " a copy (", copy->pass, "). ",
                    copy->cause.text);
  }
  if (cause) return *cause;
  BufferCause handOver = explainHandOver(trace, explainer, block);
  if (loops.savedValue(block) == nullptr) return handOver;
  return {kSavedForBackward,
          absl::StrCat("The forward pass makes it, and it is kept until ", nameAndLine(module, module[block.lastUser]),
                       " of the backward pass has read it. ", handOver.text),
          handOver.reader};
}

}  // namespace

int bufferStep(const Trace& trace) {
  int step = trace.size() - 1;
  while (step >= 0 && !(trace[step].buffers && trace[step].memory)) --step;
  return step;
}

const Instruction& valueOf(const Module& module, const MemoryReport::Block& block) {
  const Instruction* value = &module[block.instruction];
  if (value->opcode != Opcode::Fusion) return *value;
  const ShapeIndex index = leavesOf(value->shape)[block.leaf].index;
  value = &module.rootOf(value->attributes.computation(Attr::Calls));
  for (const std::int64_t element : index) {
    if (value->opcode == Opcode::Tuple) value = &module.operand(*value, element);
  }
  return *value;
}

BufferCause explainBuffer(const Trace& trace, const Explainer& explainer, absl::Span<const PlannedCopy> copies,
                          const MemoryReport::Block& block) {
  const Module& module = trace[bufferStep(trace)].module;
  const Instruction& writer = module[block.instruction];
  const PlannedCopy* copy = std::ranges::find_if(copies, [&](const PlannedCopy& each) {
    return each.place.kernel == block.instruction && each.place.leaf == block.leaf;
  });
  if (copy == copies.end()) copy = nullptr;
  BufferCause cause = explainStorage(trace, explainer, copy, block);
  if (cause.source.empty() && copy != nullptr) cause.source = copy->cause.source;
  if (cause.source.empty() && (writer.opcode != Opcode::Parameter || writer.parent != module.entry))
    cause.source = explainer.source(valueOf(module, block).id, bufferStep(trace)).label();
  return cause;
}

}  // namespace fusescope
