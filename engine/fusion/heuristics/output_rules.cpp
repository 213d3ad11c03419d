#include "engine/fusion/heuristics/output_rules.h"

#include <algorithm>

#include "engine/fusion/in_place.h"
#include "engine/fusion/legality.h"

namespace fusescope {
namespace {

constexpr std::int64_t kSmallValueBytes = 1024;

bool sameButForType(const Shape& a, const Shape& b) {
  return a.dims == b.dims && a.minorToMajor == b.minorToMajor &&
         std::ranges::equal(a.elements, b.elements, sameButForType);
}

Dims sizesInMemory(const Shape& shape) {
  Dims sizes;
  for (const std::int64_t dim : shape.minorToMajor) {
    if (shape.dims[dim] != 1) sizes.push_back(shape.dims[dim]);
  }
  return sizes;
}

// Some reshape or transpose between the two moves no data.
bool sameInMemory(const Shape& a, const Shape& b) {
  if (!a.isArray() || !b.isArray() || a.elementCount() != b.elementCount()) return false;
  return (a.isRowMajor() && b.isRowMajor()) || sizesInMemory(a) == sizesInMemory(b);
}

bool sameReduction(const Module& module, const Instruction& a, const Instruction& b, RuleRevision revision) {
  if (revision == RuleRevision::Today) {
    const ReductionGeometry first = *unnestedReduction(module, a, revision);
    const ReductionGeometry second = *unnestedReduction(module, b, revision);
    return first.isRow == second.isRow && first.sizes == second.sizes;
  }
  return a.attributes.dimensions() == b.attributes.dimensions() && a.shape == b.shape &&
         module.operand(a, 0).shape == module.operand(b, 0).shape;
}

// The one tiled transpose that only elementwise ops and bitcasts follow, or null.
const Instruction* transposeBehindElementwise(const Module& module, const KernelBody& body) {
  constexpr std::uint8_t kDirect = 1;
  constexpr std::uint8_t kIndirect = 2;
  std::vector<std::uint8_t> paths(body.members.size());
  for (const auto& output : body.outputs) paths[output.member] = kDirect;
  const Instruction* found = nullptr;
  for (std::size_t i = 0; i < body.members.size(); ++i) {
    const Instruction& member = module[body.members[i].id];
    if ((paths[i] & kDirect) != 0 && tiledTranspose(module, member)) {
      if (found != nullptr || paths[i] != kDirect) return nullptr;
      found = &member;
    }
    const bool passesOn = member.opcode == Opcode::Bitcast || isElementwise(module, member);
    for (const KernelBody::Source& source : body.members[i].operands) {
      if (source.inside()) paths[source.member] |= passesOn ? paths[i] : kIndirect;
    }
  }
  return found;
}

// A loop that ends in a transpose joins other plain loops only, even if it is too thin to be tiled.
bool repels(const KernelLoop& loop, const KernelLoop& other) {
  return loop.hero->opcode == Opcode::Transpose && (other.reduces || other.transpose);
}

const Instruction* onlySlice(const GroupGraph& graph, GroupId reader, InstrId value) {
  const auto& uses = graph[reader].findOperand(value)->uses;
  if (uses.size() != 1) return nullptr;
  const Instruction& user = graph[graph[reader].members[uses.front().member].id];
  return user.opcode == Opcode::Slice ? &user : nullptr;
}

}  // namespace

KernelLoop loopOf(const GroupGraph& graph, GroupId id, RuleRevision revision) {
  const Module& module = graph.module();
  const Group& group = graph[id];
  const Instruction& root = graph.rootOf(id);
  KernelLoop loop{.hero = &root, .shape = &root.shape, .inPlaceUpdate = inPlaceUpdate(module, group)};
  for (std::size_t i = 0; i < group.outputs.size() && !loop.reduces && !loop.transpose; ++i) {
    const Instruction& hero = module[group.members[heroOf(module, group, i, revision)].id];
    loop.reduces = unnestedReduction(module, hero, revision).has_value();
    if (revision == RuleRevision::Today) loop.transpose = tiledTranspose(module, hero);
    if (!loop.reduces && !loop.transpose) continue;
    loop.hero = &hero;
    loop.shape = &module.operand(hero, 0).shape;
  }
  const bool today = revision == RuleRevision::Today;
  if (today && !loop.reduces && !loop.transpose && group.kind == FusionKind::Input) {
    if (const Instruction* hero = transposeBehindElementwise(module, group)) {
      loop.transpose = tiledTranspose(module, *hero);
      loop.hero = hero;
      loop.shape = &module.operand(*hero, 0).shape;
    }
  }
  loop.eligible = checkFusible(graph, id);
  if (loop.eligible.allowed() && root.shape.isTuple() && !(today && loop.reduces))
    loop.eligible = {Reason::TupleResult, root.id};
  const bool elementwise = !group.isFusion() && isLoopOp(module, root) && isElementwise(module, root);
  if (loop.eligible.allowed() && !loop.reduces && !loop.transpose && group.kind != FusionKind::Loop && !elementwise) {
    const bool loops = isLoopOp(module, root) || root.opcode == Opcode::Reduce || root.opcode == Opcode::ReduceWindow;
    loop.eligible = loops ? Verdict{Reason::NotARoot, root.id} : refuseOutsideLoop(graph, id);
  }
  return loop;
}

Verdict checkLoopsAgree(const Module& module, const KernelLoop& first, const KernelLoop& second,
                        RuleRevision revision) {
  bool agree = sameButForType(*first.shape, *second.shape) ||
               (revision == RuleRevision::Today && sameInMemory(*first.shape, *second.shape));
  if (first.reduces && second.reduces) {
    agree = agree && sameReduction(module, *first.hero, *second.hero, revision);
  } else if (first.transpose && second.transpose) {
    agree = agree && first.transpose->dims == second.transpose->dims &&
            first.transpose->permutation == second.transpose->permutation;
  } else if ((first.reduces && second.transpose) || (first.transpose && second.reduces) ||
             (revision == RuleRevision::Today && (repels(first, second) || repels(second, first)))) {
    agree = false;
  }
  return agree ? Verdict{} : Verdict{Reason::ShapeMismatch, first.hero->id};
}

Verdict checkSlicesMeet(const GroupGraph& graph, GroupId first, GroupId second, InstrId value) {
  const Shape& shape = graph[value].shape;
  if (!shape.isArray() || shape.byteSize() < kSmallValueBytes) return {};
  const Instruction* a = onlySlice(graph, first, value);
  const Instruction* b = a ? onlySlice(graph, second, value) : nullptr;
  if (!b) return {};
  const bool meet = std::ranges::equal(a->attributes.slice(), b->attributes.slice(), [](const auto& x, const auto& y) {
    return x.start < y.limit && y.start < x.limit;
  });
  return meet ? Verdict{} : Verdict{Reason::DisjointSlices, value};
}

}  // namespace fusescope
