#include "engine/kernel/cost/kernel_profile.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "engine/hlo/properties.h"
#include "engine/kernel/schedule/gpu_patterns.h"

namespace fusescope {
namespace {

// Counts multiply along a body; capped, they stay finite.
constexpr double kMostReads = 1e30;

double elementsOf(const Shape& shape) { return static_cast<double>(shape.elementCount()); }
double bytesOf(const Shape& shape) { return static_cast<double>(shape.byteSize()); }

// Reads per element of an operand when each element of the result is computed once.
double utilisationOf(const Module& module, const Instruction& user, std::size_t slot) {
  const auto perOperandElement = [&](double reads) {
    return reads / std::max(1.0, elementsOf(module.operand(user, slot).shape));
  };
  const Shape& result = user.shape.isTuple() && !user.shape.elements.empty() ? user.shape.elements.front() : user.shape;
  if (user.opcode == Opcode::Reduce) return slot >= user.operands.size() / 2 ? elementsOf(result) : 1;
  if (slot != 0) return 1;
  switch (user.opcode) {
    case Opcode::Broadcast:
    case Opcode::Slice:
    case Opcode::DynamicSlice:
    case Opcode::Gather:
      return perOperandElement(elementsOf(result));
    case Opcode::DynamicUpdateSlice:
      return 0;
    case Opcode::ReduceWindow: {
      double reads = elementsOf(result);
      for (const WindowDim& dim : user.attributes.window()) reads *= static_cast<double>(dim.size);
      return std::min(kMostReads, perOperandElement(reads));
    }
    default:
      return 1;
  }
}

// The update that a slot of a scatter or a dynamic-update-slice receives, or null if the slot is not updated.
const Shape* updateFor(const Module& module, const Instruction& user, std::size_t slot) {
  if (user.opcode == Opcode::DynamicUpdateSlice && slot == 0) return &module.operand(user, 1).shape;
  const std::size_t arrays = user.operands.size() / 2;
  if (user.opcode == Opcode::Scatter && slot < arrays) return &module.operand(user, arrays + 1 + slot).shape;
  return nullptr;
}

double plainBytesWritten(const Module& module, const Instruction& instruction) {
  if (hasTrait(instruction.opcode, kNoWork)) return 0;
  if (updateFor(module, instruction, 0) == nullptr) return bytesOf(instruction.shape);
  double bytes = 0;
  for (std::size_t slot = 0; const Shape* update = updateFor(module, instruction, slot); ++slot) {
    bytes += bytesOf(*update);
  }
  return bytes;
}

// Of a transpose or a copy: the memory order of its result, in the operand's dimensions.
Dims orderInOperand(const Instruction& instruction) {
  Dims order = memoryOrder(instruction.shape);
  if (instruction.opcode == Opcode::Transpose) {
    for (std::int64_t& dim : order) dim = instruction.attributes.dimensions()[dim];
  }
  return order;
}

bool transposesMinorDimension(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Transpose && instruction.opcode != Opcode::Copy) return false;
  const Dims from = memoryOrder(module.operand(instruction, 0).shape);
  const Dims to = orderInOperand(instruction);
  return !from.empty() && !to.empty() && from.front() != to.front();
}

// Each result comes from the same place in memory of each operand.
bool keepsPlaces(const Module& module, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Bitcast:
      return true;
    case Opcode::Reshape:
      return instruction.shape.isRowMajor() && module.operand(instruction, 0).shape.isRowMajor();
    case Opcode::Copy:
    case Opcode::Transpose:
      return orderInOperand(instruction) == memoryOrder(module.operand(instruction, 0).shape);
    default:
      return instruction.operands.size() <= 3 && isElementwise(module, instruction);
  }
}

bool isSplat(const Instruction& instruction) {
  return instruction.opcode == Opcode::Broadcast || instruction.opcode == Opcode::Iota;
}

bool isUnaryStep(const Module& module, const Instruction& instruction) {
  return instruction.operands.size() == 1 &&
         (instruction.opcode == Opcode::Bitcast || isElementwise(module, instruction));
}

bool preventsUnrolling(const Instruction& instruction) {
  constexpr std::size_t kMostConcatenated = 10;
  switch (instruction.opcode) {
    case Opcode::ReduceWindow:
    case Opcode::Sort:
    case Opcode::Dot:
      return true;
    case Opcode::Concatenate:
      return instruction.operands.size() > kMostConcatenated;
    case Opcode::Reduce:
      return instruction.shape.isTuple();
    default:
      return false;
  }
}

}  // namespace

