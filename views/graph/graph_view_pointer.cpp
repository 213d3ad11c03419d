// What the graph view does with the pointer: picking, opening, menus and tooltips.

#include <QClipboard>
#include <QGuiApplication>
#include <QMenu>
#include <QScopedValueRollback>
#include <algorithm>
#include <limits>
#include <tuple>

#include "engine/hlo/source_location.h"
#include "views/core/format.h"
#include "views/core/glossary.h"
#include "views/graph/graph_view.h"

namespace fusescope {
namespace {

QString menuName(const std::string& name) { return shortened(qs(name), 40).replace('&', "&&"); }

// Up and down follow edges, to the nearest operand or user. Otherwise it is the nearest node that way, or -1.
int neighbourOf(const Picture& picture, int node, int key) {
  const QPointF way = key == Qt::Key_Up     ? QPointF(0, -1)
                      : key == Qt::Key_Down ? QPointF(0, 1)
                                            : QPointF(key == Qt::Key_Left ? -1 : 1, 0);
  std::set<int> joined;
  for (const Picture::Edge& edge : picture.edges) {
    if (way.y() != 0 && (edge.from == node || edge.to == node)) joined.insert({edge.from, edge.to});
  }
  std::tuple<bool, double, int> best{true, std::numeric_limits<double>::infinity(), -1};
  for (int other = 0; other < picture.nodes.size(); ++other) {
    const QPointF offset = picture.nodes[other].rect.center() - picture.nodes[node].rect.center();
    const double ahead = QPointF::dotProduct(offset, way);
    if (ahead > 1)
      best = std::min(best, {!joined.contains(other), ahead + 3 * (offset - way * ahead).manhattanLength(), other});
  }
  return std::get<int>(best);
}

}  // namespace

Selection GraphView::selectionOf(int side, const Hit& hit) const {
  const ModulePicture* picture = panes_->scene().panes[side].picture.get();
  if (picture == nullptr || !isUpToDate()) return {};
  switch (hit.kind) {
    case Hit::Kind::Nothing:
      break;
    case Hit::Kind::Node:
    case Hit::Kind::Opener:
      return {.id = picture->nodes[hit.index].id, .step = picture->step};
    case Hit::Kind::Stub:
      return {.id = picture->nodes[hit.index].stubs[hit.stub].id, .step = picture->step};
    case Hit::Kind::Edge:
      return {picture->nodes[picture->edges[hit.index].from].id, picture->nodes[picture->edges[hit.index].to].id,
              picture->step};
    case Hit::Kind::Cluster:
    case Hit::Kind::ClusterFolder:
      return {.id = picture->clusters[hit.index].id,
              .step = picture->step + (picture->clusters[hit.index].folds ? 0 : 1)};
  }
  return {};
}

void GraphView::pick(int side, const Hit& hit, Qt::KeyboardModifiers modifiers) {
  if (!isUpToDate()) return;
  if (hit.kind == Hit::Kind::Opener || hit.kind == Hit::Kind::ClusterFolder) {
    open(side, hit);
    return;
  }
  const Selection selection = selectionOf(side, hit);
  const bool pairs =
      modifiers.testAnyFlags(Qt::ShiftModifier | Qt::ControlModifier) && !selection.empty() && !selection.isPair();
  // What was clicked is in view already, except for the far end of a stub.
  const QScopedValueRollback picking(
      picking_, pairs || hit.kind != Hit::Kind::Stub || panes_->scene().panes[side].picture->nodeOf(selection.id) < 0);
  pairs ? pairWith(selection) : context().select(selection);
}

void GraphView::handleKey(int side, int key) {
  const ModulePicture* picture = panes_->scene().panes[side].picture.get();
  if (!isUpToDate() || picture->nodes.empty()) return;
  const std::vector<InstrId> selected = state().selectedAt(picture->step);
  const int node = selected.empty() ? -1 : picture->nodeShowing(selected.front());
  if (node < 0) {
    const std::vector<Anchor> inView = panes_->anchors();
    if (!inView.empty()) context().select({.id = inView.front().id, .step = inView.front().step});
  } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
    const int cluster = picture->nodes[node].cluster;
    open(side, cluster >= 0 && picture->clusters[cluster].folds ? Hit{Hit::Kind::ClusterFolder, cluster}
                                                                : Hit{Hit::Kind::Node, node});
  } else if (const int next = neighbourOf(*picture, node, key); next >= 0) {
    context().select({.id = picture->nodes[next].id, .step = picture->step});
  }
}

void GraphView::pairWith(const Selection& other) {
  const std::vector<InstrId> firsts = state().selectedAt(other.step);
  if (firsts.empty() || firsts.front() == other.id) {
    context().select(other);
  } else {
    context().select({firsts.front(), other.id, other.step});
  }
}

