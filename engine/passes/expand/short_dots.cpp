#include <algorithm>

#include "engine/base/limits.h"
#include "engine/kernel/schedule/digits.h"
#include "engine/passes/expand/expand.h"
#include "engine/passes/expand/terms.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace terms {
namespace {

constexpr std::int64_t kMostTermsInShortDot = 4;

// With the result's dimensions, of which the other operand's have size 1, and a last one for the terms.
Term factorsOf(Term operand, DimSpan batch, DimSpan summed, std::int64_t firstFree, DimSpan result) {
  const Dims free = ir::otherDimensions(operand.rank(), batch, summed);
  Dims order(batch.begin(), batch.end());
  order.insert(order.end(), free.begin(), free.end());
  order.insert(order.end(), summed.begin(), summed.end());
  Dims dims(result.size(), 1);
  std::copy_n(result.begin(), batch.size(), dims.begin());
  std::copy_n(result.begin() + firstFree, free.size(), dims.begin() + firstFree);
  dims.push_back(product(operand.dims()) / product(dims));
  return reshape(transpose(operand, order), dims);
}

void expandIfShort(const Origin& origin) {
  const Instruction dot = origin.edit[origin.id];
  Term left{&origin, dot.operands[0]};
  Term right{&origin, dot.operands[1]};
  const DimSpan batch = dot.attributes.ints(Attr::LhsBatchDims);
  const DimSpan summed = dot.attributes.ints(Attr::LhsContractingDims);
  const std::int64_t count = product(left.dims(), summed);
  const auto isAlike = [&](Term x) { return x.type() == dot.shape.type && x.shape().isFilled(); };
  if (count > kMostTermsInShortDot || !isAlike(left) || !isAlike(right)) return;
  right = factorsOf(right, dot.attributes.ints(Attr::RhsBatchDims), dot.attributes.ints(Attr::RhsContractingDims),
                    left.rank() - std::ssize(summed), dot.shape.dims);
  left = factorsOf(left, batch, summed, std::ssize(batch), dot.shape.dims);
  const auto factor = [&](Term all, std::int64_t term) {
    Dims dims = all.dims();
    dims.pop_back();
    return spread(reshape(slice(all, -1, term, term + 1), dims), dot.shape.dims);
  };
  Term sum = factor(left, 0) * factor(right, 0);
  for (std::int64_t term = 1; term < count; ++term) sum = sum + factor(left, term) * factor(right, term);
  // A dot starts from zero, and so never gives minus zero.
  replaceOrigin(zeroIf(compare(sum, "EQ", 0), sum));
}

}  // namespace
}  // namespace terms

absl::Status expandShortDots(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& it) {
    // Narrower products would be rounded before they are summed.
    if (it.opcode == Opcode::Dot && it.operands.size() == 2 && isFloat(it.shape.type) &&
        bitWidth(it.shape.type) >= 32 && !it.attributes.has(Attr::Algorithm) && it.shape.rank() < limits::kRank &&
        isPlain(edit, it))
      terms::expandIfShort({edit, it.id});
  });
}

}  // namespace fusescope
