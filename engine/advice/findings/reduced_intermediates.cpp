#include <bit>

#include <absl/strings/str_join.h>

#include "engine/advice/findings/finders.h"
#include "engine/base/units.h"
#include "engine/trace/lineage.h"

namespace fusescope::advice {
namespace {

// Every reader makes something much smaller of it, and not all by taking a slice.
bool isOnlyReduced(const Subject& subject, const Subject::Kernel& kernel, absl::Span<const InstrId> readers) {
  constexpr std::int64_t kFactor = 8;
  const Module& module = subject.module;
  const auto shrinks = [&](InstrId reader) {
    return reader != InstrId::None && kFactor * module[reader].shape.byteSize() <= kernel.bytesAtPeak;
  };
  const auto reduces = [&](InstrId reader) {
    return std::ranges::any_of(subject.workOf(reader), [&](InstrId id) {
      return module[id].opcode == Opcode::Reduce || module[id].opcode == Opcode::ReduceWindow;
    });
  };
  return std::ranges::all_of(readers, shrinks) && std::ranges::any_of(readers, reduces);
}

bool isOuterProduct(const Subject& subject, const Instruction& value) {
  if (value.opcode != Opcode::Multiply) return false;
  const auto isSpread = [&](const Instruction& factor) {
    return factor.opcode == Opcode::Broadcast && subject.module.operand(factor, 0).shape.elementCount() > 1;
  };
  return isSpread(subject.producerOf(value, 0)) && isSpread(subject.producerOf(value, 1));
}

// In batches that stay in the cache, of rows that span as few leading dimensions as will do.
Change batchChange(const Shape& shape, const Device& device) {
  const std::int64_t room = device.isGpu() ? device.gpu().l2Bytes : device.cpu().l2Bytes;
  std::int64_t rows = 1;
  absl::Span<const std::int64_t> row = shape.dims;
  for (; !row.empty() && shape.byteSize() / rows > room; row.remove_prefix(1)) rows *= row.front();
  const std::int64_t batch =
      std::clamp<std::int64_t>(room / std::max<std::int64_t>(shape.byteSize() / rows, 1), 1, rows);
  return {absl::StrCat("Compute and reduce its ", formatCount(rows), " rows of [", absl::StrJoin(row, ","),
                       "] a batch at a time, so that they stay in the cache. If a vmap makes them, replace it."),
          absl::StrCat(
              "jax.lax.map(reduce_one_row, rows, batch_size=", std::bit_floor(static_cast<std::uint64_t>(batch)), ")")};
}

}  // namespace

std::vector<Finding> findReducedIntermediates(const Subject& subject) {
  const Module& module = subject.module;
  std::int64_t largestArgument = 0;
  for (const InstrId id : module.entryComputation().parameters)
    largestArgument = std::max(largestArgument, module[id].shape.byteSize());
  struct Stored {
    Repeated writers, withReaders;
  };
  std::map<Place, Stored> byPlace;
  for (const Subject::Kernel& kernel : subject.kernels()) {
    // An array of the size of the data, even in a wider type, is no surprise, and a rewrite must be worth its trouble.
    if (kernel.bytesAtPeak <= 2 * largestArgument ||
        static_cast<double>(kernel.bytesAtPeak) < 0.25 * subject.peakBytes())
      continue;
    std::vector<InstrId> readers = subject.readersOf(kernel.id);
    if (!isOnlyReduced(subject, kernel, readers)) continue;
    Stored& stored = byPlace[subject.placeOf(kernel.id)];
    stored.writers.add(kernel.id, {kernel.id});
    readers.push_back(kernel.id);
    stored.withReaders.add(kernel.id, readers);
  }
  std::vector<Finding> findings;
  for (const auto& [place, stored] : byPlace) {
    const auto& [writers, all] = stored;
    Finding& finding =
        findings.emplace_back(subject.finding("reduced-intermediate", place, all.kernels,
                                              subject.secondsOf(all.kernels), subject.bytesAtPeak(writers.kernels)));
    finding.kernels = writers.kernels;
    const Instruction& value = module[writers.example];
    finding.text = absl::StrCat(value.name, " stores the whole ", toString(value.shape), ", which is only reduced.",
                                writers.remark());
    if (isOuterProduct(subject, module[computerOf(module, value.id)])) {
      finding.changes.push_back({"It is a product of two broadcast arrays. If it is summed, that is a matrix product.",
                                 "jnp.einsum(\"ni,nj->ij\", a, b)  # For (a[:, :, None] * b[:, None, :]).sum(0)."});
    }
    const Shape& largest = *std::ranges::max(leavesOf(value.shape), {}, [](const ShapeLeaf& leaf) {
                              return leaf.shape->byteSize();
                            }).shape;
    finding.changes.push_back(batchChange(largest, subject.model.device()));
  }
  return findings;
}

}  // namespace fusescope::advice
