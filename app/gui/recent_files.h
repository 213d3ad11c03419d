#pragma once

#include <QString>

namespace fusescope {

// Puts it first under Open Recent.
void addRecentFile(const QString& path);

}  // namespace fusescope
