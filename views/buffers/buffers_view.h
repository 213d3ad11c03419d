#pragma once

#include <array>

#include "views/buffers/plan_page.h"

class QTabWidget;

namespace fusescope {

// The totals of the buffer plan, over pages for lifetimes, copies and the interference graph.
class BuffersView : public PlanPage {
 public:
  explicit BuffersView(Context& context);

 private:
  struct Figure {
    QLabel* caption = nullptr;
    QLabel* value = nullptr;
  };

  void showPlan() override;

  std::array<Figure, 3> figures_;  // The peak, and each assigner's temporaries.
  QWidget* header_;
  QTabWidget* pages_;
  QLabel* source_;
  QLabel* absence_;
};

}  // namespace fusescope
