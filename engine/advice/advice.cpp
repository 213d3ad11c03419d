#include "engine/advice/advice.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include "engine/advice/findings/finders.h"
#include "engine/base/cancellation.h"
#include "engine/base/units.h"

namespace fusescope::advice {
namespace {

constexpr double kLeastShare = 0.04;
constexpr std::size_t kMostFindings = 8;

struct Finder {
  std::vector<Finding> (*find)(const Subject&);
  bool yields;  // To an earlier finding about the same kernel, which names the trouble better.
};
constexpr std::array<Finder, 14> kFinders = {{{findLoopCopies, false},
                                              {findAddedGathers, false},
                                              {findSavedValues, false},
                                              {findOneHots, false},
                                              {findStoredAttention, false},
                                              {findPromotions, false},
                                              {findCapturedConstants, false},
                                              {findPadding, false},
                                              {findDonations, false},
                                              {findSlowLibraryKernels, true},
                                              {findTinyLoops, false},
                                              {findCuts, true},
                                              {findReducedIntermediates, true},
                                              {findTransposingCopies, true}}};

constexpr std::array<FindingKind, 16> kKinds = {{
    {"recomputation", "Fusion computes a value several times over.", "A cut, which can be tried"},
    {"cut", "A kernel would be faster cut in two.", "A cut, which can be tried"},
    {"library-fusion", "YNNPACK has work that XLA's plain loops do faster.", "An option, which can be tried"},
    {"donation", "A result could take the memory of an argument that it replaces.",
     "`donate_argnames`, which can be tried"},
    {"loop-copy", "A loop copies its carry on every trip.",
     "An option or `unroll=2`, which can be tried; or ordering a read"},
    {"tiny-loop", "A long loop runs only tiny kernels.", "`unroll=`, which can be tried; or `vmap`"},
    {"option", "Another option is faster or smaller. Only trying finds this.", "The option"},
    {"checkpoint", "Values saved for the backward pass fill 30% of the peak.", "`jax.checkpoint` on a named function"},
    {"reduced-intermediate", "A large array is stored only to be reduced.", "`lax.map` in batches, or `einsum`"},
    {"one-hot", "A product with a one-hot array does the work of a gather.", "Indexing"},
    {"attention-matrix", "The scores of an attention are stored whole.", "cuDNN's attention, or batches of queries"},
    {"promotion", "A wider operand has promoted what follows to f32 or f64. It needs the lowered module.", "`astype`"},
    {"captured-constant", "A closure's array of 512 KiB or more is compiled in.", "An argument"},
    {"transposing-copy", "A kernel only reorders an array for the next.", "Another order of dimensions"},
    {"all-gather", "Sharding added an all-gather.", "`shard_map`"},
    {"padding", "Arrays are padded to whole tiles, as on a TPU.", "Another shape"},
}};

}  // namespace

absl::Span<const FindingKind> findingKinds() { return kKinds; }

bool isForTpu(const Module& module) {
  return std::ranges::any_of(module.entryComputation().instructions,
                             [&](InstrId id) { return absl::StartsWith(module[id].shape.layoutDetails, "T("); });
}

std::vector<Finding> findingsOf(const Subject& subject) {
  std::vector<Finding> findings;
  absl::flat_hash_set<InstrId> claimed;
  for (const Finder& finder : kFinders) {
    std::vector<Finding> found = finder.find(subject);
    std::ranges::stable_sort(found, std::greater(), &Finding::share);
    for (Finding& finding : found) {
      if (finding.share < kLeastShare || (finder.yields && claimed.contains(finding.kernels.front()))) continue;
      claimed.insert(finding.kernels.begin(), finding.kernels.end());
      findings.push_back(std::move(finding));
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::share);
  findings.resize(std::min(findings.size(), kMostFindings));
  return findings;
}

std::vector<Finding> findingsOf(const Result& result, const std::stop_token& stop) {
  const absl::StatusOr<Device> device = result.options.device();
  if (!device.ok() || result.trace.size() == 0) return {};
  const bool hasModel = !isForTpu(result.trace.last().module);
  std::vector<Finding> findings;
  runCancellable(stop, [&] {
    const Program program(result.trace.input(), hasModel && !device->isGpu());
    findings =
        findingsOf(Subject(result.trace, program, *device, result.profileAt(result.trace.size() - 1).get(), hasModel));
    return absl::OkStatus();
  }).IgnoreError();
  return findings;
}

std::string describeStake(const Finding& finding) {
  const auto& [first, second] =
      finding.isShareOfMemory ? std::pair(finding.bytes, finding.seconds) : std::pair(finding.seconds, finding.bytes);
  if (!first) return "";
  return absl::StrFormat("%s, about %.0f%% of the %s%s", formatFigure(*first), 100 * finding.share,
                         finding.isShareOfMemory ? "peak of memory" : "time",
                         second ? ", and " + formatFigure(*second) : "");
}

std::string describeTried(const Tried& tried) {
  if (!tried.failure.empty()) return tried.failure;
  const auto& [before, after] = std::tie(tried.before, tried.after);
  const bool isMeasured = after.seconds.origin == Figure::Origin::Measured;
  std::string text = tried.speedup == 1 ? (isMeasured ? "no faster, within the noise" : "no faster, by our estimate")
                                        : absl::StrFormat("%.2f times as fast (%s: %s to %s)", tried.speedup,
                                                          originLabel(after.seconds.origin),
                                                          formatValue(before.seconds), formatValue(after.seconds));
  const auto compare = [&](const char* what, std::int64_t from, std::int64_t to) {
    const std::string first = formatBytes(static_cast<double>(from));
    const std::string second = formatBytes(static_cast<double>(to));
    if (first != second) absl::StrAppend(&text, "; XLA's ", what, " from ", first, " to ", second);
  };
  compare("temporaries", before.tempBytes, after.tempBytes);
  if (before.allBytes - before.tempBytes != after.allBytes - after.tempBytes)
    compare("memory in all", before.allBytes, after.allBytes);
  if (!isMeasured && before.kernels != after.kernels)
    absl::StrAppend(&text, "; XLA's kernels from ", before.kernels, " to ", after.kernels);
  if (tried.agrees == true) text += "; the same results";
  return text;
}

std::string describeTrial(const Change& change) {
  if (!change.lever) return "Not tried, since it needs a rewrite.";
  if (!change.tried) return "Not tried.";
  const Tried& tried = *change.tried;
  const bool needsOthers =
      change.isInBest && tried.isAlone && tried.speedup <= 1 && tried.after.tempBytes >= tried.before.tempBytes;
  return absl::StrCat(tried.isAlone ? "Tried alone: " : "Tried with other changes: ", describeTried(tried), ".",
                      needsOthers ? " It gains together with the others." : "");
}

}  // namespace fusescope::advice
