#include "views/buffers/chart_widget.h"

#include <QHelpEvent>
#include <QPaintEngine>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "views/core/format.h"
#include "views/core/theme.h"

namespace fusescope {

ChartWidget::ChartWidget(QWidget* parent) : QWidget(parent) {
  setFocusPolicy(Qt::StrongFocus);
  setMinimumSize(240, 150);
  setAccessibleName("Buffers over time and address");
  setProperty("chart", "Buffers over time and address");
  setAccessibleDescription("Left and Right move through time; plus and minus zoom.");
}

void ChartWidget::setChart(std::shared_ptr<const BufferChart> chart) {
  chart_ = std::move(chart);
  block_ = -1;
  drag_ = Drag::None;
  time_ = chart_ ? chart_->peak : 0;
  showAll();
  update();
}

ChartFrame ChartWidget::frame() const { return {rect(), area_, QFontMetricsF(font()).height()}; }

void ChartWidget::showAll() {
  if (chart_) setArea(chart_->wholeArea());
}

void ChartWidget::setArea(QRectF area) {
  const QRectF whole = chart_->wholeArea();
  area.setSize(area.size().boundedTo(whole.size()));
  area.moveTo(std::clamp(area.left(), 0.0, whole.width() - area.width()),
              std::clamp(area.top(), 0.0, whole.height() - area.height()));
  area_ = area;
  backdrop_ = {};
  update();
}

void ChartWidget::setTime(int time) {
  time_ = std::clamp(time, 0, static_cast<int>(chart_->report().timeline.size()) - 1);
  const double middle = time_ + 0.5;
  if (drag_ != Drag::Cursor && (middle < area_.left() || middle > area_.right())) {
    setArea(area_.translated(middle - area_.center().x(), 0));
  }
  update();
}

void ChartWidget::setBlock(int block) {
  block_ = block;
  if (block >= 0 && chart_->shows(chart_->report().blocks[block])) {
    const QRectF part = chart_->areaOf(chart_->report().blocks[block]);
    if (!part.isEmpty() && !part.intersects(area_)) setArea(area_.translated(part.center() - area_.center()));
  }
  update();
}

void ChartWidget::zoom(QPointF around, double timeFactor, double addressFactor) {
  constexpr QSizeF kSmallest(4, 64);
  const QSizeF size = QSizeF(area_.width() / timeFactor, area_.height() / addressFactor)
                          .expandedTo(kSmallest)
                          .boundedTo(chart_->wholeArea().size());
  const QPointF offset = around - area_.topLeft();
  setArea(
      {around - QPointF(offset.x() * size.width() / area_.width(), offset.y() * size.height() / area_.height()), size});
}

void ChartWidget::moveCursor(int time) {
  const int before = time_;
  setTime(time);
  unsettled_ = true;
  if (time_ != before) Q_EMIT timeMoved(time_, false);
}

QString ChartWidget::describe(QPointF point) const {
  const int index = blockAt(*chart_, frame(), point);
  if (index < 0) {
    const double time = frame().toArea(point).x();
    if (time < area_.left() || time >= area_.right()) return {};
    return QString("%1 live at %2\nDrag on the curve to move through time.\nScroll to zoom time; with Ctrl, addresses.")
        .arg(bytesText(static_cast<double>(chart_->curve()[static_cast<int>(time)])),
             chart_->nameOfMoment(static_cast<int>(time)));
  }
  const MemoryReport::Block& block = chart_->report().blocks[index];
  return QString("%1\n%2 B at %3\nfrom %4 to %5")
      .arg(qs(chart_->step->module[block.instruction].name), countText(block.slice.size), addressText(block.slice),
           chart_->nameOfMoment(block.begin), chart_->nameOfMoment(block.end - 1));
}

bool ChartWidget::event(QEvent* event) {
  if (event->type() == QEvent::Resize || event->type() == QEvent::PaletteChange) backdrop_ = {};
  if (event->type() != QEvent::ToolTip || !chart_) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const QString text = describe(help->pos());
  QToolTip::showText(help->globalPos(), text.isEmpty() ? text : plainToolTip(text), this);
  return true;
}

void ChartWidget::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  if (!chart_) return painter.fillRect(rect(), currentTheme().surface);
  // An export needs real text and its own resolution, which the cached picture lacks.
  if (painter.paintEngine()->type() != QPaintEngine::Raster || painter.deviceTransform().m11() > devicePixelRatio()) {
    paintBufferChart(painter, *chart_, frame(), currentTheme());
  } else {
    if (backdrop_.isNull() || backdrop_.devicePixelRatio() != devicePixelRatio()) {
      backdrop_ = QPixmap(size() * devicePixelRatio());
      backdrop_.setDevicePixelRatio(devicePixelRatio());
      QPainter backdrop(&backdrop_);
      backdrop.setFont(font());
      paintBufferChart(backdrop, *chart_, frame(), currentTheme());
    }
    painter.drawPixmap(0, 0, backdrop_);
  }
  paintChartCursor(painter, *chart_, frame(), currentTheme(), time_, block_);
}

