#include "views/graph/module_picture.h"

#include <QStringList>
#include <algorithm>

#include "views/core/format.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostChips = 3;

bool isOperation(const Instruction& instruction) {
  return instruction.opcode != Opcode::Parameter && instruction.opcode != Opcode::Constant &&
         instruction.opcode != Opcode::Tuple;
}

const Computation& bodyOf(const Module& module, const Instruction& fusion) {
  return module[fusion.attributes.computation(Attr::Calls)];
}

// A scalar constant's value, or nothing.
QString valueText(const Instruction& instruction) {
  if (instruction.literal == nullptr || !instruction.shape.isScalar()) return {};
  if (isFloat(instruction.shape.type)) return QString::number(instruction.literal->real(0), 'g', 4);
  return qs(elementToString(*instruction.literal, 0));
}

QString stubText(const Module& module, const Instruction& instruction) {
  const bool spreads = instruction.opcode == Opcode::Broadcast;
  const Instruction& source = spreads ? module.operand(instruction, 0) : instruction;
  const QString value = valueText(source);
  if (value.isEmpty()) return qs(instruction.name);
  return spreads ? "[" + value + " …]" : value;
}

// The distinct opcodes of a fusion's body, the costly ones first.
QString bodySummary(const Module& module, const Instruction& fusion) {
  std::vector<Opcode> opcodes;
  for (const InstrId id : bodyOf(module, fusion).instructions) {
    if (isOperation(module[id]) && std::ranges::count(opcodes, module[id].opcode) == 0)
      opcodes.push_back(module[id].opcode);
  }
  std::ranges::stable_sort(opcodes, {}, [](Opcode opcode) {
    return !hasTrait(opcode, kCheap) ? 0 : hasTrait(opcode, kElementwise) ? 1 : 2;
  });
  QStringList names;
  for (const Opcode opcode : opcodes) {
    const QString name = qs(Instruction{.opcode = opcode}.opcodeName());
    if (!names.isEmpty() && names.join(", ").size() + name.size() > 25) return names.join(", ") + ", …";
    names << name;
  }
  return names.join(", ");
}

Picture::Node nodeFor(const Module& module, const Diagram::Node& source) {
  const Instruction& instruction = module[source.id];
  Picture::Node node{.id = source.id, .title = qs(instruction.name), .cluster = source.group};
  node.detail = operationText(module, instruction) + "  " + shapeText(instruction.shape);
  if (instruction.opcode == Opcode::Fusion) {
    node.detail = countText(operationCount(module, instruction), "op") + "  " + shapeText(instruction.shape);
    node.summary = bodySummary(module, instruction);
  }
  node.opens = instruction.opcode == Opcode::Fusion || hasTrait(instruction.opcode, kControlFlow);

  const std::size_t named = source.operandStubs.size() > kMostChips ? kMostChips - 1 : source.operandStubs.size();
  for (std::size_t index = 0; index < named; ++index) {
    node.stubs.push_back(
        {.id = source.operandStubs[index], .text = stubText(module, module[source.operandStubs[index]])});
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

QString shapeText(const Shape& shape) {
  if (shape.isTuple() && shape.elements.size() > 3)
    return "tuple of " + countText(static_cast<std::int64_t>(shape.elements.size()));
  return shortened(qs(toString(shape)), 120);
}

QString operationText(const Module& module, const Instruction& instruction) {
  QString opcode = qs(instruction.opcodeName());
  const Attributes& attributes = instruction.attributes;
  switch (instruction.opcode) {
    case Opcode::Parameter:
      return opcode + ' ' + QString::number(instruction.parameterNumber);
    case Opcode::Constant:
      return (opcode + ' ' + valueText(instruction)).trimmed();
    case Opcode::GetTupleElement:
      return "element " + QString::number(attributes.integer(Attr::Index));
    case Opcode::Compare:
      return opcode + ' ' + qs(attributes.text(Attr::Direction));
    case Opcode::CustomCall:
      return qs(attributes.text(Attr::CustomCallTarget));
    case Opcode::Fusion:
      return opcode + ' ' + qs(attributes.text(Attr::Kind));
    case Opcode::Reduce: {
      const Instruction& reducer = module.rootOf(attributes.computation(Attr::ToApply));
      return hasTrait(reducer.opcode, kCommutative) ? opcode + ' ' + qs(reducer.opcodeName()) : opcode;
    }
    default:
      return opcode;
  }
}

int operationCount(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Fusion) return 1;
  return static_cast<int>(std::ranges::count_if(bodyOf(module, instruction).instructions,
                                                [&](InstrId id) { return isOperation(module[id]); }));
}

ModulePicture pictureOf(const Trace& trace, int step, CompId computation, const DiagramOptions& options,
                        bool withDestinations) {
  const Module& module = trace[step].module;
  ModulePicture picture;
  picture.step = step;
  if (withDestinations) picture.destinations = fusionDestinations(module, trace[step + 1]);
  const Diagram diagram = drawComputation(module, computation, options, picture.destinations);
  for (const Diagram::Node& node : diagram.nodes) picture.nodes.push_back(nodeFor(module, node));
  for (const Diagram::Edge& edge : diagram.edges) picture.edges.push_back({edge.from, edge.to, edge.bytes});
  for (const Diagram::Group& group : diagram.groups) {
    const Instruction& fusion = trace[step + (group.planned ? 1 : 0)].module[group.fusion];
    picture.clusters.push_back({.id = group.fusion, .title = qs(fusion.name), .folds = !group.planned});
  }
  picture.total = diagram.total;
  picture.first = diagram.first;
  picture.previous = diagram.previous;
  picture.next = diagram.next;
  indexNodes(picture, module, diagram);
  return picture;
}

}  // namespace fusescope
