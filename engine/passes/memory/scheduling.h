#pragma once

#include <array>
#include <optional>

#include "engine/analysis/liveness.h"
#include "engine/hlo/editor.h"

namespace fusescope {

enum class Scheduler : std::uint8_t { List, DepthFirst, PostOrder };
inline constexpr std::array<absl::string_view, 3> kSchedulerNames = {"list", "depth-first", "post-order"};

Orders ordersBy(Scheduler scheduler, const Module& module, const Aliasing& aliasing);

struct ScheduleTrial {
  Scheduler scheduler = Scheduler::List;
  std::int64_t maxLiveBytes = 0;  // Without parameters and constants.
  bool chosen = false;
};

// Gives the module the order that needs least memory, or that of the one scheduler named. A module that has a
// schedule keeps it, and nothing is tried.
absl::StatusOr<std::vector<ScheduleTrial>> scheduleForMemory(Editor& edit, std::optional<Scheduler> only = {});

}  // namespace fusescope
