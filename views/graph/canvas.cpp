#include "views/graph/canvas.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>
#include <optional>

#include "views/core/format.h"
#include "views/core/theme.h"

namespace fusescope {
namespace {

constexpr double kMargin = 24;
constexpr double kLargestZoom = 4;
constexpr double kLargestFit = 1.15;
constexpr double kSmallestReadable = 0.66;
constexpr double kComfortable = 0.82;
constexpr int kGlideMilliseconds = 180;

// Keeps a view of that half-length inside the span, or centres it if the span is shorter.
double keepInside(double centre, double half, double low, double high) {
  return high - low <= 2 * half ? (low + high) / 2 : std::clamp(centre, low + half, high - half);
}

}  // namespace

Canvas::Canvas(QWidget* parent) : QWidget(parent) {
  setMouseTracking(true);
  setFocusPolicy(Qt::StrongFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumSize(120, 80);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  glide_.setStartValue(0.0);
  glide_.setEndValue(1.0);
  glide_.setDuration(kGlideMilliseconds);
  glide_.setEasingCurve(QEasingCurve::OutCubic);
  connect(&glide_, &QVariantAnimation::valueChanged, this, [this](const QVariant& value) {
    // Scale is blended as 1/zoom, which holds the point under the pointer still.
    const double part = value.toDouble();
    shown_ = {start_.centre + (goal_.centre - start_.centre) * part,
              1 / std::lerp(1 / start_.zoom, 1 / goal_.zoom, part)};
    update();
  });
}

void Canvas::setPicture(std::shared_ptr<const Picture> picture, Styling styling) {
  picture_ = std::move(picture);
  highlight_ = {};
  hovered_ = {};
  message_.clear();
  setStyling(std::move(styling));
}

void Canvas::setStyling(Styling styling) {
  styling_ = std::move(styling);
  minimap_ = {};
  update();
}

void Canvas::setHighlight(Highlight highlight) {
  highlight_ = std::move(highlight);
  minimap_ = {};
  update();
}

void Canvas::setMessage(const QString& message) {
  setPicture(nullptr);
  message_ = message;
}

double Canvas::fittingZoom() const {
  if (!picture_ || picture_->bounds.isEmpty()) return kLargestFit;
  return std::min({kLargestFit, (width() - 2 * kMargin) / picture_->bounds.width(),
                   (height() - 2 * kMargin) / picture_->bounds.height()});
}

double Canvas::clampZoom(double zoom) const {
  return std::clamp(zoom, std::clamp(fittingZoom(), 1e-4, 0.1), kLargestZoom);
}

void Canvas::setCamera(Camera camera, Motion motion) {
  if (picture_) {
    const QRectF& bounds = picture_->bounds;
    camera.centre = {std::clamp(camera.centre.x(), bounds.left(), bounds.right()),
                     std::clamp(camera.centre.y(), bounds.top(), bounds.bottom())};
  }
  glide_.stop();
  start_ = shown_;
  goal_ = camera;
  if (motion == Motion::Glide && isVisible()) {
    glide_.start();
  } else {
    shown_ = camera;
    update();
  }
}

Canvas::Camera Canvas::settled(Camera camera) const {
  if (!picture_) return camera;
  const QRectF& bounds = picture_->bounds;
  return {{keepInside(camera.centre.x(), (width() / 2.0 - kMargin) / camera.zoom, bounds.left(), bounds.right()),
           keepInside(camera.centre.y(), (height() / 2.0 - kMargin) / camera.zoom, bounds.top(), bounds.bottom())},
          camera.zoom};
}

void Canvas::open(QPointF interest) {
  setCamera(settled({interest, fittingZoom() >= kSmallestReadable ? fittingZoom() : kComfortable}));
}

void Canvas::reveal(const QRectF& area, Motion motion) {
  if (!visibleArea().contains(area)) setCamera(settled({area.center(), goal_.zoom}), motion);
}

void Canvas::zoomBy(double factor) { zoomAt(QRectF(rect()).center(), factor, Motion::Glide); }

void Canvas::zoomAt(QPointF position, double factor, Motion motion) {
  const QPointF offset = position - QRectF(rect()).center();
  const double zoom = clampZoom(goal_.zoom * factor);
  moveByUser({goal_.centre + offset / goal_.zoom - offset / zoom, zoom}, motion);
}

void Canvas::moveByUser(Camera camera, Motion motion) {
  const QPointF from = goal_.centre;
  setCamera(camera, motion);
  Q_EMIT cameraMoved((goal_.centre - from) * goal_.zoom);
}

// A long graph wanders sideways. Scrolling along it follows, if the half of the view that lies ahead would be empty.
Canvas::Camera Canvas::besideNodes(Camera camera) const {
  if (!picture_) return camera;
  QRectF ahead = areaSeenBy(camera);
  camera.centre.y() > goal_.centre.y() ? ahead.setTop(camera.centre.y()) : ahead.setBottom(camera.centre.y());
  std::optional<double> nearest;
  for (const Picture::Node& node : picture_->nodes) {
    if (node.rect.bottom() < ahead.top() || node.rect.top() > ahead.bottom()) continue;
    const double offset = node.rect.center().x() - camera.centre.x();
    if (std::abs(offset) < ahead.width() / 2) return camera;
    if (!nearest || std::abs(offset) < std::abs(*nearest)) nearest = offset;
  }
  camera.centre.rx() += nearest.value_or(0);
  return camera;
}

QRectF Canvas::areaSeenBy(const Camera& camera) const {
  const QSizeF extent = QSizeF(size()) / camera.zoom;
  return {camera.centre - QPointF(extent.width(), extent.height()) / 2, extent};
}

QPointF Canvas::toWidget(QPointF point) const {
  return (point - shown_.centre) * shown_.zoom + QRectF(rect()).center();
}
QPointF Canvas::toPicture(QPointF position) const {
  return (position - QRectF(rect()).center()) / shown_.zoom + shown_.centre;
}

Hit Canvas::hitAt(QPointF position) const {
  if (!picture_ || minimapRect().contains(position)) return {};
  return hitTest(*picture_, toPicture(position), std::min(6.0, 5 / shown_.zoom));
}

QRectF Canvas::minimapRect() const {
  if (!picture_ || picture_->nodes.empty() || visibleArea().contains(picture_->bounds)) return {};
  // A long graph is stretched sideways, or its map would be a hairline.
  const QSizeF room(std::min(140.0, width() / 3.5), std::min(170.0, height() / 3.5));
  const QSize extent = picture_->bounds.size().scaled(room, Qt::KeepAspectRatio).expandedTo(room / 2).toSize();
  return QRect(QPoint(width() - extent.width() - 10, height() - extent.height() - 10), extent);
}

QTransform Canvas::minimapTransform() const {
  const QRectF area = minimapRect().adjusted(4, 4, -4, -4);
  const QRectF& bounds = picture_->bounds;
  return QTransform::fromTranslate(area.left(), area.top())
      .scale(area.width() / bounds.width(), area.height() / bounds.height())
      .translate(-bounds.left(), -bounds.top());
}

void Canvas::paintMinimap(QPainter& painter) {
  const QRectF area = minimapRect();
  if (area.isEmpty()) return;
  const Theme& theme = currentTheme();
  const QSize pixels = (area.size() * devicePixelRatioF()).toSize();
  if (minimap_.size() != pixels) {
    minimap_ = QPixmap(pixels);
    minimap_.setDevicePixelRatio(devicePixelRatioF());
    minimap_.fill(theme.surface);
    QPainter mapPainter(&minimap_);
    mapPainter.setTransform(minimapTransform() * QTransform::fromTranslate(-area.left(), -area.top()));
    paintOverview(mapPainter, {*picture_, styling_, highlight_, theme, {}, picture_->bounds});
  }
  painter.drawPixmap(area.topLeft(), minimap_);
  painter.setBrush(Qt::NoBrush);
  painter.setPen(theme.border);
  painter.drawRect(area);
  QColor glass = theme.accent;
  glass.setAlpha(36);
  painter.setPen(theme.accent);
  painter.setBrush(glass);
  painter.drawRect(minimapTransform().mapRect(areaSeenBy(shown_)).adjusted(0, -1, 0, 1) & area);
}

void Canvas::paintEvent(QPaintEvent* /*event*/) {
  const Theme& theme = currentTheme();
  QPainter painter(this);
  painter.fillRect(rect(), theme.canvas);
  if (!picture_) {
    painter.setPen(theme.faint);
    painter.drawText(rect().adjusted(24, 0, -24, 0), Qt::AlignCenter | Qt::TextWordWrap, message_);
    return;
  }
  painter.save();
  painter.translate(toWidget({}));
  painter.scale(shown_.zoom, shown_.zoom);
  paintPicture(painter, {*picture_, styling_, highlight_, theme, hovered_,
                         areaSeenBy(shown_).adjusted(-12, -12, 12, 12), shown_.zoom});
  painter.restore();
  paintMinimap(painter);
}

bool Canvas::event(QEvent* event) {
  if (event->type() == QEvent::ToolTip) {
    const auto* help = static_cast<QHelpEvent*>(event);
    const Hit hit = hitAt(help->pos());
    QToolTip::showText(help->globalPos(),
                       toolTipFor && hit.kind != Hit::Kind::Nothing ? plainToolTip(toolTipFor(hit)) : QString(), this);
    return true;
  }
  if (event->type() == QEvent::NativeGesture) {
    const auto* gesture = static_cast<QNativeGestureEvent*>(event);
    if (gesture->gestureType() == Qt::ZoomNativeGesture)
      zoomAt(gesture->position(), 1 + gesture->value(), Motion::Jump);
    return true;
  }
  return QWidget::event(event);
}

void Canvas::setHovered(const Hit& hit) {
  setCursor(hit.kind == Hit::Kind::Nothing || hit.kind == Hit::Kind::Cluster ? Qt::ArrowCursor
                                                                             : Qt::PointingHandCursor);
  if (std::exchange(hovered_, hit) != hit) update();
}

void Canvas::mousePressEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton && event->button() != Qt::MiddleButton) {
    event->ignore();
    return;
  }
  dragFrom_ = event->position();
  drag_ = minimapRect().contains(dragFrom_) ? Drag::Minimap : Drag::Undecided;
  if (drag_ == Drag::Minimap) mouseMoveEvent(event);
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
  const QPointF shift = event->position() - dragFrom_;
  if (drag_ == Drag::Undecided && shift.manhattanLength() >= QApplication::startDragDistance() / 2.0) drag_ = Drag::Pan;
  if (drag_ == Drag::Pan) {
    setCursor(Qt::ClosedHandCursor);
    dragFrom_ = event->position();
    moveByUser({shown_.centre - shift / shown_.zoom, shown_.zoom});
  } else if (drag_ == Drag::Minimap && !minimapRect().isEmpty()) {
    moveByUser({minimapTransform().inverted().map(event->position()), goal_.zoom});
  } else if (drag_ == Drag::None) {
    setHovered(hitAt(event->position()));
  }
}

