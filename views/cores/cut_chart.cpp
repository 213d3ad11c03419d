#include "views/cores/cut_chart.h"

#include <QPainter>
#include <algorithm>
#include <array>

#include <absl/strings/str_join.h>

#include "views/core/format.h"
#include "views/core/theme.h"

namespace fusescope {
namespace {

constexpr double kMargin = 12;
constexpr std::int64_t kMostPieces = 4096;

QString describeArray(const TaskSplit& split) {
  constexpr std::array kSpaces = {"Result", "Reduction's input", "Update"};
  Dims counts(split.dims.size(), 1);
  for (const DimensionCut& cut : split.cuts) counts[cut.dimension] = cut.count;
  return qs(absl::StrCat(kSpaces[static_cast<int>(split.space)], " [", absl::StrJoin(split.dims, ","), "], ",
                         split.cuts.empty() ? "whole" : "cut " + absl::StrJoin(counts, " × ")));
}

class CutPainter {
 public:
  CutPainter(QPainter& painter, const TaskSplit& split, const QColor& colour, const Theme& theme)
      : painter_(painter), split_(split), colour_(colour), theme_(theme), metrics_(painter.font()) {}

  void paint(QRectF box, const QString& title, const QString& reason, double reasonHeight, std::int64_t cores) {
    const double line = metrics_.height() + 3;
    const auto takeTop = [&](double height) {
      box.setTop(box.top() + height);
      return QRectF(box.left(), box.top() - height, box.width(), height);
    };
    const QFont plain = painter_.font();
    QFont bold = plain;
    bold.setBold(true);
    painter_.setFont(bold);
    painter_.setPen(theme_.text);
    painter_.drawText(takeTop(line), title);
    painter_.setFont(plain);
    painter_.setPen(theme_.faint);
    painter_.drawText(takeTop(line + 3), metrics_.elidedText(describeArray(split_), Qt::ElideMiddle, box.width()));
    paintPieces(takeTop(std::max(line, box.height() - reasonHeight - 3 * line)));
    takeTop(line / 2);
    paintCores(takeTop(0.7 * line), cores);
    painter_.setPen(theme_.text);
    painter_.drawText(takeTop(1.6 * line), Qt::AlignVCenter,
                      QString("%1: %2 of %3 busy")
                          .arg(countText(split_.taskCount(), "task"), countText(std::min(cores, split_.taskCount())),
                               countText(cores, "core")));
    painter_.drawText(box, Qt::TextWordWrap, reason);
  }

 private:
  // The last dimension, or the last of several that are cut, runs across. The others run down, one inside another.
  void paintPieces(const QRectF& box) {
    const std::int64_t tasks = split_.taskCount();
    if (tasks > kMostPieces) return painter_.fillRect(box, QBrush(colour_, Qt::CrossPattern));
    std::vector<std::vector<std::int64_t>> bounds;
    bounds.reserve(split_.cuts.size());
    for (const DimensionCut& cut : split_.cuts) bounds.push_back(pieceBounds(split_, cut.dimension));
    for (std::int64_t task = 0; task < tasks; ++task) {
      QRectF piece = box;
      QStringList ranges(static_cast<qsizetype>(split_.dims.size()), ":");
      std::int64_t inner = tasks;
      std::int64_t parity = 0;
      for (std::size_t level = 0; level < bounds.size(); ++level) {
        const DimensionCut& cut = split_.cuts[level];
        inner /= cut.count;
        const std::int64_t place = task / inner % cut.count;
        const std::int64_t begin = bounds[level][place];
        const std::int64_t end = bounds[level][place + 1];
        const auto size = static_cast<double>(split_.dims[cut.dimension]);
        const double from = static_cast<double>(begin) / size;
        const double share = static_cast<double>(end - begin) / size;
        const bool across = level + 1 == bounds.size() && (level > 0 || cut.dimension + 1 == split_.dims.size());
        piece = across
                    ? QRectF(piece.left() + from * piece.width(), piece.top(), share * piece.width(), piece.height())
                    : QRectF(piece.left(), piece.top() + from * piece.height(), piece.width(), share * piece.height());
        ranges[cut.dimension] = QString("%1:%2").arg(begin).arg(end);
        parity += place;
      }
      paintPiece(piece, task, '[' + ranges.join(", ") + ']', parity % 2 == 1);
    }
  }

  void paintPiece(const QRectF& piece, std::int64_t task, const QString& range, bool darker) {
    painter_.setPen(std::min(piece.width(), piece.height()) < 4 ? QPen(Qt::NoPen) : QPen(theme_.tint(colour_, 0.8)));
    painter_.setBrush(theme_.tint(colour_, darker ? 0.32 : 0.14));
    painter_.drawRect(piece);
    painter_.setPen(theme_.text);
    for (const QString& text : {QString("%1  %2").arg(task).arg(range), QString::number(task)}) {
      if (metrics_.horizontalAdvance(text) + 4 > piece.width() || metrics_.height() > piece.height() + 2) continue;
      return painter_.drawText(piece, Qt::AlignCenter | Qt::TextDontClip, text);
    }
  }

  void paintCores(const QRectF& box, std::int64_t cores) {
    const double pitch = std::min(box.height() + 3, box.width() / static_cast<double>(cores));
    for (std::int64_t core = 0; core < cores; ++core) {
      const QRectF cell(box.left() + pitch * static_cast<double>(core), box.top(), pitch < 5 ? pitch : pitch - 3,
                        box.height());
      const bool busy = core < split_.taskCount();
      painter_.setPen(pitch < 5 ? QPen(Qt::NoPen) : QPen(busy ? colour_ : theme_.edge));
      painter_.setBrush(busy ? colour_ : pitch < 5 ? theme_.border : theme_.surface);
      painter_.drawRect(cell);
    }
  }

  QPainter& painter_;
  const TaskSplit& split_;
  QColor colour_;
  const Theme& theme_;
  QFontMetricsF metrics_;
};

}  // namespace

void paintCuts(QPainter& painter, const QRectF& page, const KernelPartition& partition, std::int64_t cores,
               const Theme& theme) {
  painter.save();
  painter.fillRect(page, theme.surface);
  const QRectF left(page.left() + kMargin, page.top() + kMargin, page.width() / 2 - 2 * kMargin,
                    page.height() - 2 * kMargin);
  const QString xlaReason = qs(describeXlaRule(partition));
  const QString ownReason = qs(describeOwnRule(partition));
  const QFontMetricsF metrics(painter.font());
  const double reasonHeight = std::max(metrics.boundingRect(left, Qt::TextWordWrap, xlaReason).height(),
                                       metrics.boundingRect(left, Qt::TextWordWrap, ownReason).height());
  const auto title = [](const QString& name, bool inForce) { return inForce ? name + " (in force)" : name; };
  const bool given = partition.target.basis == XlaTaskTarget::Basis::Given;
  CutPainter(painter, partition.xla, theme.category(1), theme)
      .paint(left, title(given ? "As XLA cut it" : "XLA's rule", partition.xlaInForce), xlaReason, reasonHeight, cores);
  CutPainter(painter, partition.own, theme.category(0), theme)
      .paint(left.translated(page.width() / 2, 0), title("Fusescope's rule", !partition.xlaInForce), ownReason,
             reasonHeight, cores);
  painter.restore();
}

}  // namespace fusescope
