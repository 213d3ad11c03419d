#pragma once

#include <array>
#include <memory>

#include "views/core/view.h"
#include "views/shared_memory/budget_chart.h"

class QPushButton;
class QScrollArea;
class QSpinBox;

namespace fusescope {

// Each kernel's shared memory against the budget, with the fusions that a budget refused, and the budgets to change.
class SharedMemoryView : public View {
 public:
  explicit SharedMemoryView(Context& context, QWidget* parent = nullptr);

  // Null while there is none to show.
  const BudgetChart* chart() const;

 protected:
  void refresh(Changes changes) override;

 private:
  class ChartWidget;

  void addLimit(QToolBar& bar, std::size_t which);
  void showFacts();
  void showChart(std::shared_ptr<const BudgetChart> chart);
  void followSelection();
  void pick(const BudgetChart::Row& row);

  KernelFactsLoader loader_;
  QToolBar* limitsBar_;
  std::array<QSpinBox*, 3> limits_{};
  QAction* reset_;
  QLabel* summary_;
  QPushButton* chooseGpu_;
  QScrollArea* scroller_;
  ChartWidget* widget_;
  Job chartJob_, selectionJob_;
};

}  // namespace fusescope