void Canvas::mouseReleaseEvent(QMouseEvent* event) {
  const bool isClick = std::exchange(drag_, Drag::None) == Drag::Undecided && event->button() == Qt::LeftButton;
  const Hit hit = hitAt(event->position());
  setHovered(hit);
  if (isClick && picture_) Q_EMIT clicked(hit, event->modifiers());
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
  if (event->button() == Qt::LeftButton && picture_) Q_EMIT doubleClicked(hitAt(event->position()));
}

void Canvas::wheelEvent(QWheelEvent* event) {
  const bool smooth = !event->pixelDelta().isNull();
  const Motion motion = smooth ? Motion::Jump : Motion::Glide;
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    zoomAt(event->position(), std::pow(1.25, event->angleDelta().y() / 120.0), motion);
    return;
  }
  QPointF shift = smooth ? event->pixelDelta() : event->angleDelta();
  if (event->modifiers().testFlag(Qt::ShiftModifier)) shift = shift.transposed();
  const Camera moved{goal_.centre - shift / goal_.zoom, goal_.zoom};
  const bool vertical = std::abs(shift.y()) > 2 * std::abs(shift.x());
  const Camera camera = vertical ? besideNodes(moved) : moved;
  moveByUser(camera, camera.centre == moved.centre ? motion : Motion::Glide);
}

