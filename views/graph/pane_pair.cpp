#include "views/graph/pane_pair.h"

#include <QLabel>
#include <QVBoxLayout>
#include <algorithm>

#include "views/core/view.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostAnchors = 8;
constexpr double kSmallestPairZoom = 0.45;

double distance(QPointF a, QPointF b) { return QLineF(a, b).length(); }

}  // namespace

PanePair::PanePair(QWidget* parent) : QSplitter(parent) {
  setChildrenCollapsible(false);
  setHandleWidth(1);
  for (const int side : {Scene::kBefore, Scene::kAfter}) {
    auto* pane = new QWidget;
    auto* column = new QVBoxLayout(pane);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(titles_[side] = fillingLabel("pane"));
    column->addWidget(canvases_[side] = new Canvas, 1);
    canvases_[side]->setObjectName(side == Scene::kBefore ? "before" : "after");
    canvases_[side]->setAccessibleName(side == Scene::kBefore ? "Graph before the pass" : "Graph after the pass");
    pane->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Expanding);
    pane->setMinimumWidth(140);
    addWidget(pane);
    setStretchFactor(side, 1);
    connect(canvases_[side], &Canvas::cameraMoved, this, [this, side](QPointF shift) { follow(side, shift); });
    connect(canvases_[side], &Canvas::clicked, this, [this, side] { leader_ = side; });
  }
  widget(Scene::kBefore)->hide();
  // Anchoring during a drag would make the other pane jump, so it follows the hand and settles afterwards.
  rest_.setSingleShot(true);
  rest_.setInterval(220);
  connect(&rest_, &QTimer::timeout, this, [this] { align(leader(), -1, Canvas::Motion::Glide); });
}

int PanePair::leader() const { return scene_.panes[leader_].picture ? leader_ : 1 - leader_; }

void PanePair::clear(const QString& message) {
  scene_ = {};
  widget(Scene::kBefore)->hide();
  widget(Scene::kAfter)->show();
  titles_[Scene::kAfter]->clear();
  for (Canvas* canvas : canvases_) canvas->setMessage(message);
}

bool PanePair::setScene(Scene scene, const std::array<QString, 2>& titles) {
  const double zoom = canvases_[leader()]->camera().zoom;
  const bool wasSplit = !widget(0)->isHidden() && !widget(1)->isHidden();
  scene_ = std::move(scene);
  rest_.stop();
  for (const int side : {Scene::kBefore, Scene::kAfter}) {
    Scene::Pane& pane = scene_.panes[side];
    widget(side)->setVisible(pane.step >= 0);
    titles_[side]->setText(titles[side]);
    pane.picture ? canvases_[side]->setPicture(pane.picture, std::move(pane.styling))
                 : canvases_[side]->setMessage(pane.message);
  }
  refresh();
  if (!wasSplit) setSizes({width(), width()});

  for (const int side : {leader(), 1 - leader()}) {
    const Scene::Pane& pane = scene_.panes[side];
    if (pane.anchorNode < 0) continue;
    // A pane that has become narrower must still hold its anchor.
    const double reach =
        std::max(0.0, canvases_[side]->width() - pane.picture->nodes[pane.anchorNode].rect.width() * zoom) / 2;
    const QPointF offset(std::clamp(pane.anchorOffset.x(), -reach, reach), pane.anchorOffset.y());
    canvases_[side]->setCamera(
        canvases_[side]->settled({pane.picture->nodes[pane.anchorNode].rect.center() - offset / zoom, zoom}));
    align(side, pane.anchorNode, Canvas::Motion::Jump);
    return true;
  }
  leader_ = scene_.panes[Scene::kBefore].picture ? Scene::kBefore : Scene::kAfter;
  const Scene::Pane& pane = scene_.panes[leader_];
  if (!pane.picture || pane.picture->nodes.empty()) return false;
  canvases_[leader_]->open(pane.picture->nodes[pane.openingNode].rect.center());
  align(leader_, -1, Canvas::Motion::Jump);
  return false;
}

std::vector<int> PanePair::nodesInView(int side) const {
  const Picture* picture = canvases_[side]->picture();
  if (picture == nullptr) return {};
  const QRectF area = canvases_[side]->visibleArea();
  std::vector<int> nodes;
  for (int node = 0; node < picture->nodes.size(); ++node) {
    if (area.intersects(picture->nodes[node].rect)) nodes.push_back(node);
  }
  const std::set<InstrId>& selected = canvases_[side]->highlight().selected;
  std::ranges::stable_sort(nodes, {}, [&](int node) {
    return selected.contains(picture->nodes[node].id) ? -1
                                                      : distance(picture->nodes[node].rect.center(), area.center());
  });
  return nodes;
}

