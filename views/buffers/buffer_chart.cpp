#include "views/buffers/buffer_chart.h"

#include <QPainter>
#include <algorithm>
#include <array>
#include <cmath>

#include "views/core/format.h"
#include "views/core/theme.h"

namespace fusescope {
namespace {

constexpr double kGap = 4;

// The least of 1, 2, 5, 10, 20... that is at least `least`.
double roundStep(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(std::max(1.0, least))));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

class ChartPainter {
 public:
  ChartPainter(QPainter& painter, const BufferChart& chart, const ChartFrame& frame, const Theme& theme)
      : painter_(painter),
        chart_(chart),
        frame_(frame),
        theme_(theme),
        metrics_(painter.font()),
        plan_(*chart.step->buffers),
        top_(static_cast<double>(std::max({chart.curve()[chart.peak], plan_.tempBytes, std::int64_t{1}}))) {}

  void paint() {
    painter_.fillRect(frame_.page, theme_.surface);
    painter_.fillRect(frame_.blocks, theme_.canvas);
    paintAxes();
    paintCurves();
    paintBlocks();
    paintBands();
  }

 private:
  double heightOf(std::int64_t bytes) const {
    return frame_.curve.bottom() - frame_.curve.height() * static_cast<double>(bytes) / top_;
  }

  void labelAtLeft(double y, const QString& text) {
    const QRectF box(frame_.page.left(), y - metrics_.height(), frame_.blocks.left() - frame_.page.left() - kGap,
                     2 * metrics_.height());
    painter_.drawText(box, Qt::AlignRight | Qt::AlignVCenter, text);
  }

  void paintAxes() {
    const QRectF& area = frame_.area;
    painter_.setPen(theme_.faint);
    labelAtLeft(frame_.curve.top(), bytesText(top_));
    labelAtLeft(frame_.curve.center().y(), "live");
    const double least = area.height() * 2.5 * metrics_.height() / frame_.blocks.height();
    const double bytesStep = std::exp2(std::ceil(std::log2(std::max({1.0, least, area.bottom() / 128}))));
    for (double mark = std::ceil(area.top() / bytesStep); mark * bytesStep <= area.bottom(); ++mark) {  // NOLINT
      labelAtLeft(frame_.yOf(mark * bytesStep), bytesText(mark * bytesStep));
    }
    const auto step = static_cast<int>(roundStep(area.width() * 5 * metrics_.height() / frame_.blocks.width()));
    for (int time = static_cast<int>(std::ceil(area.left() / step)) * step; time + 0.5 < area.right(); time += step) {
      const double x = frame_.xOf(time + 0.5);
      painter_.drawLine(QLineF(x, frame_.blocks.bottom(), x, frame_.blocks.bottom() + 3));
      painter_.drawText(QRectF(x - 50, frame_.blocks.bottom() + 3, 100, metrics_.height()), Qt::AlignCenter,
                        countText(time));
    }
    painter_.drawText(QRectF(frame_.page.left() + kGap, frame_.blocks.bottom() + kGap, 100, metrics_.height()), "time");
  }

  // Where many times share a pixel, it shows the highest.
  void fillCurve(const std::vector<std::int64_t>& bytes, const QColor& colour) {
    const QRectF& box = frame_.curve;
    const int end = std::min(static_cast<int>(std::ceil(frame_.area.right())), static_cast<int>(bytes.size()));
    const int stride = std::max(1, static_cast<int>(frame_.area.width() / box.width()));
    QPolygonF outline{box.bottomLeft()};
    for (int time = static_cast<int>(frame_.area.left()); time < end; time += stride) {
      const int next = std::min(time + stride, end);
      const double y = heightOf(*std::max_element(bytes.begin() + time, bytes.begin() + next));
      outline << QPointF(std::max(box.left(), frame_.xOf(time)), y)
              << QPointF(std::min(box.right(), frame_.xOf(next)), y);
    }
    outline << box.bottomRight();
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(colour);
    painter_.drawPolygon(outline);
  }

  void paintLevel(std::int64_t bytes, const QString& name, Qt::PenStyle style, bool labelAtRight) {
    const QRectF& box = frame_.curve;
    const double y = heightOf(bytes);
    painter_.setPen(QPen(theme_.text, 1, style));
    painter_.drawLine(QLineF(box.left(), y, box.right(), y));
    const QString text = name + ' ' + bytesText(static_cast<double>(bytes));
    const double width = metrics_.horizontalAdvance(text) + 2 * kGap;
    const bool below = y - metrics_.height() - 1 < box.top();
    const QRectF label(labelAtRight ? box.right() - width : box.left(), below ? y + 2 : y - metrics_.height() - 1,
                       width, metrics_.height());
    QColor veil = theme_.surface;
    veil.setAlphaF(0.75F);
    painter_.fillRect(label, veil);
    painter_.drawText(label, Qt::AlignCenter, text);
  }

