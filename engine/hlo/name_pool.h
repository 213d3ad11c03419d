#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>

namespace fusescope {

// Hands out names that differ from all those that it has been told of.
class NamePool {
 public:
  // False if it was taken already.
  bool take(absl::string_view name);
  void release(absl::string_view name);
  // "stem.N", where the stem is `base` without a number of its own.
  std::string takeNumbered(absl::string_view base);
  std::string takeLike(absl::string_view name) { return take(name) ? std::string(name) : takeNumbered(name); }

 private:
  // The word that says whether a name is taken, and its bit there.
  std::pair<std::uint64_t&, std::uint64_t> markOf(absl::string_view name);

  // Names that differ only in their last digit share a word, so a large module's fit in the cache.
  absl::flat_hash_map<std::string, std::uint64_t> taken_;
  absl::flat_hash_map<std::string, std::int64_t> lastNumbers_;
};

}  // namespace fusescope