std::vector<Anchor> PanePair::anchors(InstrId preferred) const {
  const ModulePicture* picture = scene_.panes[leader()].picture.get();
  if (picture == nullptr) return {};
  const Canvas::Camera& camera = canvases_[leader()]->camera();
  const auto anchor = [&](InstrId id, int node) {
    return Anchor{id, picture->step, (picture->nodes[node].rect.center() - camera.centre) * camera.zoom};
  };
  std::vector<Anchor> anchors;
  if (picture->nodeOf(preferred) >= 0) anchors.push_back(anchor(preferred, picture->nodeOf(preferred)));
  for (const int node : nodesInView(leader())) {
    if (anchors.size() < kMostAnchors) anchors.push_back(anchor(picture->nodes[node].id, node));
  }
  return anchors;
}

void PanePair::follow(int side, QPointF shift) {
  leader_ = side;
  if (!linked_) return;
  Canvas& other = *canvases_[1 - side];
  const double zoom = canvases_[side]->camera().zoom;
  other.setCamera({other.camera().centre + shift / zoom, zoom},
                  canvases_[side]->isGliding() ? Canvas::Motion::Glide : Canvas::Motion::Jump);
  rest_.start();
}

void PanePair::align(int side, int node, Canvas::Motion motion) {
  const Scene::Pane& from = scene_.panes[side];
  const Scene::Pane& to = scene_.panes[1 - side];
  if (!from.picture || !to.picture) return;
  if (node < 0 || from.matches[node] < 0) {
    const std::vector<int> candidates = nodesInView(side);
    const auto matched = std::ranges::find_if(candidates, [&](int each) { return from.matches[each] >= 0; });
    node = matched == candidates.end() ? -1 : *matched;
  }
  const Canvas::Camera& camera = canvases_[side]->camera();
  Canvas& other = *canvases_[1 - side];
  QPointF centre = other.camera().centre;
  if (node >= 0)
    centre =
        to.picture->nodes[from.matches[node]].rect.center() - (from.picture->nodes[node].rect.center() - camera.centre);
  other.setCamera(other.settled({centre, camera.zoom}), motion);
}

void PanePair::reveal(int side, const std::vector<int>& nodes, Canvas::Motion motion, bool onlyOther) {
  if (nodes.empty()) return;
  leader_ = side;
  Canvas& canvas = *canvases_[side];
  QRectF area = canvas.picture()->nodes[nodes.front()].rect;
  const QRectF both = area | canvas.picture()->nodes[nodes.back()].rect;
  const double fitting = 0.88 * std::min(canvas.width() / both.width(), canvas.height() / both.height());
  // Both ends of a pair are worth some zooming out, as long as names can be read.
  if (!onlyOther && fitting < canvas.camera().zoom && fitting >= kSmallestPairZoom) {
    canvas.setCamera(canvas.settled({both.center(), fitting}), motion);
    if (linked_) align(side, nodes.front(), motion);
  }
  const QSizeF room = canvas.visibleArea().size() * 0.9;
  for (const int node : nodes) {
    const QRectF wider = area | canvas.picture()->nodes[node].rect;
    if (wider.width() <= room.width() && wider.height() <= room.height()) area = wider;
  }
  if (!onlyOther) canvas.reveal(area, motion);
  const int match = scene_.panes[side].matches[nodes.front()];
  const Canvas& other = *canvases_[1 - side];
  if (linked_ && (match < 0 || !other.visibleArea().contains(other.picture()->nodes[match].rect)))
    align(side, nodes.front(), motion);
}

void PanePair::revealNearestChange() {
  int bestSide = -1;
  int bestNode = -1;
  double bestDistance = 0;
  for (const int side : {leader(), 1 - leader()}) {
    const Scene::Pane& pane = scene_.panes[side];
    const std::vector<int> seen = nodesInView(side);
    if (!seen.empty() && canvases_[side]->highlight().selected.contains(pane.picture->nodes[seen.front()].id)) return;
    const QRectF area = canvases_[side]->visibleArea();
    for (const int node : pane.changes) {
      const QRectF& rect = pane.picture->nodes[node].rect;
      if (area.contains(rect)) return;
      if (bestSide >= 0 && distance(rect.center(), area.center()) >= bestDistance) continue;
      bestSide = side;
      bestNode = node;
      bestDistance = distance(rect.center(), area.center());
    }
  }
  if (bestSide >= 0) reveal(bestSide, {bestNode}, Canvas::Motion::Glide);
}

void PanePair::fit() {
  const double zoom = std::min(canvases_[0]->fittingZoom(), canvases_[1]->fittingZoom());
  for (Canvas* canvas : canvases_) {
    if (canvas->picture() != nullptr)
      canvas->setCamera({canvas->picture()->bounds.center(), linked_ ? zoom : canvas->fittingZoom()},
                        Canvas::Motion::Glide);
  }
}

}  // namespace fusescope
