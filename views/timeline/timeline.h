#pragma once

#include <QTimer>

#include "views/core/view.h"
#include "views/timeline/timeline_model.h"

class QComboBox;
class QLineEdit;
class QListView;

namespace fusescope {

// The passes in order. A fusion pass unfolds into its decisions, which can be filtered, stepped and played.
class Timeline : public View {
 public:
  explicit Timeline(Context& context, QWidget* parent = nullptr);

  void addHeader(QWidget* header);
  // To the next or previous row, be it a pass or a decision.
  void step(int direction);
  void stepToChange(int direction);
  // -1 folds the one that is open.
  void unfold(int step);
  void toggleDecisions();
  QAction* playAction() const { return play_; }
  const TimelineModel& model() const { return *model_; }

 protected:
  void refresh(Changes changes) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  QWidget* makeFilters();
  void applyFilter();
  void showPosition();
  void goToRow(int row);
  void setPlaying(bool playing);
  void playNext();

  TimelineModel* model_;
  QListView* list_;
  QWidget* filters_ = nullptr;
  QComboBox* outcome_;
  QComboBox* reason_;
  QLineEdit* name_;
  QLabel* count_;
  QAction* play_;
  QTimer player_;
  int unfolded_ = -1;
  bool following_ = false;
  Job filterJob_;
};

}  // namespace fusescope
