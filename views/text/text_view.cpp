#include "views/text/text_view.h"

#include <QCheckBox>
#include <QLabel>
#include <QToolBar>
#include <QVBoxLayout>
#include <algorithm>

#include "views/core/code_view.h"
#include "views/core/format.h"
#include "views/core/theme.h"

namespace fusescope {

TextView::TextView(Context& context, QWidget* parent)
    : View(context, parent), code_(new CodeView), summary_(fillingLabel()), job_(context) {
  QToolBar* bar = addToolBar();
  bar->addWidget(summary_);
  const auto addOption = [&](const QString& text, bool& option) {
    auto* box = new QCheckBox(text);
    box->setChecked(option);
    bar->addWidget(box);
    connect(box, &QCheckBox::toggled, this, [this, &option](bool on) {
      option = on;
      rebuild();
    });
  };
  addOption("Diff", options_.diff);
  addOption("Only changes", options_.onlyChanges);
  addOption("Metadata", options_.metadata);
  bar->addSeparator();
  bar->addAction(lineIcon("chevron-up"), "Previous Change", this, [this] { goToChange(-1); });
  bar->addAction(lineIcon("chevron-down"), "Next Change", this, [this] { goToChange(1); });
  column()->addWidget(code_, 1);
  code_->setObjectName("moduleText");
  setFocusProxy(code_);
  connect(code_, &CodeView::rowClicked, this, [this](int row) {
    if (!instructionOn(row).empty()) this->context().select(instructionOn(row));
  });
  connect(code_, &CodeView::wordOpened, this, &TextView::goToDefinition);
}

void TextView::refresh(Changes changes) {
  if (changes & kModuleChanged) code_->setMessage("Printing…");
  if (changes & kStepChanged) {
    rebuild();
  } else if (changes & kSelectionChanged) {
    showSelection();
  }
}

void TextView::rebuild() {
  text_ = nullptr;
  job_.start(
      [trace = state().trace, step = state().step, options = options_](std::stop_token) {
        return std::make_shared<const StepText>(stepText(trace, step, options));
      },
      [this](std::shared_ptr<const StepText> text) {
        text_ = std::move(text);
        change_ = -1;
        code_->setDocument({text_, &text_->document});
        const QString pass = passTitle(state().current());
        if (!text_->changes.empty()) {
          summary_->setText(QString("%1: %2 added, %3 removed")
                                .arg(pass, countText(text_->added, "line"), countText(text_->removed)));
        } else if (state().step == 0 || !options_.diff) {
          summary_->setText(state().step == 0 ? "Input" : "After " + pass);
        } else {
          summary_->setText(pass + (state().current().changed() ? " changed only the order" : " changed nothing"));
        }
        if (!showSelection()) goToChange(1);
      });
}

Selection TextView::instructionOn(int row) const {
  if (text_ == nullptr || text_->instructions[row] == InstrId::None) return {};
  return {.id = text_->instructions[row],
          .step = state().step - (text_->document[row].mark == Document::Mark::Removed ? 1 : 0)};
}

bool TextView::showSelection() {
  if (text_ == nullptr) return false;
  std::set<InstrId> selected;
  for (int step = std::max(0, state().step - 1); step <= state().step; ++step) {
    for (const std::vector<InstrId>& ids : {state().selectedAt(step), state().partnerAt(step)})
      selected.insert(ids.begin(), ids.end());
  }
  std::set<int> rows;
  int best = -1;
  for (int row = 0; row < text_->instructions.size(); ++row) {
    if (!selected.contains(text_->instructions[row])) continue;
    rows.insert(row);
    if (best < 0 || text_->instructions[row] == state().selection.id) best = row;
  }
  code_->setLitRows(std::move(rows));
  if (best >= 0) code_->reveal(best);
  return best >= 0;
}

void TextView::goToChange(int direction) {
  if (text_ == nullptr || text_->changes.empty()) return;
  const std::vector<int>& changes = text_->changes;
  const int count = static_cast<int>(changes.size());
  // Changes that are already in view are passed over.
  for (int tries = 0; tries < count; ++tries) {
    const bool first = change_ < 0;
    change_ = first ? 0 : (change_ + direction + count) % count;
    if (first || !code_->isInView(changes[change_])) break;
  }
  code_->reveal(changes[change_]);
}

void TextView::goToDefinition(int row, const QString& word) {
  const Selection user = instructionOn(row);
  if (user.empty()) return;
  const Module& module = state().trace[user.step].module;
  for (const InstrId operand : module[user.id].operands) {
    if (qs(module[operand].name) == word) context().select({.id = operand, .step = user.step});
  }
  for (const CompId callee : module[user.id].callees()) {
    if (qs(module[callee].name) == word) context().select({.id = module[callee].root, .step = user.step});
  }
}

}  // namespace fusescope
