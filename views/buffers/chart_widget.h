#pragma once

#include <QPixmap>
#include <QWidget>

#include "views/buffers/buffer_chart.h"

namespace fusescope {

// A BufferChart with zooming, panning and a cursor in time. Moving the cursor does not paint the blocks again.
class ChartWidget : public QWidget {
  Q_OBJECT

 public:
  explicit ChartWidget(QWidget* parent = nullptr);

  // Shows all of it, with the cursor at its peak. May be null.
  void setChart(std::shared_ptr<const BufferChart> chart);
  // Neither emits a signal. Both scroll if need be.
  void setTime(int time);
  void setBlock(int block);
  void showAll();

  const BufferChart* chart() const { return chart_.get(); }
  int time() const { return time_; }
  ChartFrame frame() const;

 Q_SIGNALS:
  // `settled` is false while the user is still dragging or holding a key.
  void timeMoved(int time, bool settled);
  void blockPicked(int block);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;

 private:
  enum class Drag : std::uint8_t { None, Undecided, Pan, Cursor };

  void setArea(QRectF area);
  void zoom(QPointF around, double timeFactor, double addressFactor);
  void moveCursor(int time);
  QString describe(QPointF point) const;

  std::shared_ptr<const BufferChart> chart_;
  QRectF area_;
  int time_ = 0, block_ = -1;
  bool unsettled_ = false;
  Drag drag_ = Drag::None;
  QPointF dragFrom_;
  QPixmap backdrop_;  // Null when it is out of date.
};

}  // namespace fusescope
