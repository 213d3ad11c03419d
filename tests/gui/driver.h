#pragma once

#include <QTemporaryDir>

#include "app/gui/banner.h"
#include "app/gui/child_layouter.h"
#include "app/gui/main_window.h"
#include "views/graph/graph_view.h"

namespace fusescope::testing {

// The real window, worked as a user works it. Each action returns once the window is at rest.
class Driver {
 public:
  explicit Driver(Layouter layouter = childLayouter());

  Session& session() const { return window.session(); }
  const ViewState& state() const { return session().state(); }
  template <class Widget>
  Widget& find(const QString& name) const {
    // findChild() cannot tell a class that has no Q_OBJECT from its base.
    using Known = std::conditional_t<std::is_base_of_v<View, Widget>, QWidget, Widget>;
    auto* widget = dynamic_cast<Widget*>(window.findChild<Known*>(name));
    FUSESCOPE_CHECK(widget != nullptr);
    return *widget;
  }
  // By its text without the ampersand.
  QAction& command(const QString& text) const;

  void settle() const;
  // A file in a folder that lasts as long as the driver.
  QString write(const QString& name, const QByteArray& text) const;
  void open(const QString& path, const Bookmark& bookmark = {}) const;
  void openExample(const QString& name, const Bookmark& bookmark = {}) const;
  void trigger(const QString& text) const;
  void choose(const QString& box, const QString& text) const;
  void press(const QString& widget, Qt::Key key) const;
  void clickNode(int side, const QString& name, Qt::KeyboardModifiers keys = {}) const;
  void clickEdge(int side, const QString& from, const QString& to) const;
  void followLink(const QString& text, const QString& page = "inspector") const;

  Canvas& canvas(int side) const { return window.graph().panes().canvas(side); }
  QStringList nodeNames(int side) const;
  QString selectedName() const;
  QString inspectorText() const;
  // As it is shown.
  QString cell(const QString& table, int row, int column) const;

  QTemporaryDir folder;
  MainWindow window;
};

}  // namespace fusescope::testing

#define VERIFY_HAS(text, part)                         \
  do {                                                 \
    const QString& whole = (text);                     \
    QVERIFY2(whole.contains(part), qPrintable(whole)); \
  } while (false)
