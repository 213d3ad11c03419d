#include "views/core/view.h"

#include <QLabel>
#include <QToolBar>
#include <QVBoxLayout>
#include <utility>

namespace fusescope {

View::View(Context& context, QWidget* parent) : QWidget(parent), context_(context), column_(new QVBoxLayout(this)) {
  column_->setContentsMargins({});
  column_->setSpacing(0);
  connect(&context, &Context::changed, this, [this](Changes changes) {
    pending_ |= changes;
    catchUp();
  });
}

QToolBar* View::addToolBar() {
  auto* bar = new QToolBar;
  bar->setIconSize({16, 16});
  column_->addWidget(bar);
  return bar;
}

void View::showEvent(QShowEvent* event) {
  QWidget::showEvent(event);
  catchUp();
}

void View::catchUp() {
  if (pending_ != 0 && isVisible() && state().isOpen()) refresh(std::exchange(pending_, 0));
}

QLabel* plainLabel(const QString& text, const char* role) {
  auto* label = new QLabel;
  label->setTextFormat(Qt::PlainText);
  label->setText(text);
  label->setProperty("role", QString(role));
  return label;
}

QLabel* fillingLabel(const char* role) {
  QLabel* label = plainLabel({}, role);
  label->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  label->setMinimumWidth(1);
  return label;
}

}  // namespace fusescope
