// Lays out one graph for the window: a request on standard input, the layout on standard output.

#include <iostream>
#include <sstream>

#include "engine/diagram/layout.h"

int main() {
  std::ios::sync_with_stdio(false);
  std::ostringstream input;
  input << std::cin.rdbuf();
  const absl::StatusOr<fusescope::LayoutRequest> request = fusescope::decodeRequest(input.str());
  const absl::StatusOr<fusescope::Layout> layout = request.ok() ? fusescope::layOut(*request) : request.status();
  if (!layout.ok()) {
    std::cerr << layout.status().message() << '\n';
    return 1;
  }
  std::cout << fusescope::encode(*layout);
  return 0;
}
