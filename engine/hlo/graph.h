#pragma once

#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

// The distinct users of every instruction of a module, in the order of their computation.
class Users {
 public:
  explicit Users(const Module& module);
  absl::Span<const InstrId> operator[](InstrId id) const {
    return {users_.data() + starts_[indexOf(id)], starts_[indexOf(id) + 1] - starts_[indexOf(id)]};
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<InstrId> users_;
};

// The same for one instruction, by a walk over its computation.
std::vector<InstrId> usersOf(const Module& module, InstrId id);

// Without repeats, in order of first appearance.
Operands distinctOperands(const Instruction& instruction);

// XLA's post-order: from each instruction without users, in list order; control predecessors, then operands.
std::vector<InstrId> postOrder(const Module& module, CompId computation);

// Every computation, each after those that it calls.
std::vector<CompId> calleesFirst(const Module& module);
// `start` and what it calls, directly or not, each after those that it calls.
std::vector<CompId> calleesFirst(const Module& module, CompId start);

// The entry and what it reaches through while, call and conditional, callees first: the computations whose
// instructions run one by one and have storage, unlike fusion bodies and reducers.
std::vector<CompId> sequentialComputations(const Module& module);

// Indexed by indexOf(CompId): the instructions that call each computation, once per mention.
std::vector<std::vector<InstrId>> callSites(const Module& module);

}  // namespace fusescope
