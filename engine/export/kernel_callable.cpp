#include "engine/export/kernel_callable.h"

#include <nlohmann/json.hpp>

#include "engine/codegen/cpu/compiler.h"
#include "engine/codegen/cpu/kernel_builder.h"
#include "engine/hlo/editor.h"
#include "engine/hlo/graph.h"
#include "engine/kernel/kernel_list.h"
#include "engine/runtime/jit/cpu_compile.h"
#include "engine/runtime/planned_executable.h"
#include "engine/runtime/program/callable_program.h"

namespace fusescope {
namespace {

std::string headerLine(const nlohmann::json& header) {
  return header.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
}

absl::Status checkPassable(const Shape& shape) {
  if (shape.isArray() && shape.isRowMajor() && (shape.type == ElementType::Pred || bitWidth(shape.type) >= 8))
    return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("a ", toString(shape, Layouts::Print), " cannot be handed over"));
}

// Everything but the code.
absl::StatusOr<CallableProgram> housed(const Module& module, const BufferPlan& buffers) {
  CallableProgram program{.homes = std::vector<CallableProgram::Home>(buffers.allocations.size())};
  for (const InstrId parameter : module.entryComputation().parameters) {
    RETURN_IF_ERROR(checkPassable(module[parameter].shape));
    const int number = static_cast<int>(program.argumentBytes.size());
    program.argumentBytes.push_back(module[parameter].shape.byteSize());
    const int allocation = buffers.slice(parameter).allocation;
    if (allocation < 0) continue;
    (buffers.allocations[allocation].donated ? program.homes[allocation].donor : program.homes[allocation].array) =
        number;
  }
  const Instruction& root = module.rootOf(module.entry);
  for (const ShapeLeaf& leaf : leavesOf(root.shape)) {
    RETURN_IF_ERROR(checkPassable(*leaf.shape));
    const int array = static_cast<int>(program.argumentBytes.size() + program.results.size());
    BufferSlice slice = buffers.slice(root.id, static_cast<int>(program.results.size()));
    slice.size = leaf.shape->byteSize();
    program.results.push_back(slice);
    if (slice.allocation < 0 || program.homes[slice.allocation].array >= 0) continue;
    const Allocation& allocation = buffers.allocations[slice.allocation];
    if (allocation.kind != Allocation::Kind::Constant && allocation.size == slice.size)
      program.homes[slice.allocation].array = array;
  }
  for (std::size_t number = 0; number < buffers.allocations.size(); ++number) {
    const Allocation& allocation = buffers.allocations[number];
    if (allocation.kind == Allocation::Kind::Constant || program.homes[number].array >= 0) continue;
    program.homes[number].offset = program.temporaryBytes;
    program.temporaryBytes += paddedBytes(allocation.size);
  }
  return program;
}

absl::Status addPlannedConstants(const Module& module, const BufferPlan& buffers, CpuProgram& code) {
  for (int number = 0; number < std::ssize(buffers.allocations); ++number) {
    const Allocation& allocation = buffers.allocations[number];
    if (allocation.kind != Allocation::Kind::Constant) continue;
    const Instruction& constant = module[allocation.source];
    if (constant.isElidedConstant()) return badInput("the values of the constant ", constant.name, " are missing");
    const std::vector<std::byte> bytes = toLayout(*constant.literal->leaves()[allocation.sourceLeaf],
                                                  *leavesOf(constant.shape)[allocation.sourceLeaf].shape);
    code.constants.try_emplace(number, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return absl::OkStatus();
}

}  // namespace

Module withRowMajorResults(const Module& module) {
  Editor edit(module);
  const auto rowMajor = [&](InstrId id) {
    const Shape shape = edit[id].shape;
    if (!shape.isArray() || shape.isRowMajor()) return id;
    return edit.add(module.entry, makeInstruction(Opcode::Copy, Shape::array(shape.type, shape.dims), {id}), {id});
  };
  const Instruction& root = module.rootOf(module.entry);
  if (root.opcode != Opcode::Tuple) edit.setRoot(module.entry, rowMajor(root.id));
  for (std::size_t slot = 0; root.opcode == Opcode::Tuple && slot < root.operands.size(); ++slot) {
    const InstrId result = rowMajor(root.operands[slot]);
    if (result == root.operands[slot]) continue;
    edit.setOperand(root.id, slot, result);
    edit.update(root.id, [&](Instruction& tuple) { tuple.shape.elements[slot] = edit[result].shape; });
  }
  std::erase_if(edit.changeHeader().others,
                [](const RawAttribute& each) { return each.key == "entry_computation_layout"; });
  return std::move(edit).finish().module;
}

absl::StatusOr<std::string> compileCallable(const Step& planned, const Options& options) {
  const Module& module = planned.module;
  const BufferPlan& buffers = *planned.buffers;
  ASSIGN_OR_RETURN(CallableProgram program, housed(module, buffers));
  ASSIGN_OR_RETURN(CpuBuild build,
                   buildForCpu(module, buffers, planRun(module, buffers), {options.inForce().cpuCount}));
  for (const CpuProgram::Call& call : build.program.calls) {
    if (call.routine < 0) return absl::UnimplementedError(call.refusal);
  }
  RETURN_IF_ERROR(addObjects(build, {}));
  program.code = std::move(build.program);
  RETURN_IF_ERROR(addPlannedConstants(module, buffers, program.code));

  const std::string encoded = encodeProgram(program);
  try {
    LoadedProgram(encoded).rehearse();
  } catch (const std::runtime_error& error) {
    return absl::FailedPreconditionError(error.what());
  }
  std::vector<std::pair<int, std::int64_t>> aliases;
  for (const CallableProgram::Home& home : program.homes) {
    if (home.donor >= 0 && home.array >= 0)
      aliases.emplace_back(home.donor, home.array - std::ssize(program.argumentBytes));
  }
  return headerLine({{"kernels", listKernels(module).size()},
                     {"scratch_bytes", program.scratchBytes(0)},
                     {"thread_scratch_bytes", program.scratchBytes(1) - program.scratchBytes(0)},
                     {"aliases", aliases}}) +
         encoded;
}

absl::StatusOr<std::string> explainRefusal(const Module& module, const Options& options, const absl::Status& refusal) {
  ASSIGN_OR_RETURN(const cpu::Compiler compiler, cpu::Compiler::create());
  const cpu::BuildOptions build{compiler.unit(), options.inForce().cpuCount};
  std::map<CompId, std::string> firstReasons;
  const auto reasonFor = [&](const Instruction& instruction) -> std::string {
    if (isKernel(instruction)) return std::string(cpu::buildKernel(module, instruction, build).status().message());
    for (const CompId callee : instruction.callees()) {
      if (firstReasons.contains(callee)) return firstReasons[callee];
    }
    return "";
  };
  nlohmann::json refused = nlohmann::json::array();
  for (const CompId computation : sequentialComputations(module)) {
    for (const InstrId id : module[computation].instructions) {
      const std::string reason = reasonFor(module[id]);
      if (reason.empty()) continue;
      firstReasons.try_emplace(computation, reason);
      if (computation == module.entry && module[id].metadata != nullptr)
        refused.push_back({{"op_name", module[id].metadata->opName}, {"reason", reason}});
    }
  }
  return headerLine({{"refusal", std::string(refusal.message())}, {"refused", refused}});
}

}  // namespace fusescope
