#pragma once

#include <QTextBrowser>
#include <memory>

#include "views/inspector/page.h"

namespace fusescope {

// Shows a Page outside the inspector, and follows its links.
class PageView : public QTextBrowser {
 public:
  PageView(Context& context, const QString& name) {
    setAccessibleName(name);
    setFrameShape(QFrame::NoFrame);
    setOpenLinks(false);
    document()->setDocumentMargin(6);
    connect(this, &QTextBrowser::anchorClicked, this, [this, &context](const QUrl& target) {
      // The effect may replace the page.
      const std::shared_ptr<const Page> page = page_;
      page->effect(target.toString())(context);
    });
  }

  void showPage(Page page) {
    page_ = std::make_shared<const Page>(std::move(page));
    setHtml(page_->html());
  }

 private:
  std::shared_ptr<const Page> page_;
};

}  // namespace fusescope
