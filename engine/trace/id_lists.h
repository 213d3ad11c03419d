#pragma once

#include <algorithm>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

inline void sortAndDedupe(std::vector<InstrId>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace fusescope
