#pragma once

#include <QString>
#include <array>
#include <optional>
#include <vector>

#include "engine/pipeline/options.h"

namespace fusescope {

struct NamedOptions {
  std::string label;
  Options options;
  bool operator==(const NamedOptions&) const = default;
};

struct SweepRange {
  std::string key;
  std::int64_t low = 0, high = 0;
  bool operator==(const SweepRange&) const = default;
};

// What the user has chosen in the Compare view, as a session keeps it.
struct CompareSetup {
  // Absent: every heuristic, following the window's target and settings.
  std::optional<std::vector<NamedOptions>> rows;
  std::optional<SweepRange> sweep;
  QString page;                 // "figures", "side-by-side" or "sweep".
  std::array<QString, 2> pair;  // The labels of the rows that are side by side.
};

}  // namespace fusescope