KernelProfile::KernelProfile(const Module& module, const OpCosts& costs, const KernelBody& body, bool isFusion)
    : module_(&module),
      costs_(&costs),
      root_(body.root()),
      isFusion_(isFusion),
      tupled_(body.tupled),
      indices_{{1, 1}} {
  operands_.reserve(body.operands.size());
  for (const KernelBody::Operand& operand : body.operands) operands_.push_back(newOperand(operand.value));
  std::ranges::sort(operands_, {}, &Node::value);
  std::vector<Node> nodes(body.members.size());
  for (const KernelBody::Output& output : body.outputs) {
    nodes[output.member] = {.indices = {0}, .path = kBitcastsOnly | kUnaryOnly | kElementwiseOnly};
    const Instruction& result = module[body.members[output.member].id];
    fusedBytesWritten_ +=
        result.opcode == Opcode::DynamicUpdateSlice ? plainBytesWritten(module, result) : bytesOf(result.shape);
  }
  walk(body, std::move(nodes));
}

void KernelProfile::absorb(const KernelBody& producer, InstrId value) {
  const auto operand = std::ranges::lower_bound(operands_, value, {}, &Node::value);
  std::vector<Node> nodes(producer.members.size());
  nodes[producer.outputs.front().member] = std::move(*operand);
  operands_.erase(operand);
  isFusion_ = true;
  walk(producer, std::move(nodes));
}

void KernelProfile::walk(const KernelBody& body, std::vector<Node> nodes) {
  for (std::size_t member = 0; member < body.members.size(); ++member) {
    const Node node = std::move(nodes[member]);
    const Instruction& instruction = (*module_)[body.members[member].id];
    const Index reads = total(node);
    flops_ += reads.utilisation * costs_->flops(*module_, instruction);
    memberCopies_ += reads.copies;
    note(instruction, node.path);

    std::uint8_t path = node.path & kIndirect;
    if (instruction.opcode == Opcode::Bitcast) path |= node.path & kBitcastsOnly;
    if (!keepsPlaces(*module_, instruction)) {
      path |= kIndirect;
    } else {
      path |= node.path & (instruction.operands.size() == 1 ? kUnaryOnly | kElementwiseOnly : kElementwiseOnly);
    }
    if (transposesMinorDimension(*module_, instruction)) path |= kTransposed;
    if ((node.path & kTransposed) != 0 && isUnaryStep(*module_, instruction)) path |= kTransposed;

    const bool handsIndexOn = isElementwise(*module_, instruction) || instruction.opcode == Opcode::Tuple ||
                              instruction.opcode == Opcode::GetTupleElement;
    for (std::size_t slot = 0; const KernelBody::Source& source : body.members[member].operands) {
      Node& operand = source.inside() ? nodes[source.member] : operandNode(source.id);
      operand.path |= path;
      if (handsIndexOn) {
        share(node, operand);
      } else {
        passIndex(instruction, slot, reads, operand);
      }
      ++slot;
    }
  }
}

void KernelProfile::note(const Instruction& instruction, std::uint8_t path) {
  const auto nominate = [&](Candidate& candidate) {
    if (candidate.count++ == 0) candidate = {instruction.id, 1, (path & kIndirect) != 0};
  };
  if (preventsUnrolling(instruction)) unrolls_ = false;
  if ((path & kTransposed) != 0 && !isSplat(instruction) && !isUnaryStep(*module_, instruction)) {
    transposesMember_ = true;
  }
  switch (instruction.opcode) {
    case Opcode::Reduce: {
      if ((path & kUnaryOnly) != 0 && heroes_.reduce == InstrId::None &&
          unnestedReduction(*module_, instruction, RuleRevision::Today)) {
        heroes_.reduce = instruction.id;
      }
      const std::int64_t results = instruction.shape.isArray() ? instruction.shape.elementCount() : 0;
      const std::int64_t fold = results == 0 ? 0 : module_->operand(instruction, 0).shape.elementCount() / results;
      if (fold > widestFold_) std::tie(widestReduce_, widestFold_) = std::pair(instruction.id, fold);
      break;
    }
    case Opcode::Copy:
    case Opcode::Transpose:
      if ((path & kElementwiseOnly) != 0 && tiledTranspose(*module_, instruction)) nominate(heroes_.transpose);
      break;
    case Opcode::Concatenate:
      if ((path & kElementwiseOnly) != 0) nominate(heroes_.concatenate);
      break;
    case Opcode::DynamicUpdateSlice:
      if ((path & kBitcastsOnly) != 0) heroes_.update = instruction.id;
      break;
    case Opcode::Dot:
    case Opcode::Convolution:
    case Opcode::CustomCall:
      heroes_.matrix = instruction.id;
      break;
    default:
      break;
  }
}

