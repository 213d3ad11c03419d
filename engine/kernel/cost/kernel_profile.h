#pragma once

#include <cstdint>
#include <vector>

#include "engine/kernel/cost/op_costs.h"
#include "engine/kernel/kernel_body.h"

namespace fusescope {

// Which of XLA's GPU code generators would take a kernel.
enum class GpuEmitter : std::uint8_t { Loop, InPlaceUpdate, Reduction, Transpose, Concatenate, Scatter, Matrix };

// All that a time model needs to know of one kernel.
struct KernelWork {
  struct Read {
    InstrId value = InstrId::None;
    double bytes = 0;       // Each element as often as it is read.
    double arrayBytes = 0;  // Each element once.
  };

  double flops = 0;  // As OpCosts counts them.
  double bytesWritten = 0;
  absl::InlinedVector<Read, 4> reads;
  GpuEmitter emitter = GpuEmitter::Loop;
  InstrId hero = InstrId::None;  // The instruction that the emitter is built around; of a loop, the root.
  bool unrolls = true;
  bool strided = false;  // Neighbouring results read elements that lie far apart.
};

// How often a kernel computes each member and reads each operand, by XLA's rules. It grows with its group, at a cost
// that depends only on what is added, and it can tell what a producer would add without being changed.
class KernelProfile {
 public:
  // The module and the costs must outlive it. XLA counts a few things differently for a plain instruction: each
  // operand slot is a read of its own, and an update or a scatter touches only what it changes.
  KernelProfile(const Module& module, const OpCosts& costs, const KernelBody& body, bool isFusion);

  // Follows KernelBody::absorb, for a producer with one output, which this kernel reads as `value`.
  void absorb(const KernelBody& producer, InstrId value);

  KernelWork work() const;
  // With the producer of `value` computed inside, and only this kernel's results written.
  KernelWork workWith(const KernelProfile& producer, InstrId value) const;
  GpuEmitter emitter() const { return emitterOf(heroes_).first; }
  InstrId hero() const { return emitterOf(heroes_).second; }
  GpuEmitter emitterWith(const KernelProfile& producer, InstrId value) const;

  // Instructions that a code generator emits, parameters included: each once per index at which it is needed.
  double codeSize() const;
  double copiesOf(InstrId value) const;
  // The one-result reduce that folds the most elements into each result, and how many; or None and 0.
  InstrId widestReduce() const { return widestReduce_; }
  std::int64_t widestFold() const { return widestFold_; }

 private:
  // What lies between an output and a value.
  enum Path : std::uint8_t {
    kBitcastsOnly = 1U << 0U,
    kUnaryOnly = 1U << 1U,        // Some path has only bitcasts and one-input elementwise ops.
    kElementwiseOnly = 1U << 2U,  // Some path has only bitcasts and elementwise ops.
    kIndirect = 1U << 3U,         // Some path has another op.
    kTransposed = 1U << 4U,       // Its most minor dimension is moved, with only one-input ops in between.
  };
  // Where an index is made: at the outputs, or at the operand of an op that is not elementwise. Elementwise ops hand
  // an index on, so users that are linked by them share one read.
  struct Index {
    double utilisation = 0;
    double copies = 0;
  };
  // A member or an operand.
  struct Node {
    InstrId value = InstrId::None;
    absl::InlinedVector<std::int32_t, 4> indices;  // Sorted.
    std::int32_t ownIndex = -1;
    std::uint8_t path = 0;
    double bytes = 0;  // Of an operand. Its shape lies far away in a large module.
  };
  // An op that can be the hero if it is the only one of its kind, and only elementwise ops follow it.
  struct Candidate {
    InstrId id = InstrId::None;
    int count = 0;
    bool indirect = false;
  };
  struct Heroes {
    InstrId reduce = InstrId::None, update = InstrId::None, matrix = InstrId::None;
    Candidate transpose, concatenate;
  };
  // How one operand is read. A plain instruction may do so in several slots; the figures are then the first one's.
  struct Access {
    double utilisation = 0, bytes = 0;
    int slots = 1;
  };

  void walk(const KernelBody& body, std::vector<Node> nodes);
  void note(const Instruction& instruction, std::uint8_t path);
  void passIndex(const Instruction& user, std::size_t slot, Index reads, Node& operand);
  void share(const Node& user, Node& operand);
  Index total(const Node& node) const;
  const Node* find(InstrId value) const;
  Node newOperand(InstrId value) const;
  Node& operandNode(InstrId value);
  Access access(const Node& operand) const;
  double sharedUtilisation(const Node& a, const Node& b) const;
  bool movesMinorDimension() const;
  Heroes heroesWith(const KernelProfile& producer, InstrId value) const;
  std::pair<GpuEmitter, InstrId> emitterOf(const Heroes& heroes) const;

  const Module* module_;
  const OpCosts* costs_;
  InstrId root_;
  bool isFusion_, tupled_;
  std::vector<Index> indices_;  // The first is the outputs'.
  std::vector<Node> operands_;  // In order of value.
  Heroes heroes_;
  double flops_ = 0, memberCopies_ = 0;
  double fusedBytesWritten_ = 0;
  bool unrolls_ = true, transposesMember_ = false;
  InstrId widestReduce_ = InstrId::None;
  std::int64_t widestFold_ = 0;
};

}  // namespace fusescope
