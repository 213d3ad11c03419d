#pragma once

#include <QSize>
#include <QStringList>

#include "app/gui/session.h"

namespace fusescope {

// What the window's command line asks for.
struct Launch {
  Origin origin;
  Options options;
  Bookmark bookmark;
  QString view, colour, theme, screenshot, diff;
  QSize size;
};

// Prints the help or the version and exits if they are asked for. An error is misuse.
absl::StatusOr<Launch> parseArguments(const QStringList& arguments);

// The options as either program takes them.
QStringList argumentsFor(const Options& options);

// "A,B", or "none" for no pass at all.
std::vector<std::string> parsePassList(const QString& list);
QString passListText(const std::vector<std::string>& passes);

}  // namespace fusescope
