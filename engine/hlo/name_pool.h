#pragma once

#include <cstdint>
#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/string_view.h>

namespace fusescope {

// Hands out names that differ from all those that it has been told of.
class NamePool {
 public:
  void reserve(std::size_t names) { taken_.reserve(names); }
  // False if it was taken already.
  bool take(absl::string_view name) { return taken_.emplace(name).second; }
  void release(absl::string_view name) { taken_.erase(name); }
  // "stem.N", where the stem is `base` without a number of its own.
  std::string takeNumbered(absl::string_view base);
  std::string takeLike(absl::string_view name) { return take(name) ? std::string(name) : takeNumbered(name); }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, std::int64_t> lastNumbers_;
};

}  // namespace fusescope
