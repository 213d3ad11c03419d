#include "app/cli/command.h"

int main(int argc, char** argv) {
  using namespace fusescope::cli;
  return runCommandLine({checkCommand(), modulesCommand(), optCommand(), reportCommand(), runCommand(), testCommand(),
                         whyCommand(), historyCommand(), missedCommand(), compareCommand(), diffCommand(),
                         verifyCommand(), extractCommand(), exportCommand()},
                        argc, argv);
}