void GraphView::toggleFolding(InstrId fusion) {
  if (diagram_.toggled.erase(fusion) == 0) diagram_.toggled.insert(fusion);
  rebuild(Goal::Stay, fusion);
}

void GraphView::open(int side, const Hit& hit) {
  const Selection target = selectionOf(side, hit);
  if (target.empty() || target.isPair()) return;
  const Module& module = state().trace[target.step].module;
  const Instruction& instruction = module[target.id];
  const Callees callees = instruction.callees();
  if (hit.kind == Hit::Kind::Stub) {
    diagram_.pinned.insert(target.id);
    rebuild(Goal::Stay, panes_->scene().panes[side].picture->nodes[hit.index].id);
  } else if (instruction.opcode == Opcode::Fusion && instruction.parent == panes_->scene().computation) {
    toggleFolding(target.id);
  } else if (!callees.empty()) {
    const CompId largest =
        std::ranges::max(callees, {}, [&](CompId callee) { return module[callee].instructions.size(); });
    context().select({.id = module[largest].root, .step = target.step});
  }
}

void GraphView::showMenu(int side, const Hit& hit, QPoint position) {
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  // Its entries name instructions of the trace as it is now.
  connect(&context(), &Context::changed, menu, &QMenu::close);
  const Selection target = selectionOf(side, hit);
  if (target.isPair()) {
    menu->addAction("Why Fused or Not?", this, [this, target] { context().select(target); });
  } else if (!target.empty()) {
    addEntriesFor(*menu, side, hit);
  } else {
    for (QAction* command : commands_) command == nullptr ? void(menu->addSeparator()) : menu->addAction(command);
  }
  for (const auto& add : menuEntries_) {
    if (!target.empty()) add(*menu, target);
  }
  menu->popup(position);
}

void GraphView::addEntriesFor(QMenu& menu, int side, const Hit& hit) {
  const Selection target = selectionOf(side, hit);
  const Module& module = state().trace[target.step].module;
  const Instruction& instruction = module[target.id];
  if (const std::vector<InstrId> others = state().selectedAt(target.step);
      !others.empty() && others.front() != target.id) {
    menu.addAction("Why Fused or Not with " + menuName(module[others.front()].name) + "?", this,
                   [this, target] { pairWith(target); });
  }
  if (hit.kind == Hit::Kind::Stub) {
    const Picture::Node& node = panes_->scene().panes[side].picture->nodes[hit.index];
    const Selection edge = node.stubs[hit.stub].isUser ? Selection{node.id, target.id, target.step}
                                                       : Selection{target.id, node.id, target.step};
    menu.addAction("Why Fused or Not along This Edge?", this, [this, edge] { context().select(edge); });
    menu.addAction("Draw in Full", this, [this, side, hit] { open(side, hit); });
  } else if (instruction.opcode == Opcode::Fusion && instruction.parent == panes_->scene().computation) {
    menu.addAction(diagram_.unfolds(target.id) ? "Fold" : "Unfold", this, [this, target] { toggleFolding(target.id); });
  } else {
    for (const CompId callee : instruction.callees()) {
      const Selection root{.id = module[callee].root, .step = target.step};
      menu.addAction("Go into " + menuName(module[callee].name), this, [this, root] { context().select(root); });
    }
  }
  menu.addSeparator();
  for (const QString view : {"Text", "Kernels"}) {
    menu.addAction("Show in " + view, this, [this, target, view] {
      context().select(target);
      Q_EMIT context().viewRequested(view.toLower());
    });
  }
  menu.addAction("Copy Name", this, [name = qs(instruction.name)] { QGuiApplication::clipboard()->setText(name); });
}

QString GraphView::describe(int side, const Hit& hit) const {
  const Selection target = selectionOf(side, hit);
  if (target.empty()) return {};
  const Module& module = state().trace[target.step].module;
  const Instruction& instruction = module[target.id];
  const QString value =
      shapeText(instruction.shape) + ", " + bytesText(static_cast<double>(instruction.shape.byteSize()));
  if (target.isPair()) {
    return qs(instruction.name) + " → " + qs(module[target.partner].name) + '\n' + value +
           "\nClick to see why they are or are not in one kernel.";
  }
  QStringList lines{qs(instruction.name) + " = " + operationText(module, instruction), value};
  lines << glossOpcode(qs(instruction.opcodeName()));
  if (instruction.metadata != nullptr) lines << shortened(qs(instruction.metadata->opName), 100);
  lines << qs(sourceLine(module, instruction));
  if (hit.kind == Hit::Kind::Stub) lines << "Click to go to it, or double-click to draw it in full.";
  lines.removeAll(QString());
  return lines.join('\n');
}

}  // namespace fusescope
