#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <vector>

#include "engine/kernel/kernel_body.h"

namespace fusescope::ir {

// Thrown while a kernel is built, and caught before it leaves the code generator. The code is Unimplemented for what
// has no generated code, and ResourceExhausted for what would be too large.
struct Refusal : std::exception {
  explicit Refusal(absl::Status why) : status(std::move(why)) {}
  absl::Status status;
};

enum class NodeId : std::int32_t { None = -1 };
constexpr std::size_t indexOf(NodeId id) { return static_cast<std::size_t>(id); }
using fusescope::indexOf;
using NodeIds = absl::InlinedVector<NodeId, 3>;

// One array that a kernel reads or computes.
struct Node {
  const Instruction* instruction = nullptr;  // Null for an array that is given from outside.
  const Shape* shape = nullptr;
  NodeIds operands;
  // An instruction with several results has a node for each, one after the other.
  int leaf = 0, leaves = 1;
  int height = 0;  // The most instructions with loops of their own on a path to it, itself included.

  Opcode opcode() const { return instruction != nullptr ? instruction->opcode : Opcode::Parameter; }
};

// What a kernel computes, as arrays only: nested fusions and calls are inlined, and tuples are gone. Operands come
// before their users. Throws Refusal for what has no generated code.
class FusedGraph {
 public:
  struct Input {
    NodeId node;
    int operand, leaf;
  };

  FusedGraph(const Module& module, const Instruction& kernel);
  // For a kernel that is only planned. Copies of one instruction on the same operands become one node.
  FusedGraph(const Module& module, const KernelBody& body);

  const Module& module() const { return *module_; }
  const Node& operator[](NodeId id) const { return nodes_[static_cast<std::size_t>(id)]; }
  std::size_t size() const { return nodes_.size(); }
  const std::vector<Input>& inputs() const { return inputs_; }
  // By leaf number of the kernel's shape.
  const NodeIds& outputs() const { return outputs_; }
  // The shape in which that output is written, given the kernel's own.
  const Shape& writtenShape(std::size_t leaf, const Shape& declared) const {
    return isComplex(declared.type) ? *(*this)[outputs_[leaf]].shape : declared;
  }
  // The node of another result of the same instruction.
  NodeId sibling(NodeId id, int leaf) const {
    return static_cast<NodeId>(static_cast<int>(id) - (*this)[id].leaf + leaf);
  }

  NodeId addGiven(const Shape& shape);
  // Adds a copy of the computation, on one node for each array of its parameters; gives the arrays of its root.
  NodeIds inlineComputation(CompId computation, const NodeIds& arguments);

 private:
  NodeIds add(const Instruction& instruction, const NodeIds& operands);
  NodeIds addOperand(const Instruction& operand, int slot);
  NodeIds addTransform(const Instruction& fft, const NodeIds& parts);
  NodeId push(Node node);

  const Module* module_;
  std::deque<Node> nodes_;
  std::vector<Input> inputs_;
  NodeIds outputs_;
  std::vector<std::shared_ptr<Shape>> shapes_;  // Of nodes whose instruction has no such shape.
};

// As a complex array lies in memory.
Shape asPairsOfReals(Shape complex);

// Whether each of its elements takes a loop over others, or it cannot be computed element by element at all.
bool hasOwnLoops(Opcode opcode);

}  // namespace fusescope::ir
