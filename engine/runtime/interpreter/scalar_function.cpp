#include "engine/runtime/interpreter/scalar_function.h"

#include <unordered_map>

namespace fusescope::interpreter {

ScalarFunction::ScalarFunction(const Module& module, CompId computation, const RunComputation& general)
    : module_(module),
      computation_(module[computation]),
      general_(general),
      registers_(computation_.parameters.size()),
      results_(leafCount(module.rootOf(computation).shape)),
      isCompiled_(compile()) {}

bool ScalarFunction::compile() {
  std::unordered_map<InstrId, std::size_t> registerOf;
  for (const InstrId id : computation_.instructions) {
    const Instruction& instruction = module_[id];
    if (id == computation_.root && instruction.opcode == Opcode::Tuple) {
      for (const InstrId operand : instruction.operands) resultRegisters_.push_back(registerOf.at(operand));
      return true;
    }
    if (!instruction.shape.isScalar()) return false;
    if (instruction.opcode == Opcode::Parameter) {
      registerOf[id] = instruction.parameterNumber;
    } else if (instruction.opcode == Opcode::Constant) {
      registerOf[id] = registers_.size();
      registers_.push_back(Reader(*instruction.literal)[0]);
    } else if (ScalarOp::covers(module_, instruction)) {
      Step step{ScalarOp(module_, instruction), {}, registers_.size()};
      step.operands.fill(registerOf.at(instruction.operands[0]));
      for (std::size_t i = 1; i < instruction.operands.size(); ++i) {
        step.operands[i] = registerOf.at(instruction.operands[i]);
      }
      registerOf[id] = step.result;
      registers_.emplace_back();
      steps_.push_back(step);
    } else {
      return false;
    }
  }
  resultRegisters_ = {registerOf.at(computation_.root)};
  return true;
}

void ScalarFunction::call() {
  if (!isCompiled_) {
    callInGeneral();
    return;
  }
  for (const Step& step : steps_) {
    const auto [a, b, c] = step.operands;
    registers_[step.result] = step.op(registers_[a], registers_[b], registers_[c]);
  }
  for (std::size_t i = 0; i < results_.size(); ++i) results_[i] = registers_[resultRegisters_[i]];
}

void ScalarFunction::callInGeneral() {
  std::vector<Literal> arguments;
  for (const InstrId parameter : computation_.parameters) {
    Literal& argument = arguments.emplace_back(module_[parameter].shape);
    Writer(argument).set(0, registers_[arguments.size() - 1]);
  }
  const Literal result = general_(computation_.id, arguments);
  std::size_t index = 0;
  for (const Literal* leaf : result.leaves()) results_[index++] = Reader(*leaf)[0];
}

Element ScalarFunction::operator()(Element a, Element b) {
  argument(0) = a;
  argument(1) = b;
  call();
  return result(0);
}

}  // namespace fusescope::interpreter
