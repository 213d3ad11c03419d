#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/passes/memory/storage_sets.h"

namespace fusescope {

struct HeapItem {
  std::int64_t bytes = 0;
  std::vector<TickSpan> spans;  // In order; at least one.
};

struct HeapLayout {
  std::vector<std::int64_t> offsets;  // By item.
  std::int64_t bytes = 0;
};

// Global best fit, by decreasing size and by decreasing lifetime; the smaller heap wins.
HeapLayout packHeap(absl::Span<const HeapItem> items, std::int64_t alignment);

// Storage that exists anyway, such as an output, and is idle outside the spans of its owner.
struct Lodging {
  int host = 0;
  std::int64_t offset = 0;
};
// Largest first, gives each item the first free place in the smallest host that has one.
std::vector<std::optional<Lodging>> lodge(absl::Span<const HeapItem> items, absl::Span<const HeapItem> hosts,
                                          std::int64_t alignment);

}  // namespace fusescope
