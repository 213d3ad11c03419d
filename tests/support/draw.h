#pragma once

#include <QtGlobal>
#include <random>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "engine/hlo/shape.h"

// For tests that write HLO text in seeded shapes.
namespace fusescope::testing {

class Draw {
 public:
  explicit Draw(int seed) : random_(seed) {}

  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  bool coin() { return oneOf({false, true}); }
  const char* flag() { return oneOf({"false", "true"}); }

 private:
  std::mt19937 random_;
};

inline std::string arrayOf(absl::string_view type, DimSpan dims) {
  return absl::StrCat(type, "[", absl::StrJoin(dims, ","), "]");
}

// FUSESCOPE_SEEDS asks for a longer run.
inline int seedsOr(int usual) { return std::max(usual, qEnvironmentVariableIntValue("FUSESCOPE_SEEDS")); }

}  // namespace fusescope::testing