  void paintCurves() {
    const bool everything = chart_.scope == BufferChart::Scope::Everything;
    if (everything) fillCurve(chart_.report().liveBytes, theme_.tint(theme_.faint, 0.25));
    fillCurve(chart_.report().liveTempBytes, theme_.tint(theme_.faint, 0.6));
    if (!everything) paintLevel(plan_.tempBytes, "allocated", Qt::DotLine, true);
    paintLevel(plan_.tempLowerBoundBytes, "lower bound", Qt::DashLine, false);

    const QRectF& box = frame_.curve;
    const double x = frame_.xOf(chart_.peak + 0.5);
    if (x < box.left() || x > box.right()) return;
    const double y = heightOf(chart_.curve()[chart_.peak]);
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(theme_.text);
    painter_.setRenderHint(QPainter::Antialiasing);
    painter_.drawPolygon(QPolygonF{{x, y - 1}, {x - 5, y - 9}, {x + 5, y - 9}});
    painter_.setRenderHint(QPainter::Antialiasing, false);
    const QString text = "peak " + bytesText(static_cast<double>(chart_.curve()[chart_.peak]));
    const double width = metrics_.horizontalAdvance(text);
    painter_.setPen(theme_.text);
    painter_.drawText(QPointF(x + 9 + width < box.right() ? x + 9 : x - 9 - width, y - 3), text);
  }

  void paintBlocks() {
    // Blocks that fall within one pixel are drawn once.
    const int columns = static_cast<int>(frame_.blocks.width()) + 1;
    std::vector<bool> dotted(static_cast<std::size_t>(columns) * (static_cast<int>(frame_.blocks.height()) + 1), false);
    for (const MemoryReport::Block& block : chart_.report().blocks) {
      if (!chart_.shows(block) || !chart_.areaOf(block).intersects(frame_.area)) continue;
      const QRectF box = frame_.toPage(chart_.areaOf(block) & frame_.area);
      if (box.width() <= 1 && box.height() <= 1) {
        const QPointF place = box.topLeft() - frame_.blocks.topLeft();
        auto dot = dotted[static_cast<int>(place.y()) * columns + static_cast<int>(place.x())];
        if (dot) continue;
        dot = true;
      }
      paintBlock(block, box);
    }
  }

  void paintBlock(const MemoryReport::Block& block, const QRectF& box) {
    const QColor shared = chart_.colours.of(block.slice, theme_);
    const QColor colour = shared.isValid() ? shared : theme_.edge;
    if (box.width() < 4 || box.height() < 4) {
      painter_.fillRect(QRectF(box.topLeft(), box.size().expandedTo({1, 1})),
                        theme_.tint(colour, shared.isValid() ? 0.7 : 0.45));
      return;
    }
    painter_.setPen(theme_.tint(colour, 0.85));
    painter_.setBrush(theme_.tint(colour, shared.isValid() ? 0.35 : 0.18));
    painter_.drawRect(box.adjusted(0, 0, -1, -1));
    if (box.height() < metrics_.height() || box.width() < 3 * metrics_.height()) return;
    QString text =
        metrics_.elidedText(qs(chart_.step->module[block.instruction].name), Qt::ElideMiddle, box.width() - 2 * kGap);
    if (box.height() > 2.3 * metrics_.height() && box.width() > 4.5 * metrics_.height()) {
      text += '\n' + bytesText(static_cast<double>(block.slice.size));
    }
    painter_.setPen(theme_.text);
    painter_.drawText(box, Qt::AlignCenter, text);
  }

  void paintBands() {
    for (const BufferChart::Band& band : chart_.bands) {
      const double top = std::max(frame_.blocks.top(), frame_.yOf(static_cast<double>(band.end)));
      const double bottom = std::min(frame_.blocks.bottom(), frame_.yOf(static_cast<double>(band.begin)));
      if (bottom <= top) continue;
      painter_.setPen(theme_.faint);
      painter_.drawLine(QLineF(frame_.blocks.left(), top, frame_.page.right(), top));
      const QString name = metrics_.elidedText(band.name, Qt::ElideRight, bottom - top - kGap);
      if (name.size() < 4) continue;
      painter_.save();
      painter_.translate(frame_.blocks.right(), bottom);
      painter_.rotate(-90);
      painter_.drawText(QRectF(0, 0, bottom - top, frame_.page.right() - frame_.blocks.right()), Qt::AlignCenter, name);
      painter_.restore();
    }
    painter_.drawLine(QLineF(frame_.blocks.bottomLeft(), frame_.blocks.bottomRight()));
  }

  QPainter& painter_;
  const BufferChart& chart_;
  const ChartFrame& frame_;
  const Theme& theme_;
  const QFontMetricsF metrics_;
  const BufferPlan& plan_;
  const double top_;  // The bytes at the top of the curve's box.
};

}  // namespace

