#include <algorithm>

#include "engine/passes/expand/expand.h"
#include "engine/passes/expand/terms.h"
#include "engine/passes/simplify/rewriting.h"

namespace fusescope {
namespace terms {
namespace {

// Past these, a topk sorts the whole row anyway.
constexpr std::int64_t kMostKept = 128;
constexpr std::int64_t kFewestForEachKept = 32;
constexpr int kDeepestKey = 6;

// How far from the front of its rows a result is read, and how far from their back.
struct Reach {
  std::int64_t front = 0, back = 0;
};

Reach reachOf(const Editor& edit, InstrId id, std::int64_t length) {
  Reach all = edit.isRoot(id) ? Reach{length, length} : Reach();
  for (const InstrId user : edit.users(id)) {
    const Instruction& it = edit[user];
    Reach one = {length, length};
    if (it.opcode == Opcode::Slice) {
      one = {it.attributes.slice().back().limit, length - it.attributes.slice().back().start};
    } else if (it.opcode == Opcode::GetTupleElement || it.opcode == Opcode::Reverse) {
      one = reachOf(edit, user, length);
      if (std::ranges::count(it.attributes.dimensions(), it.shape.rank() - 1) > 0) std::swap(one.front, one.back);
    }
    all = {std::max(all.front, one.front), std::max(all.back, one.back)};
  }
  return all;
}

// Whether `x` is to the comparator's first parameter what `y` is to its second.
bool isSameKey(const Editor& edit, InstrId x, InstrId y, int depth = 0) {
  const Instruction& first = edit[x];
  const Instruction& second = edit[y];
  const std::vector<InstrId>& parameters = edit[first.parent].parameters;
  if (first.opcode == Opcode::Parameter) return x == parameters[0] && y == parameters[1];
  if (first.opcode != second.opcode || first.shape != second.shape || !first.shape.isScalar()) return false;
  if (first.opcode == Opcode::Constant) return first.literal && second.literal && *first.literal == *second.literal;
  return depth < kDeepestKey && hasTrait(first.opcode, kElementwise) && !hasTrait(first.opcode, kSideEffect) &&
         first.callees().empty() && first.attributes == second.attributes &&
         std::ranges::equal(
             first.operands, second.operands, [&](InstrId a, InstrId b) { return isSameKey(edit, a, b, depth + 1); });
}

Term keysOf(InstrId formula, Term values) {
  const Instruction it = values.origin->edit[formula];
  if (it.opcode == Opcode::Parameter) return values;
  if (it.opcode == Opcode::Constant) return spread(values.beside(makeConstant(*it.literal)), values.dims());
  Terms operands;
  for (const InstrId operand : it.operands) operands.push_back(keysOf(operand, values));
  return apply(it.opcode, Shape::array(it.shape.type, values.dims()), operands, it.attributes);
}

void shorten(const Origin& origin) {
  const Editor& edit = origin.edit;
  const Instruction sort = edit[origin.id];
  const Shape given = edit[sort.operands[0]].shape;
  const std::int64_t length = given.dims.back();
  const Reach reach = reachOf(edit, sort.id, length);
  const std::int64_t kept = std::min(reach.front, reach.back);
  const Instruction order = edit.module().rootOf(sort.attributes.computation(Attr::ToApply));
  const absl::string_view direction = order.attributes.text(Attr::Direction);
  if (sort.attributes.dimensions()[0] != given.rank() - 1 || !given.isFilled() || kept == 0 || kept > kMostKept ||
      kept * kFewestForEachKept > length || length >= std::int64_t{1} << 31 ||
      (direction != "LT" && direction != "GT") || !isSameKey(edit, order.operands[0], order.operands[1]))
    return;
  // A topk puts minus zero before zero, which a plain comparison lets only a sort that is not stable do.
  const ElementType keyType = edit[order.operands[0]].shape.type;
  const absl::string_view comparison = order.attributes.text(Attr::CompareType);
  const bool isTotal = isInteger(keyType) || comparison == "TOTALORDER";
  if (!isTotal && (!isFloat(keyType) || sort.attributes.flag(Attr::IsStable))) return;

  const bool fromBack = reach.back < reach.front;
  const auto oriented = [&](Term x) { return fromBack ? reverse(x, 1) : x; };
  const Dims rows = {given.elementCount() / length, length};
  const Term keys = oriented(keysOf(order.operands[0], reshape({&origin, sort.operands[0]}, rows)));
  const Shape few = Shape::array(ElementType::S32, {rows[0], kept});
  Term places =
      element(apply(Opcode::Topk, Shape::tuple({Shape::array(keyType, few.dims), few}), {keys},
                    Attributes().setInteger(Attr::K, kept).setInteger(Attr::Largest, (direction == "GT") != fromBack)),
              1);
  if (fromBack) places = like(places, static_cast<double>(length - 1)) - oriented(places);
  Dims dims = given.dims;
  dims.back() = kept;
  Terms results;
  for (const InstrId operand : sort.operands) {
    const Term picked = reshape(rowsOf(reshape({&origin, operand}, {rows[0], length, 1}), places), dims);
    results.push_back(padded(picked, -1, fromBack ? length - kept : 0, fromBack ? 0 : length - kept));
  }
  replaceOrigin(sort.shape.isTuple() ? tuple(results) : results.front());
}

}  // namespace
}  // namespace terms

absl::Status shortenSorts(Editor& edit) {
  return forEachSequential(edit, [&](const Instruction& it) {
    if (it.opcode == Opcode::Sort && isPlain(edit, it)) terms::shorten({edit, it.id});
  });
}

}  // namespace fusescope
