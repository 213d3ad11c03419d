#pragma once

#include <array>
#include <bitset>
#include <memory>
#include <string>
#include <vector>

#include "engine/hlo/instruction.h"

namespace fusescope {

struct Computation {
  CompId id = CompId::None;
  std::string name;
  // Operands and control predecessors come before their users. In a scheduled module this is the schedule.
  std::vector<InstrId> instructions;
  std::vector<InstrId> parameters;  // By number.
  InstrId root = InstrId::None;
  std::string executionThread;
  TextPosition position;
};

// The tables of source locations that metadata points into. Ids count from 1, and 0 means none.
struct FrameTables {
  struct Location {
    std::int64_t fileNameId = 0, functionNameId = 0, line = 0, endLine = 0, column = 0, endColumn = 0;
  };
  struct Frame {
    std::int64_t locationId = 0, parentId = 0;
  };
  std::vector<std::string> fileNames, functionNames;
  std::vector<Location> locations;
  std::vector<Frame> frames;
};

struct ModuleHeader {
  std::string name;
  bool isScheduled = false;
  std::vector<Alias> inputOutputAliases;
  std::vector<Alias> bufferDonors;  // Their `output` means nothing.
  std::vector<RawAttribute> others;
  std::shared_ptr<const FrameTables> frames;  // May be null.
  TextPosition position;
};

// A value: copies are cheap and share what neither changes. Passes change one only through an Editor.
class Module {
 public:
  ModuleHeader header;
  CompId entry = CompId::None;

  const Instruction& operator[](InstrId id) const { return *slot(id); }
  const Computation& operator[](CompId id) const { return *computations_[indexOf(id)]; }
  const Computation& entryComputation() const { return (*this)[entry]; }
  const Instruction& rootOf(CompId id) const { return (*this)[(*this)[id].root]; }
  const Instruction& operand(const Instruction& user, std::size_t slot) const { return (*this)[user.operands[slot]]; }

  bool contains(InstrId id) const { return indexOf(id) < instructionIdLimit_ && slot(id) != nullptr; }
  bool contains(CompId id) const { return indexOf(id) < computations_.size() && computations_[indexOf(id)]; }
  // True only if it calls nothing and has no side effect, or is gone. It answers without loading the instruction.
  bool isSurelyInert(InstrId id) const { return !chunks_[indexOf(id) / kChunkSize]->mayAct[indexOf(id) % kChunkSize]; }
  // One more than the highest id so far, for sizing tables.
  std::size_t instructionIdLimit() const { return instructionIdLimit_; }
  std::size_t computationIdLimit() const { return computations_.size(); }

  // In order of id; see calleesFirst() for an order by calls.
  std::vector<CompId> computationIds() const;
  std::int64_t instructionCount() const;
  // Searches the entry first. Linear; gives None if there is no such name.
  InstrId findInstruction(absl::string_view name) const;
  CompId findComputation(absl::string_view name) const;
  // True if no pass has touched the instruction between this snapshot and the other.
  bool sharesInstruction(const Module& other, InstrId id) const;
  // The same for a computation and all its instructions.
  bool sharesComputation(const Module& other, CompId id) const;

  // For readers and the Editor. append() sets the id and the parent, and enters parameters by their number.
  CompId addComputation(std::string name);
  InstrId append(CompId parent, Instruction instruction);
  Instruction& change(InstrId id);
  // The same, for a change that leaves the opcode and the attributes alone.
  Instruction& changeLinks(InstrId id);
  Computation& change(CompId id);
  std::shared_ptr<const Instruction> erase(InstrId id);
  void erase(CompId id);

 private:
  static constexpr std::size_t kChunkSize = 64;
  struct Chunk {
    std::bitset<kChunkSize> mayAct;
    std::array<std::shared_ptr<Instruction>, kChunkSize> slots;
  };

  const std::shared_ptr<Instruction>& slot(InstrId id) const {
    return chunks_[indexOf(id) / kChunkSize]->slots[indexOf(id) % kChunkSize];
  }
  std::shared_ptr<Instruction>& ownSlot(InstrId id, bool mayAct);

  std::vector<std::shared_ptr<Chunk>> chunks_;
  std::vector<std::shared_ptr<Computation>> computations_;
  std::size_t instructionIdLimit_ = 0;
};

}  // namespace fusescope
