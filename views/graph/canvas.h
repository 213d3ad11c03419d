#pragma once

#include <QPixmap>
#include <QVariantAnimation>
#include <QWidget>
#include <functional>
#include <memory>

#include "views/graph/picture_painter.h"

namespace fusescope {

// Shows a placed Picture, with panning, zooming and a minimap. It paints from the picture's flat arrays and keeps
// no item per node, so a new picture or new colours cost the UI thread nothing.
class Canvas : public QWidget {
  Q_OBJECT

 public:
  struct Camera {
    QPointF centre;
    double zoom = 1;
  };
  enum class Motion : std::uint8_t { Jump, Glide };

  explicit Canvas(QWidget* parent = nullptr);

  // Leaves the camera where it is; open() or setCamera() usually follows.
  void setPicture(std::shared_ptr<const Picture> picture, Styling styling = {});
  void setStyling(Styling styling);
  void setHighlight(Highlight highlight);
  // Replaces the picture with the reason that there is none.
  void setMessage(const QString& message);
  // Plain text.
  std::function<QString(const Hit&)> toolTipFor;

  // May be null.
  const Picture* picture() const { return picture_.get(); }
  const Styling& styling() const { return styling_; }
  const Highlight& highlight() const { return highlight_; }
  const QString& message() const { return message_; }

  // Where the camera is, or is gliding to.
  const Camera& camera() const { return goal_; }
  void setCamera(Camera camera, Motion motion = Motion::Jump);
  bool isGliding() const { return glide_.state() == QAbstractAnimation::Running; }
  // The whole picture if it can be read at that size, and otherwise a readable part around the point.
  void open(QPointF interest);
  // The nearest camera that wastes no room outside the picture.
  Camera settled(Camera camera) const;
  void zoomBy(double factor);
  // Moves only if the area is not in view.
  void reveal(const QRectF& area, Motion motion = Motion::Glide);
  double fittingZoom() const;
  QRectF visibleArea() const { return areaSeenBy(goal_); }
  QPointF toWidget(QPointF point) const;

 Q_SIGNALS:
  void clicked(const fusescope::Hit& hit, Qt::KeyboardModifiers modifiers);
  void doubleClicked(const fusescope::Hit& hit);
  void menuRequested(const fusescope::Hit& hit, QPoint globalPosition);
  // An arrow key or Return.
  void keyPressed(int key);
  // Only when the user moved it, by that many pixels.
  void cameraMoved(QPointF shift);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;
  void leaveEvent(QEvent* event) override;

 private:
  enum class Drag : std::uint8_t { None, Undecided, Pan, Minimap };

  Camera besideNodes(Camera camera) const;
  QRectF areaSeenBy(const Camera& camera) const;
  QPointF toPicture(QPointF position) const;
  Hit hitAt(QPointF position) const;
  void setHovered(const Hit& hit);
  void moveByUser(Camera camera, Motion motion = Motion::Jump);
  void zoomAt(QPointF position, double factor, Motion motion);
  double clampZoom(double zoom) const;
  // Empty while the whole picture is in view.
  QRectF minimapRect() const;
  QTransform minimapTransform() const;
  void paintMinimap(QPainter& painter);

  std::shared_ptr<const Picture> picture_;
  Styling styling_;
  Highlight highlight_;
  QString message_;
  Camera shown_, start_, goal_;
  QVariantAnimation glide_;
  QPixmap minimap_;
  Hit hovered_;
  Drag drag_ = Drag::None;
  QPointF dragFrom_;
};

// One row that says what the colours mean.
class Legend : public QWidget {
 public:
  explicit Legend(QWidget* parent = nullptr);
  void setEntries(std::vector<LegendEntry> entries);
  const std::vector<LegendEntry>& entries() const { return entries_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  std::vector<LegendEntry> entries_;
};

}  // namespace fusescope
