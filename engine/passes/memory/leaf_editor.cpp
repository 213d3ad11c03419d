#include "engine/passes/memory/leaf_editor.h"

#include <ranges>

namespace fusescope {

InstrId LeafEditor::holder(Place place, int slot) const {
  return place.user == InstrId::None ? edit_[place.computation].root : edit_[place.user].operands[slot];
}

InstrId LeafEditor::add(Place place, Instruction instruction, InstrId source) {
  if (!oldOrders_.contains(place.computation)) oldOrders_[place.computation] = edit_.instructions(place.computation);
  const InstrId id = edit_.add(place.computation, std::move(instruction), {source});
  added_[place].push_back(id);
  return id;
}

InstrId LeafEditor::element(Place place, InstrId tuple, std::int64_t index) {
  if (edit_[tuple].opcode == Opcode::Tuple) return edit_[tuple].operands[index];
  return add(place, makeGetTupleElement(edit_[tuple], index), tuple);
}

InstrId LeafEditor::extract(Place place, InstrId whole, const ShapeIndex& index) {
  for (const std::int64_t step : index) whole = element(place, whole, step);
  return whole;
}

InstrId LeafEditor::copy(Place place, InstrId source, const Shape& shape) {
  return add(place, makeInstruction(Opcode::Copy, shape, {source}), source);
}

InstrId LeafEditor::rebuild(Place place, InstrId whole, const Replacements& leaves) {
  return rebuild(place, whole, leaves, 0);
}

InstrId LeafEditor::rebuild(Place place, InstrId whole, const Replacements& leaves, int firstLeaf) {
  const Shape shape = edit_[whole].shape;
  if (!shape.isTuple()) return leaves.at(firstLeaf);
  std::vector<InstrId> elements;
  std::vector<Shape> shapes;
  for (const Shape& part : shape.elements) {
    const int end = firstLeaf + leafCount(part);
    const auto replaced = leaves.lower_bound(firstLeaf);
    const auto index = static_cast<std::int64_t>(elements.size());
    if (replaced == leaves.end() || replaced->first >= end) {
      elements.push_back(element(place, whole, index));
    } else {
      elements.push_back(part.isTuple() ? rebuild(place, element(place, whole, index), leaves, firstLeaf)
                                        : replaced->second);
    }
    shapes.push_back(edit_[elements.back()].shape);
    firstLeaf = end;
  }
  const InstrId tuple = add(place, makeInstruction(Opcode::Tuple, Shape::tuple(std::move(shapes)), elements), whole);
  if (edit_[whole].opcode == Opcode::Tuple) rebuiltTuples_.emplace_back(whole, tuple);
  return tuple;
}

void LeafEditor::replace(Place place, int slot, const Replacements& leaves) {
  const InstrId rebuilt = rebuild(place, holder(place, slot), leaves);
  if (place.user == InstrId::None) {
    edit_.setRoot(place.computation, rebuilt);
  } else {
    edit_.setOperand(place.user, slot, rebuilt);
  }
}

void LeafEditor::finish() {
  for (const auto& [old, fresh] : std::views::reverse(rebuiltTuples_)) {
    if (!edit_.contains(old) || !edit_.users(old).empty() || edit_.isRoot(old) || edit_.hasControlEdges(old)) continue;
    const std::string name = edit_[old].name;
    edit_.remove(old);
    if (edit_.contains(fresh)) edit_.rename(fresh, name);
  }
  for (const auto& [computation, oldOrder] : oldOrders_) {
    std::vector<InstrId> order;
    const auto append = [&](Place place) {
      if (const auto found = added_.find(place); found != added_.end()) {
        order.insert(order.end(), found->second.begin(), found->second.end());
      }
      if (place.user != InstrId::None) order.push_back(place.user);
    };
    for (const InstrId id : oldOrder) append({computation, id});
    append({computation, InstrId::None});
    std::erase_if(order, [&](InstrId id) { return !edit_.contains(id); });
    edit_.setOrder(computation, std::move(order));
  }
}

}  // namespace fusescope
