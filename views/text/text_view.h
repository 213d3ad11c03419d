#pragma once

#include <memory>

#include "views/core/view.h"
#include "views/text/step_text.h"

namespace fusescope {

class CodeView;

// The module after the current step as HLO text, with the pass's diff.
class TextView : public View {
 public:
  explicit TextView(Context& context, QWidget* parent = nullptr);

 protected:
  void refresh(Changes changes) override;

 private:
  void rebuild();
  // False if no row is the selection's.
  bool showSelection();
  void goToChange(int direction);
  // Empty if the row holds no instruction.
  Selection instructionOn(int row) const;
  void goToDefinition(int row, const QString& word);

  TextOptions options_;
  std::shared_ptr<const StepText> text_;  // Null while it is being made.
  int change_ = -1;
  CodeView* code_;
  QLabel* summary_;
  Job job_;
};

}  // namespace fusescope
