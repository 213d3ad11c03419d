#pragma once

#include <map>

#include "engine/trace/memory_report.h"
#include "views/graph/colour_scheme.h"

namespace fusescope {

// A colour for each address at which several values are stored in turn. The largest get the first colours.
class StorageColours {
 public:
  explicit StorageColours(const MemoryReport& report);
  // Invalid for storage that one value has to itself.
  QColor of(const BufferSlice& slice, const Theme& theme) const;
  std::vector<LegendEntry> legend(const Theme& theme) const;

 private:
  std::map<std::pair<int, std::int64_t>, int> numbers_;
};

// "#3+4096": the allocation and the offset in it.
QString addressText(const BufferSlice& slice);

// A node has the colour of its largest array.
Styling styleByStorage(const Picture& picture, const BufferPlan& plan, const StorageColours& colours,
                       const Theme& theme);

// For the graph's "Colour" box.
ColourScheme storageScheme();

}  // namespace fusescope
