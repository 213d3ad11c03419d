#include "engine/hlo/name_pool.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

namespace fusescope {

std::pair<std::uint64_t&, std::uint64_t> NamePool::markOf(absl::string_view name) {
  const bool numbered = !name.empty() && absl::ascii_isdigit(name.back());
  const int bit = numbered ? name.back() - '0' : 10;
  if (numbered) name.remove_suffix(1);
  return {taken_[name], std::uint64_t{1} << static_cast<unsigned>(bit)};
}

bool NamePool::take(absl::string_view name) {
  const auto [word, bit] = markOf(name);
  return (std::exchange(word, word | bit) & bit) == 0;
}

void NamePool::release(absl::string_view name) {
  const auto [word, bit] = markOf(name);
  word &= ~bit;
}

std::string NamePool::takeNumbered(absl::string_view base) {
  const std::size_t lastOther = base.find_last_not_of("0123456789");
  if (lastOther != absl::string_view::npos && lastOther > 0 && base[lastOther] == '.') base = base.substr(0, lastOther);
  std::int64_t& number = lastNumbers_[base];
  while (true) {
    std::string name = absl::StrCat(base, ".", ++number);
    if (take(name)) return name;
  }
}

}  // namespace fusescope
