#include "app/cli/console.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iostream>

#include <absl/strings/ascii.h>

#include "engine/export/atomic_file.h"

namespace fusescope::cli {

ExitStatus withModule(const std::string& path, absl::FunctionRef<absl::Status(const Loaded&)> work) {
  Loaded loaded{.input = {.name = path}};
  const absl::Status status = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(loaded.input, readInput(path));
    const Stopwatch parsing;
    ASSIGN_OR_RETURN(loaded.module, loadModule(loaded.input));
    loaded.parseSeconds = parsing.seconds();
    return work(loaded);
  }();
  if (status.ok()) return kDone;
  std::cerr << renderError(status, loaded.input.name, loaded.input.text) << '\n';
  return kFailed;
}

absl::Status writeOutput(absl::string_view text, const std::string& path) {
  if (!path.empty() && path != "-") return writeFile(path, text);
  if (std::cout << text << std::flush) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("cannot write the output: ", std::strerror(errno)));
}

std::string formatTable(const std::vector<std::vector<std::string>>& rows, absl::string_view alignment) {
  // One long cell should not push the other columns off the screen.
  constexpr std::size_t kWidestColumn = 48;
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], row[i].size()), ' ');
      absl::StrAppend(&line, alignment[i] == 'r' ? padding + row[i] : row[i] + padding, "  ");
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

}  // namespace fusescope::cli
