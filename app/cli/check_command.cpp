#include <algorithm>
#include <memory>

#include "app/cli/console.h"

namespace fusescope::cli {

Command checkCommand() {
  const auto files = std::make_shared<std::vector<std::string>>();
  const auto summarise = [](const Loaded& loaded) {
    return writeOutput(absl::StrCat(loaded.input.name, ": ok: module ", loaded.module.header.name, ", ",
                                    loaded.module.instructionCount(), " instructions\n"));
  };
  return {
      .name = "check",
      .summary = "Parse and verify modules",
      .examples = "  fusescope-cli check model.hlo other.hlo",
      .arguments = {{"FILE", files.get(), "HLO text, or - for standard input"}},
      .run =
          [=] {
            ExitStatus worst = kDone;
            for (const std::string& file : *files) worst = std::max(worst, withModule(file, summarise));
            return worst;
          },
  };
}

}  // namespace fusescope::cli
