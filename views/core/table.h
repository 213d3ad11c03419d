#pragma once

#include <QTableView>
#include <functional>
#include <vector>

namespace fusescope {

struct Column {
  QString title;
  std::function<QString(int row)> text;
  std::function<double(int row)> number;  // If set, the column is right-aligned and sorts by it.
  int width = 0;                          // In characters; 0 takes a share of what is left.
};

// A sortable table that asks for a cell only when it is on screen, so its length costs nothing. Rows are always
// numbered as the caller gave them, whatever the sorting.
class Table : public QTableView {
  Q_OBJECT

 public:
  explicit Table(QWidget* parent = nullptr);

  // The functions must own what they read.
  void setRows(int count, std::vector<Column> columns);
  // Shown in place of the rows, to say why there are none.
  void setPlaceholder(const QString& text);
  int rowCount() const;
  // Or -1.
  int currentRow() const;
  // Does not emit picked().
  void setCurrentRow(int row);
  // Up or down as sorted, and round the ends. It emits picked().
  void moveCurrentRow(int direction);

 Q_SIGNALS:
  void picked(int row);
  void opened(int row);

 protected:
  void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  class Model;
  Model* model_;
  QString placeholder_;
  bool quiet_ = false;
};

}  // namespace fusescope