void KernelProfile::passIndex(const Instruction& user, std::size_t slot, Index reads, Node& operand) {
  if (operand.ownIndex < 0) {
    operand.ownIndex = static_cast<std::int32_t>(indices_.size());
    operand.indices.push_back(operand.ownIndex);
    indices_.emplace_back();
  }
  // A whole number of elements is read; the margin keeps a rounding error from adding one.
  const double elements = elementsOf(module_->operand(user, slot).shape);
  const double elementsRead = std::ceil(reads.utilisation * utilisationOf(*module_, user, slot) * elements - 1e-6);
  Index& index = indices_[operand.ownIndex];
  if (elements > 0) index.utilisation = std::min(kMostReads, index.utilisation + elementsRead / elements);
  index.copies = std::min(kMostReads, index.copies + reads.copies);
}

void KernelProfile::share(const Node& user, Node& operand) {
  decltype(Node::indices) both;
  std::ranges::set_union(user.indices, operand.indices, std::back_inserter(both));
  operand.indices = std::move(both);
  // Longer lists would make the walk quadratic. One index stands for them, and is shared with nothing before it.
  constexpr std::size_t kMostIndices = 1024;
  if (operand.indices.size() <= kMostIndices) return;
  indices_.push_back(total(operand));
  operand.ownIndex = static_cast<std::int32_t>(indices_.size()) - 1;
  operand.indices = {operand.ownIndex};
}

KernelProfile::Index KernelProfile::total(const Node& node) const {
  Index sum;
  for (const std::int32_t index : node.indices) {
    sum.utilisation += indices_[index].utilisation;
    sum.copies += indices_[index].copies;
  }
  return {std::min(kMostReads, sum.utilisation), std::min(kMostReads, sum.copies)};
}

const KernelProfile::Node* KernelProfile::find(InstrId value) const {
  const auto found = std::ranges::lower_bound(operands_, value, {}, &Node::value);
  return found != operands_.end() && found->value == value ? &*found : nullptr;
}

KernelProfile::Node KernelProfile::newOperand(InstrId value) const {
  return {.value = value, .bytes = bytesOf((*module_)[value].shape)};
}

KernelProfile::Node& KernelProfile::operandNode(InstrId value) {
  const auto found = std::ranges::lower_bound(operands_, value, {}, &Node::value);
  return found != operands_.end() && found->value == value ? *found : *operands_.insert(found, newOperand(value));
}

KernelProfile::Access KernelProfile::access(const Node& operand) const {
  const double size = operand.bytes;
  const Instruction& plain = (*module_)[root_];
  // A concatenate reads every operand once, and may have too many slots to search.
  if (isFusion_ || plain.opcode == Opcode::Concatenate) {
    const double utilisation = total(operand).utilisation;
    const int slots = isFusion_ ? 1 : std::max(1, static_cast<int>(utilisation));
    return {utilisation / slots, std::round(size * utilisation / slots), slots};
  }
  const std::size_t slot = std::ranges::find(plain.operands, operand.value) - plain.operands.begin();
  const double utilisation = utilisationOf(*module_, plain, slot);
  double bytes = hasTrait(plain.opcode, kNoWork) ? 0 : std::round(size * utilisation);
  if (const Shape* update = updateFor(*module_, plain, slot)) {
    bytes = plain.opcode == Opcode::Scatter ? bytesOf(*update) : 0;
  }
  return {utilisation, bytes, static_cast<int>(std::ranges::count(plain.operands, operand.value))};
}

double KernelProfile::sharedUtilisation(const Node& a, const Node& b) const {
  Node common;
  std::ranges::set_intersection(a.indices, b.indices, std::back_inserter(common.indices));
  return total(common).utilisation;
}

// Moving what is only broadcast costs nothing. For a plain instruction, XLA looks for the broadcast outside.
bool KernelProfile::movesMinorDimension() const {
  if (transposesMember_) return true;
  return std::ranges::any_of(operands_, [&](const Node& operand) {
    if ((operand.path & kTransposed) == 0) return false;
    if (isFusion_) return true;
    const Instruction* source = &(*module_)[operand.value];
    while (isUnaryStep(*module_, *source)) source = &module_->operand(*source, 0);
    return !isSplat(*source);
  });
}

