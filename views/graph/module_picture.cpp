#include "views/graph/module_picture.h"

#include <algorithm>

#include "views/core/format.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostChips = 3;

const Computation& bodyOf(const Module& module, const Instruction& fusion) {
  return module[fusion.attributes.computation(Attr::Calls)];
}

Picture::Node nodeFor(const Module& module, const Diagram::Node& source) {
  const Instruction& instruction = module[source.id];
  const NodeText text = nodeText(module, instruction);
  Picture::Node node{source.id, qs(text.title), qs(text.detail), qs(text.summary), source.group};
  node.opens = instruction.opcode == Opcode::Fusion || hasTrait(instruction.opcode, kControlFlow);

  const std::size_t named = source.operandStubs.size() > kMostChips ? kMostChips - 1 : source.operandStubs.size();
  for (std::size_t index = 0; index < named; ++index) {
    node.stubs.push_back(
        {.id = source.operandStubs[index], .text = qs(stubText(module, module[source.operandStubs[index]]))});
  }
  if (named < source.operandStubs.size())
    node.stubs.push_back({.text = "+" + countText(source.operandStubs.size() - named)});
  if (!source.userStubs.empty()) {
    node.stubs.push_back(
        {.id = source.userStubs.front(), .text = "→ " + qs(module[source.userStubs.front()].name), .isUser = true});
  }
  if (source.userStubs.size() > 1)
    node.stubs.push_back({.text = "+" + countText(source.userStubs.size() - 1), .isUser = true});
  return node;
}

void indexNodes(ModulePicture& picture, const Module& module, const Diagram& diagram) {
  picture.nodeById.assign(module.instructionIdLimit(), -1);
  picture.hostById.assign(module.instructionIdLimit(), -1);
  for (int index = static_cast<int>(diagram.nodes.size()) - 1; index >= 0; --index) {
    std::vector<InstrId> inside{diagram.nodes[index].id};
    while (!inside.empty()) {
      const Instruction& instruction = module[inside.back()];
      inside.pop_back();
      picture.nodeById[indexOf(instruction.id)] = index;
      if (instruction.opcode != Opcode::Fusion) continue;
      const std::vector<InstrId>& members = bodyOf(module, instruction).instructions;
      inside.insert(inside.end(), members.begin(), members.end());
    }
    for (const InstrId stub : diagram.nodes[index].operandStubs) {
      picture.hostById[indexOf(stub)] = index;
      // The value that a broadcast spreads, or the tuple that an element comes from, has no chip of its own.
      for (InstrId id = stub; module[id].opcode == Opcode::Broadcast || module[id].opcode == Opcode::GetTupleElement;) {
        id = module[id].operands.front();
        if (std::exchange(picture.hostById[indexOf(id)], index) >= 0) break;
      }
    }
  }
  for (const Diagram::Group& group : diagram.groups) {
    if (group.planned) continue;
    const Instruction& fusion = module[group.fusion];
    const Computation& body = bodyOf(module, fusion);
    picture.nodeById[indexOf(fusion.id)] = picture.nodeOf(body.root);
    for (const InstrId parameter : body.parameters) picture.hostById[indexOf(parameter)] = picture.nodeOf(body.root);
  }
}

}  // namespace

ModulePicture pictureOf(const Trace& trace, int step, CompId computation, const DiagramOptions& options,
                        bool withDestinations) {
  const Module& module = trace[step].module;
  ModulePicture picture;
  picture.step = step;
  if (withDestinations) picture.destinations = trace.destinations(step + 1);
  const Diagram diagram = drawComputation(module, computation, options, *picture.destinations);
  for (const Diagram::Node& node : diagram.nodes) picture.nodes.push_back(nodeFor(module, node));
  for (const Diagram::Edge& edge : diagram.edges) picture.edges.push_back({edge.from, edge.to, edge.bytes});
  for (const Diagram::Group& group : diagram.groups) {
    const Instruction& fusion = trace[step + (group.planned ? 1 : 0)].module[group.fusion];
    picture.clusters.push_back({.id = group.fusion, .title = qs(fusion.name), .folds = !group.planned});
  }
  picture.total = diagram.total;
  picture.chosen = diagram.chosen;
  picture.first = diagram.first;
  picture.previous = diagram.previous;
  picture.next = diagram.next;
  indexNodes(picture, module, diagram);
  return picture;
}

}  // namespace fusescope
