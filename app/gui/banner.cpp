#include "app/gui/banner.h"

#include <QGridLayout>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QStyle>
#include <QToolButton>
#include <algorithm>

#include "views/core/theme.h"
#include "views/core/view.h"

namespace fusescope {

Banner::Banner(QWidget* parent)
    : QFrame(parent), summary_(fillingLabel(nullptr)), details_(new QPlainTextEdit), button_(new QPushButton) {
  setObjectName("banner");
  summary_->setWordWrap(true);
  summary_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  details_->setReadOnly(true);
  details_->setFont(codeFont());
  details_->setFrameShape(QFrame::NoFrame);
  details_->setAccessibleName("Details");
  auto* close = new QToolButton;
  close->setIcon(lineIcon("close"));
  close->setAccessibleName("Close this message");
  auto* grid = new QGridLayout(this);
  grid->setContentsMargins(10, 5, 6, 5);
  grid->setSpacing(4);
  grid->addWidget(summary_, 0, 0);
  grid->addWidget(button_, 0, 1);
  grid->addWidget(close, 0, 2);
  grid->addWidget(details_, 1, 0, 1, 3);
  connect(close, &QToolButton::clicked, this, &Banner::clear);
  connect(button_, &QPushButton::clicked, this, [this] {
    const std::function<void()> effect = effect_;
    clear();
    effect();
  });
  hide();
}

void Banner::showError(const QString& summary, const QString& details, Offer offer) {
  present("error", summary, details, std::move(offer));
}

void Banner::showNotice(const QString& summary, const QString& details, Offer offer) {
  present("notice", summary, details, std::move(offer));
}

void Banner::present(const char* role, const QString& summary, const QString& details, Offer offer) {
  setProperty("role", QString(role));
  style()->polish(this);
  summary_->setText(summary);
  const QString text = details.trimmed();
  const bool hasCaret = text.endsWith('^');
  const auto lines = static_cast<int>(text.count('\n') + 1 + (hasCaret ? 1 : text.size() / 90));
  details_->setLineWrapMode(hasCaret ? QPlainTextEdit::NoWrap : QPlainTextEdit::WidgetWidth);
  details_->setPlainText(text);
  details_->setFixedHeight(std::min(lines, 6) * details_->fontMetrics().lineSpacing() + 12);
  details_->setVisible(!text.isEmpty());
  button_->setText(offer.text);
  button_->setVisible(!offer.text.isEmpty());
  effect_ = std::move(offer.effect);
  show();
}

void Banner::clear() {
  summary_->clear();
  details_->clear();
  hide();
}

QString Banner::summary() const { return summary_->text(); }
QString Banner::details() const { return details_->toPlainText(); }

}  // namespace fusescope
