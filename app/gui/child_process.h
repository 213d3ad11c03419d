#pragma once

#include <QByteArray>
#include <QStringList>
#include <chrono>
#include <stop_token>

#include "views/core/context.h"

namespace fusescope {

// Work that may hang or crash, in a process of its own.
struct Child {
  QString program;
  QStringList arguments;
  QByteArray input;
  std::chrono::milliseconds deadline{0};  // Zero for none.
};

// Blocks, and gives what the child printed. A stop request or the deadline kills it. An error says what happened, in
// the child's own words if it had any.
absl::StatusOr<QByteArray> runChild(const Child& child, std::stop_token stop);

// The path of one of Fusescope's programs, which are installed side by side.
QString companionProgram(const QString& name);

// Lays graphs out with the program, and remembers the latest ones.
Layouter childLayouter(const QString& program, std::chrono::milliseconds deadline = std::chrono::seconds(30));

}  // namespace fusescope
