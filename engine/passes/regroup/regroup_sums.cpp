#include <algorithm>
#include <array>

#include <absl/algorithm/container.h>

#include "engine/base/limits.h"
#include "engine/kernel/schedule/digits.h"
#include "engine/passes/regroup/regroup.h"
#include "engine/passes/regroup/replacement.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace {

// A smaller operand stays in the cache, in whatever order it is read.
constexpr std::int64_t kFewestBytesToRegroup = std::int64_t{256} << 10;

struct Factor {
  InstrId id;
  Dims dims, batch, summed, free;

  std::int64_t freeElements() const { return product(dims, free); }
};

Factor factorOf(const Editor& edit, const Instruction& dot, int slot) {
  const Shape& shape = edit[dot.operands[slot]].shape;
  const DimSpan batch = dot.attributes.ints(slot == 0 ? Attr::LhsBatchDims : Attr::RhsBatchDims);
  const DimSpan summed = dot.attributes.ints(slot == 0 ? Attr::LhsContractingDims : Attr::RhsContractingDims);
  return {dot.operands[slot], shape.dims, Dims(batch.begin(), batch.end()), Dims(summed.begin(), summed.end()),
          ir::otherDimensions(shape.rank(), batch, summed)};
}

Dims joined(Dims first, DimSpan second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Where each of `wanted` stands in `all`.
Dims placesOf(DimSpan wanted, DimSpan all) {
  Dims places;
  for (const std::int64_t d : wanted) places.push_back(std::ranges::find(all, d) - all.begin());
  return places;
}

// One core reads memory faster in four streams than in one, so the quarters of a long row go side by side.
InstrId sumRowsInQuarters(Replacement& made, InstrId terms, const Factor& matrix) {
  constexpr std::int64_t kFewestElements = std::int64_t{4} << 20;
  constexpr std::int64_t kShortestRow = 4096;
  const std::int64_t last = std::ssize(matrix.dims) - 1;
  if (matrix.summed != Dims{last} || matrix.dims[last] < kShortestRow || matrix.dims[last] % 4 != 0 ||
      product(matrix.dims) < kFewestElements)
    return made.sum(terms, matrix.summed);
  Dims dims = joined(matrix.dims, {matrix.dims[last] / 4});
  dims[last] = 4;
  return made.sum(made.sum(made.reshape(terms, dims), {last}), {last});
}

// As a reduction, it can share one pass over the matrix with others, along rows or columns.
void multiplyAndReduce(Replacement& made, const Factor& matrix, const Factor& vector) {
  const int rank = static_cast<int>(matrix.dims.size());
  const Dims shared = ir::otherDimensions(rank, matrix.free);
  const Dims inVector = joined(vector.batch, vector.summed);
  Dims order;
  Dims sizes;
  for (const std::int64_t place : placesOf(shared, joined(matrix.batch, matrix.summed)))
    sizes.push_back(vector.dims[order.emplace_back(inVector[place])]);
  const InstrId aligned = made.reshape(made.transpose(vector.id, joined(order, vector.free)), sizes);
  const InstrId spread =
      made.add(Opcode::Broadcast, matrix.dims, {aligned}, Attributes().setInts(Attr::Dimensions, shared));
  const InstrId sums = sumRowsInQuarters(made, made.add(Opcode::Multiply, matrix.dims, {matrix.id, spread}), matrix);
  made.finish(
      made.transpose(sums, placesOf(joined(matrix.batch, matrix.free), ir::otherDimensions(rank, matrix.summed))));
}

// A small result has too few tiles for the cores, so parts of a long sum become a batch.
void cutAlongTheSum(Replacement& made, const std::array<Factor, 2>& factors) {
  constexpr std::int64_t kLargestResult = 16384;
  constexpr std::int64_t kShortestPart = 512;
  constexpr std::int64_t kMostParts = 16;
  const Shape& result = made.original().shape;
  if (factors[0].summed.empty() || result.elementCount() > kLargestResult) return;
  const std::int64_t depth = product(factors[0].dims, factors[0].summed);
  std::int64_t parts = std::min(kMostParts, depth / kShortestPart);
  while (parts > 1 && factors[0].dims[factors[0].summed[0]] % parts != 0) --parts;
  if (parts < 2) return;

  Attributes attributes = made.original().attributes;
  Operands operands;
  for (const Factor& factor : factors) {
    const std::int64_t cut = factor.summed[0];
    Dims dims = factor.dims;
    dims[cut] /= parts;
    dims.insert(dims.begin() + cut, parts);
    Dims batch = {cut};
    for (const std::int64_t d : factor.batch) batch.push_back(d > cut ? d + 1 : d);
    Dims summed;
    for (const std::int64_t d : factor.summed) summed.push_back(d >= cut ? d + 1 : d);
    attributes.setInts(operands.empty() ? Attr::LhsBatchDims : Attr::RhsBatchDims, batch);
    attributes.setInts(operands.empty() ? Attr::LhsContractingDims : Attr::RhsContractingDims, summed);
    operands.push_back(made.reshape(factor.id, dims));
  }
  made.finish(made.sum(made.add(Opcode::Dot, joined({parts}, result.dims), operands, attributes), {0}));
}

// Terms are packed with the last summed dimension innermost, so that should be one that lies so in an operand.
void orderTheSum(Editor& edit, const Instruction& dot) {
  const Factor left = factorOf(edit, dot, 0);
  const Factor right = factorOf(edit, dot, 1);
  if (std::ranges::is_sorted(left.summed) || std::ranges::is_sorted(right.summed) || !isPlain(edit, dot)) return;
  Dims ascending = left.summed;
  std::ranges::sort(ascending);
  Dims partners;
  for (const std::int64_t place : placesOf(ascending, left.summed)) partners.push_back(right.summed[place]);
  edit.update(dot.id, [&](Instruction& changed) {
    changed.attributes.setInts(Attr::LhsContractingDims, ascending).setInts(Attr::RhsContractingDims, partners);
  });
}

void regroupDot(Editor& edit, const Instruction& dot) {
  const auto isAlike = [&](InstrId operand) {
    const Shape& shape = edit[operand].shape;
    return shape.type == dot.shape.type && shape.isFilled() && shape.rank() < limits::kRank;
  };
  const auto isLarge = [&](InstrId operand) { return edit[operand].shape.byteSize() >= kFewestBytesToRegroup; };
  if (dot.attributes.has(Attr::Algorithm) || !isFloat(dot.shape.type) || bitWidth(dot.shape.type) < 32 ||
      !isPlain(edit, dot) || dot.operands.size() != 2 || dot.shape.rank() >= limits::kRank ||
      !std::ranges::all_of(dot.operands, isAlike) || std::ranges::none_of(dot.operands, isLarge))
    return;
  const std::array factors = {factorOf(edit, dot, 0), factorOf(edit, dot, 1)};
  Replacement made(edit, dot);
  if (factors[1].freeElements() == 1) return multiplyAndReduce(made, factors[0], factors[1]);
  if (factors[0].freeElements() == 1) return multiplyAndReduce(made, factors[1], factors[0]);
  cutAlongTheSum(made, factors);
}

// The gradient of a weight is the transpose of a dot. With its operands exchanged, the dot gives that at once.
void exchangeFactors(Editor& edit, const Instruction& transpose) {
  const Instruction dot = edit[transpose.operands[0]];
  if (dot.opcode != Opcode::Dot || edit.users(dot.id).size() > 1 || edit.isRoot(dot.id) || !isPlain(edit, dot) ||
      !isPlain(edit, transpose) || dot.attributes.has(Attr::Algorithm) || dot.shape.type != transpose.shape.type)
    return;
  const std::array factors = {factorOf(edit, dot, 1), factorOf(edit, dot, 0)};
  Dims order = ir::otherDimensions(dot.shape.rank(), {});
  std::rotate(order.begin() + std::ssize(factors[0].batch), order.end() - std::ssize(factors[0].free), order.end());
  if (order != transpose.attributes.dimensions()) return;
  Replacement made(edit, transpose);
  made.finish(made.add(Opcode::Dot, made.original().shape.dims, {factors[0].id, factors[1].id},
                       Attributes()
                           .setInts(Attr::LhsBatchDims, factors[0].batch)
                           .setInts(Attr::RhsBatchDims, factors[1].batch)
                           .setInts(Attr::LhsContractingDims, factors[0].summed)
                           .setInts(Attr::RhsContractingDims, factors[1].summed)));
}

// As in a group norm, where a few neighbours are summed across many rows. Taking the rows first reads whole vectors.
void reduceRowsFirst(Editor& edit, const Instruction& reduce) {
  constexpr std::int64_t kLongestRun = 16;
  constexpr std::int64_t kFewestRows = 32;
  if (!mayRegroup(edit, reduce)) return;
  const Shape input = edit[reduce.operands[0]].shape;
  Dims inner;
  Dims outer;
  std::int64_t run = 1;
  std::int64_t rows = 1;
  bool pastTheRun = false;
  for (const std::int64_t d : input.minorToMajor) {
    if (!absl::c_linear_search(reduce.attributes.dimensions(), d)) {
      pastTheRun = pastTheRun || input.dims[d] > 1;
      continue;
    }
    (pastTheRun ? outer : inner).push_back(d);
    (pastTheRun ? rows : run) *= input.dims[d];
  }
  if (input.byteSize() < kFewestBytesToRegroup || run < 2 || run > kLongestRun || rows < kFewestRows) return;
  std::ranges::sort(inner);
  std::ranges::sort(outer);
  Replacement made(edit, reduce);
  const auto [terms, init, reducer] = made.fold();
  const InstrId columns = made.reduce(terms, outer, init, reducer);
  made.finish(made.reduce(columns, placesOf(inner, ir::otherDimensions(input.rank(), outer)), init, reducer));
}

}  // namespace

absl::Status regroupSums(Editor& edit) {
  RETURN_IF_ERROR(forEachSequential(edit, [&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::Dot) return orderTheSum(edit, instruction);
    if (instruction.opcode == Opcode::Transpose) exchangeFactors(edit, instruction);
  }));
  return forEachSequential(edit, [&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::Dot) return regroupDot(edit, instruction);
    if (instruction.opcode == Opcode::Reduce) reduceRowsFirst(edit, instruction);
  });
}

}  // namespace fusescope
