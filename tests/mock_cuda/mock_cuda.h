#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

// A CUDA driver and cuBLAS on host memory. Like the real ones it refuses a call with no current context, a copy
// outside an allocation, and a launch whose block differs from the one that its PTX requires. It runs no PTX.
namespace fusescope::testing {

struct MockCuda {
  int devices = 1;
  int architecture = 90;
  std::string failing;  // This function gives `failure`.
  int failure = 0;
  // Gets the entry's name, the grid's size, and as many arguments as the PTX declares.
  std::function<void(const std::string&, unsigned blocks, const std::vector<std::uint64_t>&)> onLaunch;

  std::map<std::string, int> calls;
  std::vector<std::string> loadedPtx;
  int held = 0;  // Allocations, modules, events, contexts and handles that have not been given back.
};

inline constexpr float kMockMilliseconds = 1.5;

MockCuda& mockCuda();
std::string mockCudaPath();

}  // namespace fusescope::testing
