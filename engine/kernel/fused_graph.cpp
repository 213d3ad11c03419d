#include "engine/kernel/fused_graph.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "engine/kernel/fourier_lengths.h"

namespace fusescope::ir {
namespace {

constexpr std::size_t kMostNodes = 1'000'000;

bool hasGeneratedCode(const Shape& shape) {
  const ElementType type = shape.type;
  if (!shape.isArray() || (bitWidth(type) < 8 && shape.byteSize() != shape.elementCount())) return false;
  return !isComplex(type) && bitWidth(type) > 1 && type != ElementType::F8E8M0FNU;
}

[[noreturn]] void refuseType(ElementType type) {
  throw Refusal(absl::UnimplementedError(absl::StrCat("no code is generated for ", typeName(type))));
}

bool isShortTransform(const Instruction& fft) {
  const DimSpan lengths = fft.attributes.ints(Attr::FftLength);
  const absl::string_view type = fft.attributes.text(Attr::FftType);
  return (type == "FFT" || type == "IFFT") && lengths.size() == 1 && lengths[0] <= kLongestTransform &&
         !radicesOf(lengths[0]).empty();
}

}  // namespace

Shape asPairsOfReals(Shape complex) {
  complex.type = componentType(complex.type);
  complex.minorToMajor.insert(complex.minorToMajor.begin(), complex.rank());
  complex.dims.push_back(2);
  return complex;
}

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
    case Opcode::Fft:
      return true;
    default:
      return false;
  }
}

NodeIds FusedGraph::addOperand(const Instruction& operand, int slot) {
  // With its value in sight, a scalar costs no load and its index arithmetic folds.
  if (operand.opcode == Opcode::Constant && operand.literal != nullptr && operand.shape.isScalar()) {
    return add(operand, {});
  }
  NodeIds arrays;
  for (const ShapeLeaf& part : leavesOf(operand.shape)) {
    inputs_.push_back({.node = addGiven(*part.shape), .operand = slot, .leaf = static_cast<int>(arrays.size())});
    arrays.push_back(inputs_.back().node);
  }
  return arrays;
}

FusedGraph::FusedGraph(const Module& module, const Instruction& kernel) : module_(&module) {
  // Such copies are made after the passes that split complex numbers.
  if (kernel.opcode == Opcode::Copy && isComplex(kernel.shape.type) &&
      module.operand(kernel, 0).shape == kernel.shape) {
    outputs_ = {addGiven(*shapes_.emplace_back(std::make_shared<Shape>(asPairsOfReals(kernel.shape))))};
    inputs_ = {{.node = outputs_.front(), .operand = 0, .leaf = 0}};
    return;
  }
  NodeIds operands;
  for (int slot = 0; slot < std::ssize(kernel.operands); ++slot) {
    std::ranges::copy(addOperand(module.operand(kernel, slot), slot), std::back_inserter(operands));
  }
  if (isComplex(kernel.shape.type)) refuseType(kernel.shape.type);
  outputs_ = add(kernel, operands);
}

FusedGraph::FusedGraph(const Module& module, const KernelBody& body) : module_(&module) {
  absl::flat_hash_map<InstrId, NodeIds> outside;
  for (int slot = 0; slot < std::ssize(body.operands); ++slot) {
    outside[body.operands[slot].value] = addOperand(module[body.operands[slot].value], slot);
  }
  absl::flat_hash_map<std::pair<InstrId, NodeIds>, NodeIds> known;
  std::vector<NodeIds> arrays(body.members.size());
  for (std::size_t index = body.members.size(); index-- > 0;) {
    const Instruction& instruction = module[body.members[index].id];
    NodeIds operands;
    for (const KernelBody::Source& source : body.members[index].operands) {
      std::ranges::copy(source.inside() ? arrays[source.member] : outside[source.id], std::back_inserter(operands));
    }
    const auto [entry, added] = known.try_emplace({instruction.id, operands});
    if (added) entry->second = add(instruction, operands);
    arrays[index] = entry->second;
  }
  for (const KernelBody::Output& output : body.outputs) {
    if (const ElementType type = module[body.members[output.member].id].shape.type; isComplex(type)) refuseType(type);
    std::ranges::copy(arrays[output.member], std::back_inserter(outputs_));
  }
}

NodeId FusedGraph::push(Node node) {
  if (!hasGeneratedCode(*node.shape)) refuseType(node.shape->type);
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
    for (const InstrId operand : instruction.operands) std::ranges::copy(arrays[operand], std::back_inserter(operands));
    arrays[id] = add(instruction, operands);
  }
  if (const ElementType type = (*module_)[body.root].shape.type; isComplex(type)) refuseType(type);
  return arrays[body.root];
}

// Complex numbers exist only on their way through a Fourier transform, as the nodes of their two parts.
NodeIds FusedGraph::addTransform(const Instruction& fft, const NodeIds& parts) {
  if (!isShortTransform(fft)) throw Refusal(absl::UnimplementedError("no code is generated for such an fft"));
  Shape& shape = *shapes_.emplace_back(std::make_shared<Shape>(fft.shape));
  shape.type = componentType(shape.type);
  const int height = 1 + std::max((*this)[parts[0]].height, (*this)[parts[1]].height);
  NodeIds results;
  for (const int leaf : {0, 1}) {
    results.push_back(
        push({.instruction = &fft, .shape = &shape, .operands = parts, .leaf = leaf, .leaves = 2, .height = height}));
  }
  return results;
}

NodeIds FusedGraph::add(const Instruction& instruction, const NodeIds& operands) {
  if (instruction.opcode == Opcode::Complex) return operands;
  if (instruction.opcode == Opcode::Fft) return addTransform(instruction, operands);
  for (const InstrId operand : instruction.operands) {
    if (const ElementType type = (*module_)[operand].shape.type; isComplex(type)) {
      if (instruction.opcode != Opcode::Real && instruction.opcode != Opcode::Imag) refuseType(type);
      return {operands[instruction.opcode == Opcode::Real ? 0 : 1]};
    }
  }
  switch (instruction.opcode) {
    case Opcode::Fusion:
      return inlineComputation(instruction.attributes.computation(Attr::Calls), operands);
    case Opcode::Call:
      return inlineComputation(instruction.attributes.computation(Attr::ToApply), operands);
    case Opcode::GetTupleElement: {
      const Shape& tuple = module_->operand(instruction, 0).shape;
      const auto* first = operands.begin() + firstLeafOf(tuple, {instruction.attributes.integer(Attr::Index)});
      return {first, first + leafCount(instruction.shape)};
    }
    case Opcode::Tuple:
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
