#include <memory>

#include "app/cli/console.h"
#include "app/cli/override_notes.h"
#include "engine/hlo/printer.h"

namespace fusescope::cli {
namespace {

struct OptArguments {
  InputFile file;
  std::string output;
  Options options;
};

absl::Status optimise(const OptArguments& arguments, const Loaded& loaded) {
  ASSIGN_OR_RETURN(const Trace trace, runAndWarn(loaded.module, arguments.options));
  return writeOutput(printModule(trace.last().module), arguments.output);
}

}  // namespace

Command optCommand() {
  const auto arguments = std::make_shared<OptArguments>();
  return {
      .name = "opt",
      .summary = "Run the pipeline and print HLO that XLA can parse",
      .examples =
          "  fusescope-cli opt model.hlo -o fused.hlo\n  fusescope-cli opt model.hlo --passes inline-calls,cse,dce",
      .arguments = {{"FILE", &arguments->file, kFileHelp},
                    {"-o,--output", &arguments->output, "The file to write, in place of standard output"}},
      .options = &arguments->options,
      .run =
          [=] {
            return withModule(arguments->file, arguments->options,
                              [&](const Loaded& loaded) { return optimise(*arguments, loaded); });
          },
  };
}

}  // namespace fusescope::cli
