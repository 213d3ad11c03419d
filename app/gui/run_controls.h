#pragma once

#include <QComboBox>

class QSpinBox;
class QToolBar;

// What the Run and Verify panels have in common.
namespace fusescope {

// Appends a labelled control. Its object name is the prefix and the label: "runSeed".
void addControl(QToolBar& bar, const QString& prefix, const QString& label, QWidget* control);

// Chooses between random inputs and a folder of them.
class InputsBox : public QComboBox {
 public:
  // Appends itself and the seed to the bar, which owns them.
  InputsBox(QToolBar& bar, const QString& prefix);

  // The choice as fusescope-cli takes it.
  QString argument() const;
  // "random inputs of seed 3"
  QString description() const;

 private:
  void chooseFolder();

  QSpinBox* seed_;
};

}  // namespace fusescope
