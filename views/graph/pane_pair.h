#pragma once

#include <QSplitter>
#include <QTimer>
#include <array>

#include "views/graph/canvas.h"
#include "views/graph/scene.h"

class QLabel;

namespace fusescope {

// The before and after canvases, and where their cameras go: together, and anchored on matching nodes.
class PanePair : public QSplitter {
 public:
  explicit PanePair(QWidget* parent = nullptr);

  Canvas& canvas(int side) const { return *canvases_[side]; }
  const Scene& scene() const { return scene_; }
  // The pane that the user last moved or clicked, if it has a picture, and otherwise the other.
  int leader() const;

  bool isMoving() const { return rest_.isActive() || canvases_[0]->isGliding() || canvases_[1]->isGliding(); }

  // Keeps the scene's anchor still if it has one, and otherwise opens on the first change. Gives whether it had one.
  bool setScene(Scene scene, const std::array<QString, 2>& titles);
  void clear(const QString& message);
  void setLinked(bool linked) { linked_ = linked; }

  // What is on screen now, best first: the preferred instruction, the selection, then what is near the middle.
  std::vector<Anchor> anchors(InstrId preferred = InstrId::None) const;
  // Brings nodes into view, and their counterparts in the other pane.
  void reveal(int side, const std::vector<int>& nodes, Canvas::Motion motion, bool onlyOther = false);
  // Does nothing if a change or the selection is in view.
  void revealNearestChange();
  void fit();

 private:
  void follow(int side, QPointF shift);
  // Moves the other pane so that the node's counterpart is where the node is. -1 picks one near the middle.
  void align(int side, int node, Canvas::Motion motion);
  std::vector<int> nodesInView(int side) const;

  Scene scene_;
  std::array<Canvas*, 2> canvases_{};
  std::array<QLabel*, 2> titles_{};
  int leader_ = Scene::kAfter;
  bool linked_ = true;
  QTimer rest_;
};

}  // namespace fusescope
