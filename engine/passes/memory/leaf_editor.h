#pragma once

#include <map>
#include <vector>

#include "engine/hlo/editor.h"

namespace fusescope {

// Puts copies in place of single arrays inside an operand or a root, however deep in tuples they lie, and keeps the
// order of everything else, which may be a schedule.
class LeafEditor {
 public:
  // Just before `user`, or at the very end of `computation` if that is None.
  struct Place {
    CompId computation = CompId::None;
    InstrId user = InstrId::None;
    auto operator<=>(const Place&) const = default;
  };
  using Replacements = std::map<int, InstrId>;  // By leaf number.

  explicit LeafEditor(Editor& edit) : edit_(edit) {}

  // The operand in that slot, or the root.
  InstrId holder(Place place, int slot) const;
  // An instruction that gives just the array at `index`.
  InstrId extract(Place place, InstrId whole, const ShapeIndex& index);
  InstrId copy(Place place, InstrId source, const Shape& shape);
  // `whole` with those leaves replaced.
  InstrId rebuild(Place place, InstrId whole, const Replacements& leaves);
  // Rebuilds holder(place, slot), and uses the result in its place.
  void replace(Place place, int slot, const Replacements& leaves);
  // Removes the tuples that were replaced, and settles the order.
  void finish();

 private:
  InstrId add(Place place, Instruction instruction, InstrId source);
  InstrId element(Place place, InstrId tuple, std::int64_t index);
  InstrId rebuild(Place place, InstrId whole, const Replacements& leaves, int firstLeaf);

  Editor& edit_;
  std::map<CompId, std::vector<InstrId>> oldOrders_;
  std::map<Place, std::vector<InstrId>> added_;
  std::vector<std::pair<InstrId, InstrId>> rebuiltTuples_;  // Old and new, inner ones first.
};

}  // namespace fusescope
