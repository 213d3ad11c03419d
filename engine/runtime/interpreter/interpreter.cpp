#include "engine/runtime/interpreter/interpreter.h"

#include <algorithm>

#include "engine/base/machine.h"
#include "engine/hlo/graph.h"
#include "engine/runtime/arguments.h"
#include "engine/runtime/interpreter/program.h"

namespace fusescope {
namespace interpreter {
namespace {

// An array or a tuple. Values share their arrays, so tuples, calls and loops copy no elements.
class Value {
 public:
  Value() = default;

  static Value tuple(std::vector<Value> elements) {
    Value value;
    value.elements_ = std::make_shared<const std::vector<Value>>(std::move(elements));
    return value;
  }

  static Value own(Literal literal) {
    if (literal.shape().isTuple()) {
      std::vector<Value> elements;
      for (Literal& element : literal.elements()) elements.push_back(own(std::move(element)));
      return tuple(std::move(elements));
    }
    Value value;
    value.owned_ = std::make_shared<Literal>(std::move(literal));
    value.array_ = value.owned_.get();
    return value;
  }

  // The literal must outlive the value.
  static Value borrow(const Literal& literal) {
    if (literal.shape().isTuple()) {
      std::vector<Value> elements;
      for (const Literal& element : literal.elements()) elements.push_back(borrow(element));
      return tuple(std::move(elements));
    }
    Value value;
    value.array_ = &literal;
    return value;
  }

  const Literal& array() const { return *array_; }
  const Value& element(std::size_t index) const { return (*elements_)[index]; }

  // The array itself if nothing else refers to it, or else a copy.
  Literal takeArray() { return owned_.use_count() == 1 ? std::move(*owned_) : Literal(*array_); }

  Literal toLiteral(const Shape& shape) const {
    if (!shape.isTuple()) return shape.isArray() ? array_->reshaped(shape) : Literal(shape);
    std::vector<Literal> elements;
    elements.reserve(shape.elements.size());
    for (std::size_t i = 0; i < shape.elements.size(); ++i) elements.push_back(element(i).toLiteral(shape.elements[i]));
    return Literal::tuple(std::move(elements));
  }

 private:
  const Literal* array_ = nullptr;
  std::shared_ptr<Literal> owned_;
  std::shared_ptr<const std::vector<Value>> elements_;
};

std::vector<Value> only(Value value) {
  std::vector<Value> values;
  values.push_back(std::move(value));
  return values;
}

// Runs prepared programs. Once one has been stopped, what it gives means nothing.
class Machine {
 public:
  Machine(const Module& module, const Programs& programs, std::stop_token stop)
      : module_(module), programs_(programs), stop_(std::move(stop)) {}

  Literal runOnLiterals(CompId computation, absl::Span<const Literal> arguments) {
    std::vector<Value> values;
    for (const Literal& argument : arguments) values.push_back(Value::borrow(argument));
    const absl::StatusOr<Value> result = run(computation, std::move(values));
    const Shape& shape = module_.rootOf(computation).shape;
    return result.ok() ? result->toLiteral(shape) : Literal(shape);
  }

  // The operands are the step's to keep, so that an array's last user can update it in place.
  absl::StatusOr<Value> run(const Step& step, std::vector<Value> operands) {
    const Instruction& instruction = *step.instruction;
    if (step.operation != nullptr) return Value::own(compute(step, operands));
    switch (instruction.opcode) {
      case Opcode::Constant:
        return Value::borrow(*instruction.literal);
      case Opcode::AfterAll:
        return Value::own(Literal(Shape::token()));
      case Opcode::Tuple:
        return Value::tuple(std::move(operands));
      case Opcode::GetTupleElement:
        return operands[0].element(instruction.attributes.integer(Attr::Index));
      case Opcode::CopyStart:
        return Value::tuple({operands[0], operands[0], Value::own(Literal(instruction.shape.elements[2]))});
      case Opcode::CopyDone:
        return operands[0].element(0);
      case Opcode::Call:
        return run(instruction.attributes.computation(Attr::ToApply), std::move(operands));
      case Opcode::Fusion:
        return run(instruction.attributes.computation(Attr::Calls), std::move(operands));
      case Opcode::While:
        return loop(instruction, std::move(operands[0]));
      case Opcode::Conditional:
        return branch(instruction, std::move(operands));
      default:
        return std::move(operands[0]);
    }
  }

 private:
  absl::StatusOr<Value> run(CompId computation, std::vector<Value> arguments) {
    const Program& program = programs_[computation];
    std::vector<Value> values(program.steps.size());
    for (std::size_t number = 0; number < program.steps.size(); ++number) {
      if (stop_.stop_requested()) return absl::CancelledError("cancelled");
      const Step& step = program.steps[number];
      std::vector<Value> operands;
      operands.reserve(step.operands.size());
      for (const std::size_t value : step.operands) operands.push_back(values[value]);
      for (const std::size_t value : step.dying) values[value] = {};
      if (step.instruction->opcode == Opcode::Parameter) {
        values[number] = std::move(arguments[step.instruction->parameterNumber]);
      } else {
        ASSIGN_OR_RETURN(values[number], run(step, std::move(operands)));
      }
      if (!step.dying.empty() && step.dying.back() == number) values[number] = {};
    }
    return std::move(values[program.root]);
  }

  absl::StatusOr<Value> loop(const Instruction& instruction, Value state) {
    while (true) {
      ASSIGN_OR_RETURN(const Value more, run(instruction.attributes.computation(Attr::Condition), only(state)));
      if (more.array().bits(0) == 0) return state;
      ASSIGN_OR_RETURN(state, run(instruction.attributes.computation(Attr::Body), only(std::exchange(state, {}))));
    }
  }

