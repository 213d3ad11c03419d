#pragma once

#include <QJsonObject>
#include <stop_token>

#include "engine/hlo/module.h"
#include "engine/hlo/status.h"

namespace fusescope {

class MainWindow;

// Compare, Diff and Edit; overrides with undo and redo; and sessions.
void addWhatIf(MainWindow& window);
// Shows how the file differs from the open module.
void diffWith(MainWindow& window, const QString& path);
// Force and Forbid in the Pipeline menu, in the graph's menu and under the inspector.
void addOverrideCommands(MainWindow& window);
// Verify, and cutting a kernel out.
void addTrustCommands(MainWindow& window);

// What a command of fusescope-cli says of the module, in a process of its own. It blocks.
absl::StatusOr<QJsonObject> askCommandLine(const QStringList& arguments, const Module& module, std::stop_token stop);

}  // namespace fusescope
