#pragma once

#include <map>
#include <optional>

#include "views/buffers/chart_widget.h"
#include "views/buffers/plan_page.h"

class QComboBox;
class QPushButton;

namespace fusescope {

class Canvas;
class Legend;
class Table;

// The chart, the graph around its cursor, and the buffers that are live there.
class LifetimesPage : public PlanPage {
 public:
  explicit LifetimesPage(Context& context);

 private:
  void showPlan() override;
  void showSelection(const std::vector<InstrId>& selected) override;
  void restyle() override;

  void addControls();
  void showTime();
  void listLiveBlocks();
  void showInNeighbourhood(InstrId id);
  void chooseBlock(int block);
  void describeChosen();
  // Null until it has been worked out in the background.
  const BufferCause* causeOf(int block);
  void findWantedCauses();

  ChartWidget* chart_;
  Canvas* graph_;
  Legend* legend_;
  Table* table_;
  QComboBox* scope_;
  QLabel* moment_;
  QLabel* detail_;
  QPushButton* refusal_;

  std::vector<int> live_;
  int chosen_ = -1;
  std::shared_ptr<const ModulePicture> picture_;
  std::shared_ptr<std::optional<std::vector<PlannedCopy>>> copies_;  // Only causeJob_ looks inside.
  std::map<int, BufferCause> causes_;
  std::vector<int> wanted_;
  Job chartJob_, graphJob_, causeJob_;
};

}  // namespace fusescope
