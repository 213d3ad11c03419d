#include "engine/hlo/name_pool.h"

#include <absl/strings/str_cat.h>

namespace fusescope {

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