BufferChart::BufferChart(std::shared_ptr<const Step> planned, Scope shown)
    : step(std::move(planned)), scope(shown), colours(*step->memory), bases(step->buffers->allocations.size(), -1) {
  using enum Allocation::Kind;
  const std::vector<Allocation>& allocations = step->buffers->allocations;
  std::int64_t top = 0;
  for (const auto& [kind, name] : std::array<std::pair<Allocation::Kind, const char*>, 4>{
           {{Temporary, "temporaries"}, {Output, "results"}, {Parameter, "arguments"}, {Constant, "constants"}}}) {
    const std::int64_t begin = top;
    for (std::size_t number = 0; number < allocations.size(); ++number) {
      if (allocations[number].kind == kind) bases[number] = std::exchange(top, top + allocations[number].size);
    }
    bands.push_back({name, begin, top});
    if (scope == Scope::Temporaries) break;
  }
  peak = static_cast<int>(std::ranges::max_element(curve()) - curve().begin());
}

const std::vector<std::int64_t>& BufferChart::curve() const {
  return scope == Scope::Everything ? report().liveBytes : report().liveTempBytes;
}

QRectF BufferChart::areaOf(const MemoryReport::Block& block) const {
  return {static_cast<double>(block.begin), static_cast<double>(bases[block.slice.allocation] + block.slice.offset),
          static_cast<double>(block.end - block.begin), static_cast<double>(block.slice.size)};
}

QRectF BufferChart::wholeArea() const {
  return {0, 0, static_cast<double>(report().timeline.size()), std::max(1.0, static_cast<double>(bands.back().end))};
}

QString BufferChart::nameOfMoment(int time) const {
  const MemoryReport::Moment& moment = report().timeline[time];
  return moment.ends == CompId::None ? qs(step->module[moment.instruction].name)
                                     : "the end of " + qs(step->module[moment.ends].name);
}

ChartFrame::ChartFrame(const QRectF& page, const QRectF& area, double lineHeight) : page(page), area(area) {
  const double left = page.left() + std::round(4.7 * lineHeight);
  const double width = std::max(1.0, page.right() - left - std::round(1.4 * lineHeight));
  curve = {left, page.top() + std::round(1.5 * lineHeight), width, std::round(page.height() * 0.19)};
  const double top = curve.bottom() + std::round(0.7 * lineHeight);
  blocks = {left, top, width, std::max(1.0, page.bottom() - top - std::round(1.5 * lineHeight))};
}

double ChartFrame::xOf(double time) const {
  return blocks.left() + (time - area.left()) / area.width() * blocks.width();
}

double ChartFrame::yOf(double address) const {
  return blocks.bottom() - (address - area.top()) / area.height() * blocks.height();
}

QRectF ChartFrame::toPage(const QRectF& part) const {
  return {QPointF(xOf(part.left()), yOf(part.bottom())), QPointF(xOf(part.right()), yOf(part.top()))};
}

QPointF ChartFrame::toArea(QPointF point) const {
  return {area.left() + (point.x() - blocks.left()) / blocks.width() * area.width(),
          area.top() + (blocks.bottom() - point.y()) / blocks.height() * area.height()};
}

void paintBufferChart(QPainter& painter, const BufferChart& chart, const ChartFrame& frame, const Theme& theme) {
  painter.save();
  ChartPainter(painter, chart, frame, theme).paint();
  painter.restore();
}

void paintChartCursor(QPainter& painter, const BufferChart& chart, const ChartFrame& frame, const Theme& theme,
                      int time, int block) {
  painter.save();
  painter.setClipRect((frame.curve | frame.blocks).adjusted(-2, -2, 2, 2));
  painter.setPen(QPen(theme.accent, 2));
  const double x = frame.xOf(time + 0.5);
  painter.drawLine(QLineF(x, frame.curve.top(), x, frame.blocks.bottom()));
  if (block >= 0 && chart.shows(chart.report().blocks[block])) {
    const QRectF part = chart.areaOf(chart.report().blocks[block]) & frame.area;
    painter.setPen(QPen(theme.text, 2));
    painter.setBrush(Qt::NoBrush);
    if (!part.isEmpty()) painter.drawRect(frame.toPage(part));
  }
  painter.restore();
}

int blockAt(const BufferChart& chart, const ChartFrame& frame, QPointF point) {
  if (!frame.blocks.contains(point)) return -1;
  constexpr double kReach = 2;
  int near = -1;
  const std::vector<MemoryReport::Block>& blocks = chart.report().blocks;
  for (int index = 0; index < std::ssize(blocks); ++index) {
    if (!chart.shows(blocks[index])) continue;
    const QRectF box = frame.toPage(chart.areaOf(blocks[index]));
    if (box.contains(point)) return index;
    if (box.adjusted(-kReach, -kReach, kReach, kReach).contains(point)) near = index;
  }
  return near;
}

}  // namespace fusescope
