#pragma once

#include <QRectF>
#include <optional>
#include <vector>

#include "engine/fusion/budgets.h"
#include "views/kernels/kernel_facts.h"

class QFontMetricsF;
class QPainter;

namespace fusescope {

// Kernels, and fusions that were refused over a budget, against what one GPU kernel may use.
struct BudgetChart {
  struct Segment {
    QString user, purpose;
    std::int64_t bytes = 0;
  };
  struct Bar {
    QString label;
    std::vector<Segment> segments;
    QString absence;  // Stands in place of the figure, if there is none.

    std::int64_t bytes() const;
  };
  struct Row {
    QString name, detail;
    std::vector<Bar> bars;
    std::optional<std::int64_t> reductions, operands;
    // A kernel, or else a refusal.
    InstrId kernel = InstrId::None;
    int step = 0, decision = -1;

    bool isRefusal() const { return decision >= 0; }
  };

  Budgets budgets;
  std::vector<Row> rows;      // The fullest first.
  std::int64_t scale = 1;     // The bytes at the far end of the bars.
  std::int64_t refusals = 0;  // In all; only the first few have rows.
};

// For the current step, with the refusals of the passes up to it. The facts are of a GPU.
BudgetChart budgetChartOf(const ViewState& state, const KernelFacts& facts);

// Where the parts of a chart go. The legend and the scale are above the first row.
struct BudgetLayout {
  BudgetLayout(const QFontMetricsF& metrics, double width);

  QRectF rowRect(std::size_t row) const { return {0, header + static_cast<double>(row) * rowHeight, width, rowHeight}; }
  int rowAt(double y) const { return y < header ? -1 : static_cast<int>((y - header) / rowHeight); }

  double width, line, header, rowHeight;
  double labelsLeft, barsLeft, barsRight, gaugeWidth, gaugesLeft;
};

// Paints the rows that `exposed` touches. `selected` is a row, or -1.
void paintBudgetChart(QPainter& painter, const BudgetChart& chart, double width, const QRectF& exposed,
                      const Theme& theme, int selected);

// All of a row's figures, in words.
QString describeRow(const BudgetChart& chart, const BudgetChart::Row& row);

}  // namespace fusescope