  // A number out of range picks the last branch.
  absl::StatusOr<Value> branch(const Instruction& instruction, std::vector<Value> operands) {
    const absl::Span<const CompId> branches = instruction.attributes.computations(Attr::BranchComputations);
    const Literal& selector = operands[0].array();
    const std::uint64_t asked = selector.type() == ElementType::Pred ? selector.bits(0) ^ 1U : selector.bits(0);
    const std::size_t chosen = std::min(asked, branches.size() - 1);
    return run(branches[chosen], only(std::move(operands[chosen + 1])));
  }

  static Literal startingResult(const Instruction& instruction, std::vector<Value>& operands) {
    if (instruction.opcode != Opcode::DynamicUpdateSlice && instruction.opcode != Opcode::Scatter) {
      return Literal(instruction.shape);
    }
    if (instruction.shape.isArray()) return operands[0].takeArray();
    std::vector<Literal> arrays;
    arrays.reserve(instruction.shape.elements.size());
    for (std::size_t i = 0; i < instruction.shape.elements.size(); ++i) arrays.push_back(operands[i].takeArray());
    return Literal::tuple(std::move(arrays));
  }

  Literal compute(const Step& step, std::vector<Value>& operands) {
    Literal result = startingResult(*step.instruction, operands);
    absl::InlinedVector<const Literal*, 4> arrays;
    for (const Value& operand : operands) arrays.push_back(&operand.array());
    if (result.size() > 0) step.operation({module_, *step.instruction, arrays, runComputation_}, result);
    return result;
  }

  const Module& module_;
  const Programs& programs_;
  std::stop_token stop_;
  RunComputation runComputation_ = std::bind_front(&Machine::runOnLiterals, this);
};

absl::Status prepareEntry(const Module& module, Programs& programs) {
  RETURN_IF_ERROR(programs.prepare(module.entry));
  // The caller keeps the arguments throughout, and gets a copy of the result.
  double bytes = programs[module.entry].peakBytes + static_cast<double>(module.rootOf(module.entry).shape.byteSize());
  for (const InstrId id : module.entryComputation().parameters)
    bytes += static_cast<double>(module[id].shape.byteSize());
  return checkFitsInMemory(bytes, "interpreting this module");
}

absl::StatusOr<Literal> runEntry(const Module& module, const Programs& programs, absl::Span<const Literal> arguments,
                                 const std::stop_token& stop) {
  RETURN_IF_ERROR(checkArguments(module, arguments));
  reseedRandomNumbers();
  Literal result = Machine(module, programs, stop).runOnLiterals(module.entry, arguments);
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  return result;
}

class InterpretedModule : public Executable {
 public:
  explicit InterpretedModule(Module module) : module_(std::move(module)), programs_(module_) {}

  absl::Status prepare() { return prepareEntry(module_, programs_); }

  absl::Status setArguments(absl::Span<const Literal> arguments) override {
    RETURN_IF_ERROR(checkArguments(module_, arguments));
    arguments_.assign(arguments.begin(), arguments.end());
    return absl::OkStatus();
  }

  absl::Status run() override {
    result_ = {};
    ASSIGN_OR_RETURN(result_, runEntry(module_, programs_, arguments_, {}));
    return absl::OkStatus();
  }

  Literal result() const override { return result_; }

  std::int64_t interpretedOps() const override {
    std::int64_t count = 0;
    for (const CompId computation : sequentialComputations(module_)) {
      count += std::ranges::count_if(module_[computation].instructions, [this](InstrId id) {
        return !hasTrait(module_[id].opcode, kNoWork) && !hasTrait(module_[id].opcode, kControlFlow);
      });
    }
    return count;
  }

 private:
  Module module_;
  Programs programs_;
  std::vector<Literal> arguments_;
  Literal result_;
};

}  // namespace
}  // namespace interpreter

absl::StatusOr<Literal> interpret(const Module& module, absl::Span<const Literal> arguments,
                                  const std::stop_token& stop) {
  interpreter::Programs programs(module);
  RETURN_IF_ERROR(interpreter::prepareEntry(module, programs));
  return interpreter::runEntry(module, programs, arguments, stop);
}

absl::StatusOr<Literal> evaluate(const Module& module, const Instruction& instruction,
                                 absl::Span<const Literal* const> operands) {
  FUSESCOPE_CHECK(operands.size() == instruction.operands.size() && instruction.opcode != Opcode::Parameter);
  interpreter::Programs programs(module);
  ASSIGN_OR_RETURN(const interpreter::Step step, programs.prepare(instruction));
  RETURN_IF_ERROR(checkFitsInMemory(programs.workingBytes(step), instruction.name));
  std::vector<interpreter::Value> values;
  for (const Literal* operand : operands) values.push_back(interpreter::Value::borrow(*operand));
  ASSIGN_OR_RETURN(const interpreter::Value result,
                   interpreter::Machine(module, programs, {}).run(step, std::move(values)));
  return result.toLiteral(instruction.shape);
}

absl::Status checkRunnable(const Module& module) { return interpreter::Programs(module).prepare(module.entry); }

absl::StatusOr<std::unique_ptr<Executable>> makeInterpreter(const Module& module) {
  auto executable = std::make_unique<interpreter::InterpretedModule>(module);
  RETURN_IF_ERROR(executable->prepare());
  return executable;
}

}  // namespace fusescope
