#pragma once

#include <QStringList>

#include "views/compare/row_set.h"
#include "views/core/table.h"

namespace fusescope {

// The columns in which some row has a figure.
std::vector<const ComparisonColumn*> filledColumns(absl::Span<const ComparisonRow> rows);

// The command line's comparison table. Under each row's figures are the settings that made it.
class FiguresTable : public Table {
 public:
  explicit FiguresTable(QWidget* parent = nullptr);

  void showRows(const RowSet& rows);
  // As high as its rows.
  QSize sizeHint() const override;

 protected:
  void paintEvent(QPaintEvent* event) override;
  bool viewportEvent(QEvent* event) override;

 private:
  class Cells;

  std::vector<std::vector<std::size_t>> best_;  // For each column.
  QStringList notes_;
  std::vector<bool> failed_;
  int onScreen_ = -1;
};

}  // namespace fusescope
