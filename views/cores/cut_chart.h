#pragma once

#include <QRectF>

#include "engine/trace/partition_log.h"

class QPainter;

namespace fusescope {

struct Theme;

// XLA's cut of one kernel beside ours: the pieces, the cores that they keep busy, and what decided their number.
void paintCuts(QPainter& painter, const QRectF& page, const KernelPartition& partition, std::int64_t cores,
               const Theme& theme);

}  // namespace fusescope
