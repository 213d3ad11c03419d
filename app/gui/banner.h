#pragma once

#include <QFrame>
#include <functional>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace fusescope {

// One message above the views, which stays until it is closed or replaced. All its text is plain.
class Banner : public QFrame {
 public:
  struct Offer {
    QString text;
    std::function<void()> effect;
  };

  explicit Banner(QWidget* parent = nullptr);

  // Details keep their spacing, so that a caret points at the right place.
  void showError(const QString& summary, const QString& details = {}, Offer offer = {});
  void showNotice(const QString& summary, const QString& details = {}, Offer offer = {});
  void clear();

  QString summary() const;
  QString details() const;

 private:
  void present(const char* role, const QString& summary, const QString& details, Offer offer);

  QLabel* summary_;
  QPlainTextEdit* details_;
  QPushButton* button_;
  std::function<void()> effect_;
};

}  // namespace fusescope
