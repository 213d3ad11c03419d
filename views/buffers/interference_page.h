#pragma once

#include "engine/trace/memory_report.h"
#include "views/buffers/plan_page.h"
#include "views/graph/picture.h"

class QComboBox;
class QSlider;

namespace fusescope {

class Canvas;
class Legend;
class Table;

// The interference graph of the colocated sets, coloured one node at a time.
class InterferencePage : public PlanPage {
 public:
  explicit InterferencePage(Context& context);

 private:
  void showPlan() override;
  void restyle() override;

  const Colouring& colouring() const { return planned()->memory->colouring; }
  QString nameOf(int set) const;
  QString reasonFor(const SetConflict& conflict) const;
  QString describeTurn(int node) const;
  void drawSets();
  void listEdges();
  void chooseEdge(int edge);

  QComboBox* size_;
  QSlider* turn_;
  QLabel* caption_;
  Canvas* canvas_;
  Legend* legend_;
  Table* table_;
  std::vector<int> sets_;           // By node, in the order of colouring.
  std::vector<SetConflict> edges_;  // Between nodes, not sets.
  int leftOut_ = 0;
  Job layoutJob_;
};

}  // namespace fusescope
