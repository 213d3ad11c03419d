#pragma once

#include <QWidget>

#include "views/core/context.h"

class QLabel;
class QToolBar;
class QVBoxLayout;

namespace fusescope {

// A tab or panel that follows the trace, the step and the selection.
class View : public QWidget {
 public:
  explicit View(Context& context, QWidget* parent = nullptr);

 protected:
  // Called only while the view is visible and a module is open, with all that changed since the last call.
  virtual void refresh(Changes changes) = 0;

  Context& context() const { return context_; }
  const ViewState& state() const { return context_.state(); }
  // The view's layout, top to bottom and without margins.
  QVBoxLayout* column() const { return column_; }
  // Appends a row for small controls to the column.
  QToolBar* addToolBar();

  void showEvent(QShowEvent* event) override;

 private:
  void catchUp();

  Context& context_;
  QVBoxLayout* column_;
  Changes pending_ = kEverythingChanged;
};

// A label that never reads its text as markup. The role is one of the style sheet's: "faint", "pane", "notice",
// "problem" or "code".
QLabel* plainLabel(const QString& text = {}, const char* role = nullptr);
// The same, but it takes the room that is left in a row and never widens the window.
QLabel* fillingLabel(const char* role = "faint");

}  // namespace fusescope
