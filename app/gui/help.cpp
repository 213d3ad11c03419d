#include <QApplication>
#include <QMenu>
#include <QMenuBar>
#include <QMessageBox>
#include <QPointer>
#include <QRegularExpression>

#include "app/gui/features.h"
#include "app/gui/main_window.h"
#include "app/gui/picker.h"

namespace fusescope {
namespace {

struct Command {
  QPointer<QAction> action;
  QString title, menu, keys;
};

void collect(const QList<QAction*>& actions, const QString& path, std::vector<Command>& commands) {
  for (QAction* action : actions) {
    if (action->isSeparator() || !action->isEnabled() || !action->isVisible()) continue;
    const QString title = action->text().replace(QRegularExpression("&(.)"), "\\1");
    if (const QMenu* menu = QMenu::menuInAction(action)) {
      collect(menu->actions(), path.isEmpty() ? title : path + " › " + title, commands);
    } else {
      commands.push_back({action, title, path, action->shortcut().toString(QKeySequence::NativeText)});
    }
  }
}

void showCommandPalette(MainWindow& window) {
  const auto commands = std::make_shared<std::vector<Command>>();
  collect(window.menuBar()->actions(), {}, *commands);
  showPicker({.title = "Commands",
              .count = static_cast<int>(commands->size()),
              .columns = {{"Command", [=](int row) { return (*commands)[row].title; }},
                          {"Menu", [=](int row) { return (*commands)[row].menu; }, {}, 20},
                          {"Keys", [=](int row) { return (*commands)[row].keys; }, {}, 13}},
              .picked =
                  [=](int row) {
                    if ((*commands)[row].action) (*commands)[row].action->trigger();
                  }},
             &window);
}

}  // namespace

void addHelp(MainWindow& window) {
  const auto add = [&](const QString& text, const QKeySequence& keys, std::function<void()> effect) {
    window.addCommand(MainWindow::Menu::Help, text, keys, std::move(effect), MainWindow::Needs::Nothing);
  };
  add("&Command Palette…", Qt::CTRL | Qt::SHIFT | Qt::Key_P, [&window] { showCommandPalette(window); });
  add("&Welcome Page", Qt::Key_F1, [&window] { window.toggleWelcome(); });
  add("&About Fusescope", {}, [&window] {
    auto* box =
        new QMessageBox(QMessageBox::NoIcon, "About Fusescope",
                        "Fusescope " + QApplication::applicationVersion() +
                            "\n\nShows where a JAX program's time goes, what XLA did and why, and what to change. Each "
                            "figure says whether it is XLA's, measured or an estimate.",
                        QMessageBox::Ok, &window);
    box->setObjectName("about");
    box->setIconPixmap(QApplication::windowIcon().pixmap(64));
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->open();
  });
}

}  // namespace fusescope
