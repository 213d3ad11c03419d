#include <memory>

#include "app/cli/snapshots.h"
#include "engine/hlo/extract.h"
#include "engine/hlo/printer.h"
#include "engine/pipeline/overrides.h"
#include "engine/trace/lineage.h"

namespace fusescope::cli {
namespace {

struct ExtractArguments {
  InputFile file;
  std::string output, step = "last";
  std::vector<std::string> names;
  bool kernels = false;
  Options options;
};

absl::Status extract(const ExtractArguments& arguments, const Loaded& loaded) {
  ASSIGN_OR_RETURN(const Trace trace, traceUpTo(loaded, arguments.options, arguments.step));
  const Module& module = trace.last().module;
  const Lineage lineage(trace);
  const int last = trace.size() - 1;
  std::vector<InstrId> selection;
  for (const std::string& name : arguments.names) {
    if (const absl::StatusOr<InstrId> given = findNamed(trace.input(), name); given.ok() && arguments.kernels) {
      const std::vector<InstrId> kernels = lineage.holders(lineage.track(*given, 0)[last], last);
      if (kernels.empty()) return badInput("nothing is left of ", name, " after ", trace.last().pass);
      selection.insert(selection.end(), kernels.begin(), kernels.end());
    } else {
      ASSIGN_OR_RETURN(selection.emplace_back(), findNamed(module, name));
    }
  }
  if (arguments.kernels) selection = lineage.holders(selection, last);
  ASSIGN_OR_RETURN(const Module alone, extractModule(module, selection));
  return writeOutput(printModule(alone), arguments.output);
}

}  // namespace

Command extractCommand() {
  const auto arguments = std::make_shared<ExtractArguments>();
  return {
      .name = "extract",
      .summary = "Cut kernels or instructions out as a module that stands alone",
      .examples =
          "  fusescope-cli extract model.hlo divide_fusion.1 -o kernel.hlo\n"
          "  fusescope-cli extract model.hlo exp.1 --kernels --target h100\n"
          "  fusescope-cli extract model.hlo sub.7 exp.1 reduce_sum.7 --step input",
      .arguments = {{"FILE", &arguments->file, kFileHelp},
                    {"NAMES", &arguments->names, "Instructions of one computation, each as NAME or COMPUTATION/NAME"},
                    {"--step", &arguments->step, absl::StrCat("The snapshot to cut from (default last): ", kStepHelp)},
                    {"--kernels", &arguments->kernels,
                     "Take the whole kernels that these instructions of the input ended in"},
                    {"-o,--output", &arguments->output, "The file to write, in place of standard output"}},
      .options = &arguments->options,
      .run =
          [=] {
            return withModule(arguments->file, arguments->options,
                              [&](const Loaded& loaded) { return extract(*arguments, loaded); });
          },
  };
}

}  // namespace fusescope::cli
