#pragma once

#include <functional>
#include <vector>

#include "views/core/table.h"

namespace fusescope {

// A list to pick one row from, narrowed by typing.
struct Picker {
  QString title;
  int count = 0;
  std::vector<Column> columns;
  std::function<void(int row)> picked;
  int preselected = 0;
};

// Returns at once.
void showPicker(Picker picker, QWidget* parent);

}  // namespace fusescope
