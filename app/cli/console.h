#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "app/cli/command.h"
#include "engine/import/source.h"

namespace fusescope::cli {

struct Loaded {
  Input input;
  Module module;
  double parseSeconds = 0;
  std::shared_ptr<const Source> source;
  int index = 0;             // Among the source's modules.
  bool isWholeDump = false;  // A dump, of which no one snapshot was asked for.

  const SourceModule& entry() const { return source->modules[index]; }
};

// Loads the file and hands it to `work`. Either's failure goes to standard error, quoting the line if it has one.
ExitStatus withModule(const InputFile& file, absl::FunctionRef<absl::Status(const Loaded&)> work);
// The same, after giving `options` the target that a dump was made for, unless the user chose one.
ExitStatus withModule(const InputFile& file, Options& options, absl::FunctionRef<absl::Status(const Loaded&)> work);

// To standard output if `path` is empty or "-". A file is replaced whole or not at all.
absl::Status writeOutput(absl::string_view text, const std::string& path = {});

// Rows in columns. `alignment` has an l or an r for each.
std::string formatTable(const std::vector<std::vector<std::string>>& rows, absl::string_view alignment);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fusescope::cli
