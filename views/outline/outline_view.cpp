#include "views/outline/outline_view.h"

#include <QHeaderView>
#include <QTreeView>
#include <QVBoxLayout>

#include "views/core/format.h"
#include "views/core/spare_time.h"
#include "views/core/theme.h"
#include "views/outline/outline.h"

namespace fusescope {

class OutlineView::Model : public QAbstractItemModel {
 public:
  using QAbstractItemModel::QAbstractItemModel;

  void reset(Outline outline) {
    beginResetModel();
    outline_ = std::move(outline);
    endResetModel();
  }

  const Outline::Entry& entry(const QModelIndex& index) const { return outline_.entries[index.internalId()]; }

  QString path(QModelIndex index) const {
    QString text;
    for (; index.isValid(); index = index.parent()) text += qs(entry(index).title) + '/';
    return text;
  }

  QModelIndex index(int row, int column, const QModelIndex& parent) const override {
    return hasIndex(row, column, parent) ? createIndex(row, column, entry(parent).children[row]) : QModelIndex();
  }
  QModelIndex parent(const QModelIndex& child) const override {
    const int above = entry(child).parent;
    return above <= 0 ? QModelIndex() : createIndex(outline_.entries[above].row, 0, above);
  }
  int rowCount(const QModelIndex& parent) const override {
    return parent.column() > 0 ? 0 : static_cast<int>(entry(parent).children.size());
  }
  int columnCount(const QModelIndex& /*parent*/) const override { return 2; }

  QVariant data(const QModelIndex& index, int role) const override {
    const Outline::Entry& shown = entry(index);
    const bool isCount = index.column() == 1;
    if (role == Qt::DisplayRole) return isCount ? countText(shown.instructions) : qs(shown.title);
    if (role == Qt::ToolTipRole)
      return plainToolTip(qs(shown.title) + '\n' + countText(shown.instructions, "instruction"));
    if (role == Qt::ForegroundRole && isCount) return currentTheme().faint;
    return role == Qt::TextAlignmentRole && isCount ? QVariant((Qt::AlignRight | Qt::AlignVCenter).toInt())
                                                    : QVariant();
  }

 private:
  Outline outline_;
};

OutlineView::OutlineView(Context& context, QWidget* parent)
    : View(context, parent), model_(new Model(this)), tree_(new QTreeView), job_(context) {
  tree_->setObjectName("outlineTree");
  tree_->setAccessibleName("Computations and scopes");
  tree_->setModel(model_);
  tree_->setFrameShape(QFrame::NoFrame);
  tree_->setUniformRowHeights(true);
  tree_->setIndentation(14);
  tree_->setHeaderHidden(true);
  tree_->header()->setStretchLastSection(false);
  tree_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  tree_->setColumnWidth(1, fontMetrics().horizontalAdvance("000,000") + 14);
  tree_->setStyleSheet("QTreeView::item { padding: 2px 6px 2px 0; }");
  column()->addWidget(tree_);
  setFocusProxy(tree_);
  const auto pick = [this](const QModelIndex& index) {
    if (!job_.isRunning()) this->context().select(model_->entry(index).first);
  };
  connect(tree_, &QTreeView::clicked, this, pick);
  connect(tree_, &QTreeView::activated, this, pick);
  connect(tree_, &QTreeView::expanded, this,
          [this](const QModelIndex& index) { expanded_[model_->path(index)] = true; });
  connect(tree_, &QTreeView::collapsed, this,
          [this](const QModelIndex& index) { expanded_[model_->path(index)] = false; });
}

void OutlineView::refresh(Changes changes) {
  if (changes & kModuleChanged) expanded_.clear();
  if (!(changes & kStepChanged)) return;
  job_.start(
      [step = state().trace.steps[state().step]](std::stop_token stop) {
        return inSpareTime(step->module, stop, [&] { return outlineOf(step->module); });
      },
      [this](Outline outline) {
        model_->reset(std::move(outline));
        const QSignalBlocker blocker(tree_);
        restoreExpansion({});
      });
}

// Unless the user chose otherwise, the top level is open if it is short, and so is an entry that has no siblings.
void OutlineView::restoreExpansion(const QModelIndex& parent) {
  const int count = model_->rowCount(parent);
  for (int row = 0; row < count; ++row) {
    const QModelIndex index = model_->index(row, 0, parent);
    const int children = model_->rowCount(index);
    const bool byDefault = parent.isValid() ? count == 1 && !model_->path(index).contains("×")
                                            : count <= 3 && (row > 0 || children == 1 || count == 1);
    if (children == 0 || !expanded_.value(model_->path(index), byDefault)) continue;
    tree_->expand(index);
    restoreExpansion(index);
  }
}

}  // namespace fusescope
