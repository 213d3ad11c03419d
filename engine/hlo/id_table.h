#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

namespace fusescope {

// A value for each id, in memory that grows with the ids used and not with the module. Unlike in a hash map, nearby
// ids lie together, so a walk in order stays in the cache.
template <class Id, class Value>
class IdTable {
 public:
  explicit IdTable(Value absent = {}) : absent_(absent) {}

  // Valid until the next call.
  Value& operator[](Id id) {
    const auto [page, isNew] = starts_.try_emplace(pageOf(id), values_.size());
    if (isNew) values_.resize(values_.size() + kPageSize, absent_);
    return values_[page->second + placeOf(id)];
  }

  Value get(Id id) const {
    const auto page = starts_.find(pageOf(id));
    return page == starts_.end() ? absent_ : values_[page->second + placeOf(id)];
  }

 private:
  static constexpr std::uint32_t kPageSize = 64;

  static std::uint32_t pageOf(Id id) { return static_cast<std::uint32_t>(id) / kPageSize; }
  static std::uint32_t placeOf(Id id) { return static_cast<std::uint32_t>(id) % kPageSize; }

  Value absent_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> starts_;
  std::vector<Value> values_;
};

}  // namespace fusescope