void Canvas::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  if (key == Qt::Key_PageUp || key == Qt::Key_PageDown) {
    moveByUser(besideNodes({goal_.centre + QPointF(0, (key == Qt::Key_PageUp ? -0.8 : 0.8) * visibleArea().height()),
                            goal_.zoom}),
               Motion::Glide);
  } else if (picture_ &&
             ((key >= Qt::Key_Left && key <= Qt::Key_Down) || key == Qt::Key_Return || key == Qt::Key_Enter)) {
    Q_EMIT keyPressed(key);
  } else {
    QWidget::keyPressEvent(event);
  }
}

void Canvas::contextMenuEvent(QContextMenuEvent* event) {
  if (!picture_) return;
  const auto selected = std::ranges::find_if(
      picture_->nodes, [&](const Picture::Node& node) { return highlight_.selected.contains(node.id); });
  if (event->reason() == QContextMenuEvent::Keyboard && selected != picture_->nodes.end()) {
    Q_EMIT menuRequested({Hit::Kind::Node, static_cast<int>(selected - picture_->nodes.begin())},
                         mapToGlobal(toWidget(selected->rect.center()).toPoint()));
  } else {
    Q_EMIT menuRequested(hitAt(event->pos()), event->globalPos());
  }
}

void Canvas::leaveEvent(QEvent* /*event*/) { setHovered({}); }

Legend::Legend(QWidget* parent) : QWidget(parent) { setFixedHeight(fontMetrics().height() + 11); }

void Legend::setEntries(std::vector<LegendEntry> entries) {
  entries_ = std::move(entries);
  QStringList texts;
  for (const LegendEntry& entry : entries_) {
    if (!entry.text.isEmpty()) texts << entry.text;
  }
  setToolTip(plainToolTip(texts.join('\n')));
  update();
}

void Legend::paintEvent(QPaintEvent* /*event*/) {
  const Theme& theme = currentTheme();
  QPainter painter(this);
  painter.fillRect(0, 0, width(), 1, theme.border);
  painter.setRenderHint(QPainter::Antialiasing);
  int x = 10;
  for (const LegendEntry& entry : entries_) {
    if (entry.colour.isValid()) {
      painter.setPen(entry.colour);
      painter.setBrush(theme.tint(entry.colour, 0.6));
      painter.drawRoundedRect(QRectF(x + 0.5, height() / 2.0 - 4.5, 10, 10), 2, 2);
      x += entry.text.isEmpty() ? 13 : 16;
    }
    if (entry.text.isEmpty()) continue;
    painter.setPen(theme.faint);
    painter.drawText(QRect(x, 1, width(), height() - 1), Qt::AlignVCenter,
                     fontMetrics().elidedText(entry.text, Qt::ElideRight, width() - x));
    x += fontMetrics().horizontalAdvance(entry.text) + 14;
  }
}

}  // namespace fusescope