KernelProfile::Heroes KernelProfile::heroesWith(const KernelProfile& producer, InstrId value) const {
  const std::uint8_t path = find(value)->path;
  const auto join = [&](Candidate& ours, const Candidate& theirs) {
    if ((path & kElementwiseOnly) == 0) return;
    if (ours.count == 0) ours = {theirs.id, 0, theirs.indirect || (path & kIndirect) != 0};
    ours.count += theirs.count;
  };
  Heroes heroes = heroes_;
  if ((path & kUnaryOnly) != 0 && heroes.reduce == InstrId::None) heroes.reduce = producer.heroes_.reduce;
  if ((path & kBitcastsOnly) != 0 && heroes.update == InstrId::None) heroes.update = producer.heroes_.update;
  join(heroes.transpose, producer.heroes_.transpose);
  join(heroes.concatenate, producer.heroes_.concatenate);
  return heroes;
}

std::pair<GpuEmitter, InstrId> KernelProfile::emitterOf(const Heroes& heroes) const {
  constexpr std::size_t kMostConcatenated = 4;
  const auto& [transpose, concatenate] = std::tie(heroes.transpose, heroes.concatenate);
  if (heroes.matrix != InstrId::None) return {GpuEmitter::Matrix, heroes.matrix};
  if (heroes.reduce != InstrId::None) return {GpuEmitter::Reduction, heroes.reduce};
  if ((transpose.count == 1 || (transpose.count > 1 && tupled_)) && !transpose.indirect) {
    return {GpuEmitter::Transpose, transpose.id};
  }
  if ((*module_)[root_].opcode == Opcode::Scatter) return {GpuEmitter::Scatter, root_};
  if (concatenate.count == 1 && !concatenate.indirect && !tupled_ &&
      (*module_)[concatenate.id].operands.size() <= kMostConcatenated) {
    return {GpuEmitter::Concatenate, concatenate.id};
  }
  if (heroes.update != InstrId::None) return {GpuEmitter::InPlaceUpdate, heroes.update};
  return {GpuEmitter::Loop, root_};
}

GpuEmitter KernelProfile::emitterWith(const KernelProfile& producer, InstrId value) const {
  return emitterOf(heroesWith(producer, value)).first;
}

KernelWork KernelProfile::work() const {
  KernelWork work{.flops = flops_,
                  .bytesWritten = isFusion_ ? fusedBytesWritten_ : plainBytesWritten(*module_, (*module_)[root_]),
                  .unrolls = unrolls_};
  std::tie(work.emitter, work.hero) = emitterOf(heroes_);
  work.strided = work.emitter != GpuEmitter::Transpose && movesMinorDimension();
  for (const Node& operand : operands_) {
    const Access read = access(operand);
    work.reads.insert(work.reads.end(), read.slots, {operand.value, read.bytes, operand.bytes});
  }
  return work;
}

KernelWork KernelProfile::workWith(const KernelProfile& producer, InstrId value) const {
  const Node& edge = *find(value);
  const Access use = access(edge);
  KernelWork work{.flops = flops_ + producer.flops_ * use.utilisation * use.slots,
                  .bytesWritten = isFusion_ ? fusedBytesWritten_ : plainBytesWritten(*module_, (*module_)[root_]),
                  .unrolls = unrolls_ && producer.unrolls_};
  std::tie(work.emitter, work.hero) = emitterOf(heroesWith(producer, value));
  work.strided = (work.emitter != GpuEmitter::Transpose && (movesMinorDimension() || producer.movesMinorDimension())) ||
                 (heroes_.reduce != InstrId::None && producer.heroes_.reduce != InstrId::None);
  for (const Node& operand : operands_) {
    if (operand.value != value && producer.find(operand.value) == nullptr) {
      work.reads.push_back({operand.value, access(operand).bytes, operand.bytes});
    }
  }
  for (const Node& theirs : producer.operands_) {
    double bytes = std::round(producer.access(theirs).bytes * use.utilisation);
    if (const Node* ours = find(theirs.value)) {
      bytes += access(*ours).bytes;
      const bool readAtOutputIndex = !theirs.indices.empty() && theirs.indices.front() == 0;
      if (readAtOutputIndex) bytes -= std::round(theirs.bytes * sharedUtilisation(*ours, edge));
    }
    work.reads.push_back({theirs.value, bytes, theirs.bytes});
  }
  return work;
}

double KernelProfile::codeSize() const {
  if (!isFusion_) return 1;
  double size = memberCopies_;
  for (const Node& operand : operands_) size += total(operand).copies;
  return size;
}

double KernelProfile::copiesOf(InstrId value) const { return isFusion_ ? total(*find(value)).copies : 1; }

}  // namespace fusescope
