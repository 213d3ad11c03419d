#include "engine/trace/memory_report.h"

#include <algorithm>
#include <numeric>

namespace fusescope {

void measureLiveBytes(MemoryReport& report, const BufferPlan& plan) {
  const auto curve = [&](bool onlyTemporary) {
    std::vector<std::int64_t> bytes(report.timeline.size() + 1, 0);
    for (const MemoryReport::Block& block : report.blocks) {
      if (onlyTemporary && plan.allocations[block.slice.allocation].kind != Allocation::Kind::Temporary) continue;
      bytes[block.begin] += block.slice.size;
      bytes[block.end] -= block.slice.size;
    }
    bytes.pop_back();
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
  };
  report.liveBytes = curve(false);
  report.liveTempBytes = curve(true);
  report.peak = static_cast<int>(std::ranges::max_element(report.liveBytes) - report.liveBytes.begin());
}

std::vector<int> blocksLiveAt(const MemoryReport& report, int time) {
  std::vector<int> live;
  for (int index = 0; index < report.blocks.size(); ++index) {
    if (report.blocks[index].begin <= time && time < report.blocks[index].end) live.push_back(index);
  }
  std::ranges::stable_sort(live, std::greater(), [&](int index) { return report.blocks[index].slice.size; });
  return live;
}

}  // namespace fusescope
