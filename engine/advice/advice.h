#pragma once

#include <stop_token>

#include "engine/advice/finding.h"
#include "engine/workspace/result.h"

namespace fusescope::advice {

class Subject;

struct FindingKind {
  absl::string_view key, summary, change;
};
// Every kind that a finding can have.
absl::Span<const FindingKind> findingKinds();

// What is worth changing in the program of a finished result, the most at stake first. Times are its profile's if it
// has one. It blocks, and is safe on any thread. If it is stopped, it finds nothing.
std::vector<Finding> findingsOf(const Result& result, const std::stop_token& stop = {});
std::vector<Finding> findingsOf(const Subject& subject);

inline bool isAboutOurPlan(const Result& result) { return result.engineUsed != Engine::Dump && !result.isXlas(); }
inline constexpr const char* kAboutOurPlan =
    "these findings are about Fusescope's own plan, which may not be XLA's. A dump or the engine xla tells that";

// Whether XLA compiled it for something that has no time model.
bool isForTpu(const Module& module);

// Such as "12.1 ms (estimated), about 61% of the time, and 8.00 MiB (XLA's)".
std::string describeStake(const Finding& finding);
// Such as "2.1 times as fast (measured: 25.3 ms to 12.0 ms), temporaries from 16.0 MiB to 4.00 MiB, same results".
std::string describeTried(const Tried& tried);
// The same after "Tried: ", or why it was not.
std::string describeTrial(const Change& change);

}  // namespace fusescope::advice
