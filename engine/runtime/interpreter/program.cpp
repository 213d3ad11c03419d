#include "engine/runtime/interpreter/program.h"

#include <algorithm>

#include "engine/hlo/verifier.h"
#include "engine/kernel/lapack_calls.h"
#include "engine/kernel/unmet_requests.h"

namespace fusescope::interpreter {
namespace {

bool onlyPassesValues(Opcode opcode) {
  return (hasTrait(opcode, kNoWork) && opcode != Opcode::Bitcast) || opcode == Opcode::Copy ||
         opcode == Opcode::CopyStart || opcode == Opcode::CopyDone;
}

bool runsComputation(Opcode opcode) { return hasTrait(opcode, kControlFlow) || opcode == Opcode::Fusion; }

Operation operationFor(const Module& module, const Instruction& instruction) {
  for (const auto family :
       {movementOperation, reductionOperation, algebraOperation, matrixOperation, randomOperation}) {
    if (const Operation operation = family(instruction.opcode)) return operation;
  }
  return elementOperation(module, instruction);
}

bool isStatic(const Shape& shape) {
  return shape.dynamicDims == 0 && shape.type != ElementType::Opaque && shape.type != ElementType::Buffer &&
         std::ranges::all_of(shape.elements, isStatic);
}

// As a Literal holds it, with a whole byte for a sub-byte element.
double literalBytes(const Shape& shape) {
  double bytes = shape.isArray() ? static_cast<double>(shape.elementCount()) * byteWidth(shape.type) : 0;
  for (const Shape& element : shape.elements) bytes += literalBytes(element);
  return bytes;
}

bool suitsBitGenerator(const Shape& shape) {
  if (!shape.isTuple()) return false;
  const Shape& state = shape.elements[0];
  const Shape& bits = shape.elements[1];
  return state.type == ElementType::U64 && state.elementCount() >= 2 && bits.isArray() &&
         (isInteger(bits.type) || isFloat(bits.type));
}

// Empty if the instruction can run.
std::string obstacle(const Module& module, const Step& step) {
  const Instruction& instruction = *step.instruction;
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::CustomCall && !lapackCallOf(module, instruction)) {
    return absl::StrCat("its target, \"", instruction.attributes.text(Attr::CustomCallTarget),
                        "\", is code outside the module");
  }
  if (hasTrait(opcode, kCollective)) return "it is a collective, which needs other devices";
  if (std::string request = unmetRequestOf(module, instruction); !request.empty()) return request;
  if (instruction.isElidedConstant()) {
    return "its values are missing, written as {...}; dump the module with --xla_dump_large_constants or as a proto";
  }
  if (!isStatic(instruction.shape)) {
    return absl::StrCat(
        "its shape, ", toString(instruction.shape),
        ", is not a plain array or tuple of fixed size; dynamic shapes, bounded or not, can be analysed but not run");
  }
  if (opcode == Opcode::RngBitGenerator && !suitsBitGenerator(instruction.shape)) {
    return "it must give a state of two or three u64 and an array of integers or floats";
  }
  if (opcode == Opcode::Bitcast) {
    const Shape& operand = module.operand(instruction, 0).shape;
    const bool isPacked = std::min(bitWidth(operand.type), bitWidth(instruction.shape.type)) < 8;
    if (isPacked && bitWidth(operand.type) != bitWidth(instruction.shape.type)) return "it repacks sub-byte elements";
    if (literalBytes(operand) != literalBytes(instruction.shape)) return "it changes the number of bytes";
  }
  if (step.operation == nullptr && !onlyPassesValues(opcode) && !runsComputation(opcode)) {
    return "no back end implements this opcode";
  }
  return "";
}

// A tuple that waits for a late get-tuple-element keeps all its arrays shared, so each update of one would copy it.
std::vector<InstrId> takingTuplesApartFirst(const Module& module, CompId computation) {
  const std::vector<InstrId>& instructions = module[computation].instructions;
  std::unordered_map<InstrId, std::vector<InstrId>> elements;
  for (const InstrId id : instructions) {
    if (module[id].opcode == Opcode::GetTupleElement) elements[module[id].operands[0]].push_back(id);
  }
  std::vector<InstrId> order;
  for (const InstrId id : instructions) {
    if (module[id].opcode == Opcode::GetTupleElement) continue;
    order.push_back(id);
    for (std::size_t next = order.size() - 1; next < order.size(); ++next) {
      if (const auto found = elements.find(order[next]); found != elements.end())
        order.insert(order.end(), found->second.begin(), found->second.end());
    }
  }
  return order;
}

}  // namespace

absl::StatusOr<Step> Programs::prepare(const Instruction& instruction) {
  Step step{&instruction, operationFor(module_, instruction)};
  if (const std::string reason = obstacle(module_, step); !reason.empty()) {
    return errorAt(instruction.position,
                   absl::StrCat(instruction.opcodeName(), " '", instruction.name, "' cannot run: ", reason));
  }
  RETURN_IF_ERROR(verifyStrictly(module_, instruction));
  for (const CompId callee : instruction.callees()) RETURN_IF_ERROR(prepare(callee));
  return step;
}

absl::Status Programs::prepare(CompId computation) {
  if (programs_.contains(computation)) return absl::OkStatus();
  if (computation == module_.entry) RETURN_IF_ERROR(checkComplete(module_));
  Program program;
  std::unordered_map<InstrId, std::size_t> numbers;
  std::vector<std::size_t> lastUses;
  for (const InstrId id : takingTuplesApartFirst(module_, computation)) {
    ASSIGN_OR_RETURN(Step step, prepare(module_[id]));
    const std::size_t number = numbers[id] = lastUses.size();
    lastUses.push_back(number);
    for (const InstrId operand : module_[id].operands) {
      step.operands.push_back(numbers.at(operand));
      lastUses[step.operands.back()] = number;
    }
    program.steps.push_back(std::move(step));
  }
  program.root = numbers.at(module_[computation].root);
  for (std::size_t value = 0; value < lastUses.size(); ++value) {
    if (value != program.root) program.steps[lastUses[value]].dying.push_back(value);
  }

  double live = 0;
  for (const Step& step : program.steps) {
    program.peakBytes = std::max(program.peakBytes, live + workingBytes(step));
    live += literalBytes(step.instruction->shape);
    for (const std::size_t value : step.dying) live -= literalBytes(program.steps[value].instruction->shape);
    program.peakBytes = std::max(program.peakBytes, live);
  }
  programs_.emplace(computation, std::move(program));
  return absl::OkStatus();
}

double Programs::workingBytes(const Step& step) const {
  const Instruction& instruction = *step.instruction;
  double bytes = 0;
  for (const CompId callee : instruction.callees()) bytes = std::max(bytes, (*this)[callee].peakBytes);
  if (step.operation == nullptr) return bytes;
  bytes += literalBytes(instruction.shape);
  if (instruction.opcode == Opcode::Bitcast) return 3 * bytes;
  const bool sorts = instruction.opcode == Opcode::Sort || instruction.opcode == Opcode::Topk;
  if (!sorts && algebraOperation(instruction.opcode) == nullptr && matrixOperation(instruction.opcode) == nullptr)
    return bytes;
  // These work on widened copies or on lists of positions, at up to 16 bytes an element.
  auto elements = static_cast<double>(instruction.shape.elementCount());
  for (const InstrId operand : instruction.operands)
    elements += static_cast<double>(module_[operand].shape.elementCount());
  return bytes + 16 * elements;
}

}  // namespace fusescope::interpreter
