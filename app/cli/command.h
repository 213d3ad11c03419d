#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "engine/pipeline/options.h"

namespace fusescope::cli {

enum ExitStatus : std::uint8_t { kDone = 0, kFailed = 1, kMisuse = 2 };

// A file, and the flags that pick one module out of it.
struct InputFile {
  std::string path, module, from;
  std::string python = "python3";
  bool keepsTarget = false;  // --target was given, and wins over a dump's own.
};
inline constexpr const char* kFileHelp =
    "HLO or StableHLO, a log, a proto, a dump folder or an archive; - is standard input";

// A flag such as "--json" or "-o,--output", or a positional argument such as "FILE", and where its value goes.
struct Argument {
  std::string name;
  std::variant<bool*, std::int64_t*, std::string*, std::vector<std::string>*, InputFile*> value;
  std::string help;
  std::vector<std::string> choices;  // Empty if any text will do.
  std::int64_t minimum = 0;
  bool isOptional = false;  // Of a positional argument.
};

// Each command describes itself this way, which keeps CLI11 in one file.
struct Command {
  std::string name, summary, examples;
  std::vector<Argument> arguments;
  Options* options = nullptr;       // If it takes the pipeline's options; they are valid by the time that it runs.
  std::function<ExitStatus()> run;  // Also keeps alive what the pointers point to.
};

Command checkCommand();
Command modulesCommand();
Command optCommand();
Command reportCommand();
Command runCommand();
Command testCommand();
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
int runCommandLine(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace fusescope::cli
