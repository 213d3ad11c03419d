// Adds a fusion heuristic to the installed engine, and compares it with two of the built-in ones.

#include <iostream>

#include <fusescope/fusescope.h>

using fusescope::api::FusionGraph;

namespace {

// Never computes anything twice: a producer joins its user only if it has no other. A reduction ends its kernel.
void fuseSingleUsers(FusionGraph& graph) {
  for (const FusionGraph::Group producer : graph.groups()) {
    if (graph.rootOpcode(producer) == "reduce") continue;
    const std::vector<FusionGraph::Group> users = graph.users(producer);
    if (users.size() == 1) {
      graph.fuse(producer, users.front());
    } else {
      for (const FusionGraph::Group user : users) graph.decline(producer, user, users.size(), 1);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: example-heuristic FILE\n";
    return 2;
  }
  try {
    fusescope::api::addHeuristic("single-users", fuseSingleUsers);
    const auto program = fusescope::api::Program::load(argv[1]);
    for (const char* heuristic : {"none", "classic", "single-users"}) {
      const fusescope::api::Plan plan = program.plan({"cpu", heuristic});
      std::cout << heuristic << ": " << plan.kernels().size() << " kernels, " << plan.tempBytes()
                << " bytes of temporaries\n";
    }
  } catch (const fusescope::api::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
