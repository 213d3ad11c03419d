#pragma once

#include <QWidget>
#include <functional>
#include <vector>

#include "views/kernels/kernel_facts.h"

namespace fusescope {

// Each kernel's flops per second against its flops per byte, under the device's peaks. Both scales are logarithmic.
struct Roofline {
  struct Point {
    int kernel = 0;  // Into the facts.
    QString name;
    double intensity = 0, estimated = 0;
    double measured = 0;  // 0 if it was not.
    double share = 0;     // Of the estimated time.
  };

  QString caption;
  double bytesPerSecond = 1, peak = 1, tensorPeak = 0;
  std::vector<Point> points;
  QRectF decades;  // The powers of ten that the plot spans.

  QPointF place(const QRectF& plot, double intensity, double flopsPerSecond) const;
};

Roofline rooflineOf(const KernelFacts& facts, const MeasuredTimes& measured);
// `selected` is a kernel, or -1.
void paintRoofline(QPainter& painter, const Roofline& roofline, const QRectF& area, const Theme& theme, int selected);

class RooflineWidget : public QWidget {
 public:
  explicit RooflineWidget(std::function<void(int kernel)> picked);

  void setRoofline(Roofline roofline);
  void setSelected(int kernel);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;

 private:
  const Roofline::Point* pointAt(QPointF position) const;

  std::function<void(int)> picked_;
  Roofline roofline_;
  int selected_ = -1;
};

}  // namespace fusescope
