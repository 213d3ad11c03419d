#include "engine/passes/memory/dependencies.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "engine/hlo/sort_unique.h"

namespace fusescope {

Dependencies::Dependencies(const Module& module, const Aliasing& aliasing, CompId computation)
    : nodes_(module[computation].instructions.size()) {
  absl::flat_hash_map<InstrId, int> numbers;
  numbers.reserve(nodes_.size());
  for (int number = 0; number < size(); ++number) {
    const Instruction& instruction = module[module[computation].instructions[number]];
    Node& node = nodes_[number];
    node.id = instruction.id;
    numbers[node.id] = number;
    const auto follow = [&](InstrId id) {
      Nodes& successors = nodes_[numbers.at(id)].successors;
      if (!successors.empty() && successors.back() == number) return;
      successors.push_back(number);
      node.predecessors.push_back(numbers.at(id));
    };
    std::ranges::for_each(instruction.operands, follow);
    node.operandCount = static_cast<int>(node.predecessors.size());
    std::ranges::for_each(instruction.controlPredecessors, follow);
    for (const int operand : operands(number)) {
      ++nodes_[operand].userCount;
      if (hasTrait(instruction.opcode, kNoWork)) continue;
      for (const ValueId value : aliasing.valuesAt(id(operand))) {
        if (value != kNoValue) node.reads.push_back(value);
      }
    }
    sortUnique(node.reads);
  }
  root_ = numbers.at(module[computation].root);
}

std::vector<int> Dependencies::predecessorCounts() const {
  std::vector<int> counts;
  counts.reserve(nodes_.size());
  for (const Node& node : nodes_) counts.push_back(static_cast<int>(node.predecessors.size()));
  return counts;
}

}  // namespace fusescope
