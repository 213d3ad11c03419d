#include "app/gui/picker.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QKeyEvent>
#include <QLineEdit>
#include <QVBoxLayout>
#include <algorithm>

namespace fusescope {
namespace {

class PickerDialog : public QDialog {
 public:
  PickerDialog(Picker picker, QWidget* parent) : QDialog(parent), picker_(std::move(picker)), table_(new Table) {
    setObjectName("picker");
    setWindowTitle(picker_.title);
    setAttribute(Qt::WA_DeleteOnClose);
    auto* filter = new QLineEdit;
    filter->setPlaceholderText("Type to narrow the list");
    filter->setAccessibleName("Filter");
    table_->setAccessibleName(picker_.title);
    table_->setPlaceholder("Nothing matches.");
    table_->setFocusPolicy(Qt::NoFocus);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    auto* column = new QVBoxLayout(this);
    column->addWidget(filter);
    column->addWidget(table_);
    column->addWidget(buttons);
    connect(filter, &QLineEdit::textChanged, this, &PickerDialog::narrow);
    connect(buttons, &QDialogButtonBox::accepted, this, &PickerDialog::pick);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(table_, &Table::opened, this, &PickerDialog::pick);
    resize(85 * fontMetrics().horizontalAdvance('0'), 440);
    narrow({});
    table_->setCurrentRow(picker_.preselected);
  }

 protected:
  void keyPressEvent(QKeyEvent* event) override {
    const int key = event->key();
    if (key == Qt::Key_Up || key == Qt::Key_Down) {
      table_->moveCurrentRow(key == Qt::Key_Up ? -1 : 1);
    } else {
      QDialog::keyPressEvent(event);
    }
  }

 private:
  void narrow(const QString& filter) {
    const QStringList words = filter.split(' ', Qt::SkipEmptyParts);
    rows_.clear();
    for (int row = 0; row < picker_.count; ++row) {
      QString text;
      for (const Column& column : picker_.columns) text += column.text(row) + ' ';
      if (std::ranges::all_of(words, [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); }))
        rows_.push_back(row);
    }
    std::vector<Column> columns = picker_.columns;
    for (Column& column : columns) {
      column.text = [text = column.text, rows = rows_](int row) { return text(rows[row]); };
      if (column.number) column.number = [number = column.number, rows = rows_](int row) { return number(rows[row]); };
    }
    table_->setRows(static_cast<int>(rows_.size()), std::move(columns));
    table_->moveCurrentRow(1);
  }

  void pick() {
    if (table_->currentRow() < 0) return;
    accept();
    picker_.picked(rows_[table_->currentRow()]);
  }

  Picker picker_;
  Table* table_;
  std::vector<int> rows_;
};

}  // namespace

void showPicker(Picker picker, QWidget* parent) { (new PickerDialog(std::move(picker), parent))->open(); }

}  // namespace fusescope
