#include "engine/codegen/ir/fused_graph.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "engine/codegen/ir/kernel_ir.h"

namespace fusescope::ir {
namespace {

constexpr std::size_t kMostNodes = 1'000'000;

bool hasGeneratedCode(ElementType type) {
  return type == ElementType::Pred || (isInteger(type) && bitWidth(type) >= 8) ||
         (isFloat(type) && bitWidth(type) >= 16);
}

}  // namespace

bool hasOwnLoops(Opcode opcode) {
  switch (opcode) {
    case Opcode::Reduce:
    case Opcode::ReduceWindow:
    case Opcode::Dot:
    case Opcode::Convolution:
    case Opcode::Scatter:
    case Opcode::SelectAndScatter:
    case Opcode::Sort:
    case Opcode::Topk:
      return true;
    default:
      return false;
  }
}

FusedGraph::FusedGraph(const Module& module, const Instruction& kernel) : module_(&module) {
  NodeIds operands;
  for (std::size_t slot = 0; slot < kernel.operands.size(); ++slot) {
    const Instruction& operand = module.operand(kernel, slot);
    // With its value in sight, a scalar costs no load and its index arithmetic folds.
    if (operand.opcode == Opcode::Constant && operand.literal != nullptr && operand.shape.isScalar()) {
      operands.push_back(add(operand, {}).front());
      continue;
    }
    int leaf = 0;
    for (const ShapeLeaf& part : leavesOf(operand.shape)) {
      operands.push_back(addGiven(*part.shape));
      inputs_.push_back({.node = operands.back(), .operand = static_cast<int>(slot), .leaf = leaf++});
    }
  }
  outputs_ = add(kernel, operands);
}

NodeId FusedGraph::push(Node node) {
  if (!hasGeneratedCode(node.shape->type)) {
    throw Refusal(absl::UnimplementedError(absl::StrCat("no code is generated for ", typeName(node.shape->type))));
  }
  if (nodes_.size() == kMostNodes) {
    throw Refusal(absl::ResourceExhaustedError(
        absl::StrCat("it holds over ", kMostNodes, " instructions once its calls are inlined")));
  }
  nodes_.push_back(std::move(node));
  return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId FusedGraph::addGiven(const Shape& shape) { return push({.shape = &shape}); }

NodeIds FusedGraph::inlineComputation(CompId computation, const NodeIds& arguments) {
  const Computation& body = (*module_)[computation];
  absl::flat_hash_map<InstrId, NodeIds> arrays;
  const auto* next = arguments.begin();
  for (const InstrId parameter : body.parameters) {
    const int count = leafCount((*module_)[parameter].shape);
    arrays[parameter] = NodeIds(next, next + count);
    next += count;
  }
  for (const InstrId id : body.instructions) {
    const Instruction& instruction = (*module_)[id];
    if (instruction.opcode == Opcode::Parameter) continue;
    NodeIds operands;
    if (instruction.opcode == Opcode::GetTupleElement) {
      const NodeIds& tuple = arrays[instruction.operands[0]];
      const auto* first = tuple.begin() + firstLeafOf(module_->operand(instruction, 0).shape,
                                                      {instruction.attributes.integer(Attr::Index)});
      operands.assign(first, first + leafCount(instruction.shape));
    } else {
      for (const InstrId operand : instruction.operands)
        operands.insert(operands.end(), arrays[operand].begin(), arrays[operand].end());
    }
    arrays[id] = add(instruction, operands);
  }
  return arrays[body.root];
}

NodeIds FusedGraph::add(const Instruction& instruction, const NodeIds& operands) {
  switch (instruction.opcode) {
    case Opcode::Fusion:
      return inlineComputation(instruction.attributes.computation(Attr::Calls), operands);
    case Opcode::Call:
      return inlineComputation(instruction.attributes.computation(Attr::ToApply), operands);
    case Opcode::Tuple:
    case Opcode::GetTupleElement:
    case Opcode::OptBarrier:
    case Opcode::Domain:
    case Opcode::Copy:
      return operands;
    default:
      break;
  }
  int height = 0;
  for (const NodeId operand : operands) height = std::max(height, (*this)[operand].height);
  if (hasOwnLoops(instruction.opcode)) ++height;
  const std::vector<ShapeLeaf> leaves = leavesOf(instruction.shape);
  NodeIds results;
  for (const ShapeLeaf& part : leaves) {
    results.push_back(push({.instruction = &instruction,
                            .shape = part.shape,
                            .operands = operands,
                            .leaf = static_cast<int>(results.size()),
                            .leaves = static_cast<int>(leaves.size()),
                            .height = height}));
  }
  return results;
}

}  // namespace fusescope::ir
