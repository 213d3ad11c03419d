#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/base/figure.h"
#include "engine/hlo/ids.h"

namespace fusescope::advice {

// Where an expression starts in the user's own source. Python counts columns from 0.
struct Place {
  std::string file;
  std::int64_t line = 0, column = 0;

  auto operator<=>(const Place&) const = default;
};

// The value of an expression, or its gradient.
struct Site {
  enum class Role : std::uint8_t { Plain, Forward, Backward };

  Place place;
  Role role = Role::Plain;

  auto operator<=>(const Site&) const = default;
};

// The changes that can be made on a module as the user would make them in Python.
struct Unrolling {
  Place loop;
  std::int64_t factor = 2;

  auto operator<=>(const Unrolling&) const = default;
};
struct Donation {
  std::vector<std::int64_t> parameters;

  auto operator<=>(const Donation&) const = default;
};
struct XlaOption {
  std::string key, value;

  auto operator<=>(const XlaOption&) const = default;
};
using Lever = std::variant<Site, Unrolling, Donation, XlaOption>;  // A site is cut.

// What real XLA made of a change.
struct Tried {
  struct Side {
    Figure seconds;                            // Measured, or estimated where XLA's code cannot run.
    std::int64_t tempBytes = 0, allBytes = 0;  // The latter has the arguments and results too.
    std::int64_t kernels = 0;
  };

  Side before, after;
  double speedup = 1;          // Exactly 1 if the difference is within the noise.
  std::optional<bool> agrees;  // Absent if the results were not compared.
  bool isAlone = true;         // Otherwise other changes were made too.
  std::string failure;         // Why it is of no use; the figures then mean nothing.
};

struct Change {
  std::string text, code;
  std::optional<Lever> lever;  // Absent for a rewrite, which cannot be tried.
  std::optional<Tried> tried;
  bool isInBest = false;
  bool goesWithFirst = false;  // It is made, and tried, together with its finding's first change.
};

struct Finding {
  std::string kind;
  std::string source;  // "file:line", if the module says.
  std::string text;
  std::vector<Change> changes;
  // What the trouble takes of one run and of the peak of memory, which is the most that a change can gain.
  std::optional<Figure> seconds, bytes;
  double share = 0;  // The larger of the two, as a part of the whole.
  bool isShareOfMemory = false;
  std::vector<InstrId> kernels;  // Of the result's last step, the costliest first.
};

}  // namespace fusescope::advice
