#pragma once

#include <QRectF>
#include <memory>

#include "views/buffers/storage_colours.h"

class QPainter;

namespace fusescope {

// A buffer plan as rectangles over time and address. Its allocations lie end to end, temporaries first.
struct BufferChart {
  enum class Scope : std::uint8_t { Everything, Temporaries };
  struct Band {
    QString name;
    std::int64_t begin = 0, end = 0;
  };

  // The step must have a buffer plan. Takes time in proportion to it.
  BufferChart(std::shared_ptr<const Step> planned, Scope shown);

  const MemoryReport& report() const { return *step->memory; }
  const std::vector<std::int64_t>& curve() const;
  bool shows(const MemoryReport::Block& block) const { return bases[block.slice.allocation] >= 0; }
  // Here x is time and y is address.
  QRectF areaOf(const MemoryReport::Block& block) const;
  QRectF wholeArea() const;
  // Such as "fusion.3" or "the end of body.7".
  QString nameOfMoment(int time) const;

  std::shared_ptr<const Step> step;
  Scope scope;
  StorageColours colours;
  std::vector<std::int64_t> bases;  // By allocation; -1 if it is out of scope.
  std::vector<Band> bands;
  int peak = 0;
};

// Where a part of a chart falls on a page.
struct ChartFrame {
  // `area` is in time and address.
  ChartFrame(const QRectF& page, const QRectF& area, double lineHeight);

  double xOf(double time) const;
  double yOf(double address) const;
  QRectF toPage(const QRectF& part) const;
  QPointF toArea(QPointF point) const;

  QRectF page, area, curve, blocks;
};

void paintBufferChart(QPainter& painter, const BufferChart& chart, const ChartFrame& frame, const Theme& theme);
// What moves over the chart: the line at a time, and the outline of a block unless that is -1.
void paintChartCursor(QPainter& painter, const BufferChart& chart, const ChartFrame& frame, const Theme& theme,
                      int time, int block);
// The block at that point of the page, or -1.
int blockAt(const BufferChart& chart, const ChartFrame& frame, QPointF point);

}  // namespace fusescope
