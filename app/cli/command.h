#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "engine/pipeline/options.h"

namespace fusescope::cli {

enum ExitStatus : std::uint8_t { kDone = 0, kFailed = 1, kMisuse = 2 };

// A flag such as "--json" or "-o,--output", or a positional argument such as "FILE", and where its value goes.
// Positional arguments are required.
struct Argument {
  std::string name;
  std::variant<bool*, std::int64_t*, std::string*, std::vector<std::string>*> value;
  std::string help;
  std::vector<std::string> choices;  // Empty if any text will do.
  std::int64_t minimum = 0;
};

// Each command describes itself this way, which keeps CLI11 in one file.
struct Command {
  std::string name, summary, examples;
  std::vector<Argument> arguments;
  Options* options = nullptr;       // If it takes the pipeline's options; they are valid by the time that it runs.
  std::function<ExitStatus()> run;  // Also keeps alive what the pointers point to.
};

Command checkCommand();
Command optCommand();
Command reportCommand();
Command runCommand();
Command compareCommand();
Command diffCommand();
Command verifyCommand();
Command extractCommand();
Command whyCommand();
Command historyCommand();
Command missedCommand();
Command exportCommand();

// Applies pipeline options, written as on the command line, on top of others.
absl::StatusOr<Options> parseOptions(const std::string& flags, Options options);

// Parses the arguments and runs the command that they name.
int runCommandLine(std::vector<Command> commands, int argc, const char* const* argv);

}  // namespace fusescope::cli
