#include "engine/hlo/module.h"

#include <algorithm>
#include <utility>

namespace fusescope {
namespace {

// Copies the object first if another snapshot holds it too.
template <class T>
T& unshared(std::shared_ptr<T>& pointer) {
  if (pointer.use_count() > 1) pointer = std::make_shared<T>(*pointer);
  return *pointer;
}

// Must hold wherever SideEffects could, since that skips the rest.
bool mayAct(const Instruction& instruction) {
  return instruction.attributes.mayCall() || instruction.attributes.has(Attr::CustomCallHasSideEffect) ||
         hasTrait(instruction.opcode, kSideEffect) || hasTrait(instruction.opcode, kCollective);
}

}  // namespace

std::vector<CompId> Module::computationIds() const {
  std::vector<CompId> ids;
  for (std::size_t i = 0; i < computations_.size(); ++i) {
    if (computations_[i]) ids.push_back(static_cast<CompId>(i));
  }
  return ids;
}

std::int64_t Module::instructionCount() const {
  std::int64_t count = 0;
  for (const auto& computation : computations_) count += computation ? computation->instructions.size() : 0;
  return count;
}

InstrId Module::findInstruction(absl::string_view name) const {
  std::vector<CompId> order = computationIds();
  std::ranges::stable_partition(order, [this](CompId id) { return id == entry; });
  for (const CompId computation : order) {
    for (const InstrId id : (*this)[computation].instructions) {
      if (contains(id) && (*this)[id].name == name) return id;
    }
  }
  return InstrId::None;
}

CompId Module::findComputation(absl::string_view name) const {
  for (const auto& computation : computations_) {
    if (computation && computation->name == name) return computation->id;
  }
  return CompId::None;
}

bool Module::sharesInstruction(const Module& other, InstrId id) const {
  return contains(id) && other.contains(id) && slot(id) == other.slot(id);
}

bool Module::sharesComputation(const Module& other, CompId id) const {
  return contains(id) && other.contains(id) && computations_[indexOf(id)] == other.computations_[indexOf(id)] &&
         std::ranges::all_of((*this)[id].instructions, [&](InstrId each) { return sharesInstruction(other, each); });
}

CompId Module::addComputation(std::string name) {
  const auto id = static_cast<CompId>(computations_.size());
  computations_.push_back(std::make_shared<Computation>(Computation{.id = id, .name = std::move(name)}));
  return id;
}

InstrId Module::append(CompId parent, Instruction instruction) {
  const auto id = static_cast<InstrId>(instructionIdLimit_++);
  if (indexOf(id) % kChunkSize == 0) chunks_.push_back(std::make_shared<Chunk>());
  Computation& computation = change(parent);
  computation.instructions.push_back(id);
  if (instruction.opcode == Opcode::Parameter) {
    const auto number = static_cast<std::size_t>(instruction.parameterNumber);
    if (number >= computation.parameters.size()) computation.parameters.resize(number + 1, InstrId::None);
    computation.parameters[number] = id;
  }
  instruction.id = id;
  instruction.parent = parent;
  const bool acts = mayAct(instruction);
  ownSlot(id, acts) = std::make_shared<Instruction>(std::move(instruction));
  return id;
}

std::shared_ptr<Instruction>& Module::ownSlot(InstrId id, bool mayAct) {
  Chunk& chunk = unshared(chunks_[indexOf(id) / kChunkSize]);
  chunk.mayAct[indexOf(id) % kChunkSize] = mayAct;
  return chunk.slots[indexOf(id) % kChunkSize];
}

Instruction& Module::change(InstrId id) { return unshared(ownSlot(id, true)); }
Instruction& Module::changeLinks(InstrId id) { return unshared(ownSlot(id, !isSurelyInert(id))); }
Computation& Module::change(CompId id) { return unshared(computations_[indexOf(id)]); }
std::shared_ptr<const Instruction> Module::erase(InstrId id) { return std::exchange(ownSlot(id, false), nullptr); }
void Module::erase(CompId id) { computations_[indexOf(id)] = nullptr; }

}  // namespace fusescope
