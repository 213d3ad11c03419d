#pragma once

#include <QHash>

#include "views/core/view.h"

class QTreeView;

namespace fusescope {

// The current step's computations and scopes. Picking one selects an instruction of it.
class OutlineView : public View {
 public:
  explicit OutlineView(Context& context, QWidget* parent = nullptr);

 protected:
  void refresh(Changes changes) override;

 private:
  class Model;

  void restoreExpansion(const QModelIndex& parent);

  Model* model_;
  QTreeView* tree_;
  QHash<QString, bool> expanded_;  // What the user chose, by path, so that it outlasts stepping.
  Job job_;
};

}  // namespace fusescope
