#include "engine/runtime/run_plan.h"

#include "engine/kernel/kernel_list.h"

namespace fusescope {
namespace {

class RunPlanner {
 public:
  RunPlanner(const Module& module, const BufferPlan& buffers) : module_(module), buffers_(buffers) {}

  RunPlan plan() && {
    plan_.thunks = sequence(module_.entry);
    return std::move(plan_);
  }

 private:
  std::vector<Thunk> sequence(CompId computation) {
    std::vector<Thunk> thunks;
    for (const InstrId id : module_[computation].instructions) add(module_[id], thunks);
    return thunks;
  }

  void add(const Instruction& instruction, std::vector<Thunk>& thunks) {
    const Attributes& attributes = instruction.attributes;
    if (instruction.opcode == Opcode::Call) {
      std::ranges::move(sequence(attributes.computation(Attr::ToApply)), std::back_inserter(thunks));
    } else if (instruction.opcode == Opcode::While) {
      const CompId condition = attributes.computation(Attr::Condition);
      Thunk loop{.kind = Thunk::Kind::While, .selector = buffers_.slice(module_[condition].root)};
      loop.bodies.push_back(sequence(condition));
      loop.bodies.push_back(sequence(attributes.computation(Attr::Body)));
      thunks.push_back(std::move(loop));
    } else if (instruction.opcode == Opcode::Conditional) {
      Thunk choice{.kind = Thunk::Kind::Conditional, .selector = buffers_.slice(instruction.operands[0])};
      for (const CompId branch : attributes.computations(Attr::BranchComputations))
        choice.bodies.push_back(sequence(branch));
      thunks.push_back(std::move(choice));
    } else if (isKernel(instruction)) {
      thunks.push_back({.call = static_cast<int>(plan_.calls.size())});
      KernelCall& call = plan_.calls.emplace_back();
      call.kernel = instruction.id;
      for (const InstrId operand : instruction.operands) call.operands.push_back(buffers_.slices[indexOf(operand)]);
      call.results = buffers_.slices[indexOf(instruction.id)];
    }
  }

  const Module& module_;
  const BufferPlan& buffers_;
  RunPlan plan_;
};

}  // namespace

RunPlan planRun(const Module& module, const BufferPlan& buffers) { return RunPlanner(module, buffers).plan(); }

}  // namespace fusescope
