#include "app/gui/run_controls.h"

#include <QFileDialog>
#include <QLabel>
#include <QSpinBox>
#include <QToolBar>

#include "views/core/view.h"

namespace fusescope {
namespace {

constexpr int kRandom = 0;
constexpr int kChooseFolder = 1;
constexpr int kChosenFolder = 2;

}  // namespace

void addControl(QToolBar& bar, const QString& prefix, const QString& label, QWidget* control) {
  control->setObjectName(prefix + QString(label).remove(' '));
  control->setAccessibleName(label);
  bar.addWidget(plainLabel(' ' + label, "faint"));
  bar.addWidget(control);
}

InputsBox::InputsBox(QToolBar& bar, const QString& prefix) : seed_(new QSpinBox) {
  addItems({"Random", "Folder of .npy files…"});
  setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
  setMinimumContentsLength(8);
  setToolTip("A folder holds arg0.npy, arg1.npy, …, one for each array of the parameters.");
  seed_->setRange(0, 9999);
  addControl(bar, prefix, "Inputs", this);
  addControl(bar, prefix, "Seed", seed_);
  connect(this, &QComboBox::activated, this, [this](int index) {
    if (index == kChooseFolder) chooseFolder();
  });
  connect(this, &QComboBox::currentIndexChanged, seed_, [this](int index) { seed_->setEnabled(index == kRandom); });
}

QString InputsBox::argument() const {
  return currentIndex() == kRandom ? "--seed=" + QString::number(seed_->value())
                                   : "--inputs=" + currentData().toString();
}

QString InputsBox::description() const {
  return currentIndex() == kRandom ? "random inputs of seed " + QString::number(seed_->value())
                                   : "the inputs in " + currentData().toString();
}

void InputsBox::chooseFolder() {
  setCurrentIndex(count() > kChosenFolder ? kChosenFolder : kRandom);
  auto* dialog = new QFileDialog(window(), "Inputs: a Folder with arg0.npy, arg1.npy, …");
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(QFileDialog::Directory);
  connect(dialog, &QFileDialog::fileSelected, this, [this](const QString& folder) {
    removeItem(kChosenFolder);
    addItem(QFileInfo(folder).fileName(), folder);
    setCurrentIndex(kChosenFolder);
  });
  dialog->open();
}

}  // namespace fusescope
