#pragma once

#include <memory>

#include "engine/trace/partition_log.h"
#include "views/core/view.h"

class QSpinBox;

namespace fusescope {

class Table;

// How each CPU kernel is cut into tasks, by XLA's rule and by ours.
class CoresView : public View {
 public:
  explicit CoresView(Context& context);

 protected:
  void refresh(Changes changes) override;

 private:
  class Chart;

  void setCores(int cores);
  void findLog(int cores);
  void showLog(std::shared_ptr<const PartitionLog> log);
  void showSelection();

  QSpinBox* cores_;
  QLabel* summary_;
  Table* table_;
  Chart* chart_;
  int step_ = -1;
  std::shared_ptr<const Step> source_;
  std::shared_ptr<const PartitionLog> log_;
  std::vector<int> rows_;  // Into the log, the costliest first.
  Job job_;
};

}  // namespace fusescope
