#pragma once

#include <QString>
#include <vector>

#include "app/gui/session.h"

class QWidget;

namespace fusescope {

class MainWindow;

// A bundled module. Its opening comment gives the title and what it teaches.
struct Example {
  QString title, lesson;
  Origin origin;
};
std::vector<Example> bundledExamples();
void openExample(MainWindow& window, const Example& example);

// Offers the examples, and says how to get HLO out of a framework.
QWidget* makeWelcomePage(MainWindow& window);

}  // namespace fusescope