void ChartWidget::mousePressEvent(QMouseEvent* event) {
  if (!chart_ || event->button() != Qt::LeftButton) return;
  dragFrom_ = event->position();
  const bool onCursor = std::abs(dragFrom_.x() - frame().xOf(time_ + 0.5)) < 3;
  drag_ = onCursor || !frame().blocks.contains(dragFrom_) ? Drag::Cursor : Drag::Undecided;
  mouseMoveEvent(event);
}

void ChartWidget::mouseMoveEvent(QMouseEvent* event) {
  const QPointF at = event->position();
  if (drag_ == Drag::Cursor) return moveCursor(static_cast<int>(frame().toArea(at).x()));
  if (drag_ == Drag::Undecided && (at - dragFrom_).manhattanLength() > 4) drag_ = Drag::Pan;
  if (drag_ == Drag::Pan) setArea(area_.translated(frame().toArea(std::exchange(dragFrom_, at)) - frame().toArea(at)));
}

void ChartWidget::mouseReleaseEvent(QMouseEvent* event) {
  if (std::exchange(drag_, Drag::None) == Drag::Undecided) {
    const int block = blockAt(*chart_, frame(), event->position());
    if (block >= 0) {
      Q_EMIT blockPicked(block);
    } else {
      moveCursor(static_cast<int>(frame().toArea(event->position()).x()));
    }
  }
  if (std::exchange(unsettled_, false)) Q_EMIT timeMoved(time_, true);
}

void ChartWidget::wheelEvent(QWheelEvent* event) {
  if (!chart_) return;
  const double factor = std::exp2(event->angleDelta().y() / 240.0);
  const bool addresses = event->modifiers().testFlag(Qt::ControlModifier);
  zoom(frame().toArea(event->position()), addresses ? 1 : factor, addresses ? factor : 1);
  setArea(area_.translated(-event->angleDelta().x() / 1200.0 * area_.width(), 0));
}

void ChartWidget::keyPressEvent(QKeyEvent* event) {
  if (!chart_ || event->modifiers().testFlag(Qt::AltModifier)) return QWidget::keyPressEvent(event);
  const int page = std::max(1, static_cast<int>(area_.width() / 10));
  const QPointF cursor(time_ + 0.5, area_.center().y());
  switch (event->key()) {
    case Qt::Key_Left:
      return moveCursor(time_ - 1);
    case Qt::Key_Right:
      return moveCursor(time_ + 1);
    case Qt::Key_PageUp:
      return moveCursor(time_ - page);
    case Qt::Key_PageDown:
      return moveCursor(time_ + page);
    case Qt::Key_Home:
      return moveCursor(0);
    case Qt::Key_End:
      return moveCursor(static_cast<int>(chart_->report().timeline.size()));
    case Qt::Key_Plus:
    case Qt::Key_Equal:
      return zoom(cursor, 2, 1);
    case Qt::Key_Minus:
      return zoom(cursor, 0.5, 1);
    default:
      QWidget::keyPressEvent(event);
  }
}

void ChartWidget::keyReleaseEvent(QKeyEvent* event) {
  if (chart_ && !event->isAutoRepeat() && std::exchange(unsettled_, false)) Q_EMIT timeMoved(time_, true);
  QWidget::keyReleaseEvent(event);
}

}  // namespace fusescope
