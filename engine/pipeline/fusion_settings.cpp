#include "engine/pipeline/fusion_settings.h"

#include <algorithm>

#include "engine/pipeline/pass_families.h"

namespace fusescope {
namespace {

constexpr std::int64_t kCopyOperandLimit = 32;

std::int64_t duplicationLimitOf(const Options& options) {
  return options.number("duplication_limit", ClassicOptions().duplicationLimit);
}

}  // namespace

void addFusionSettings(Catalogue& catalogue) {
  catalogue.settings.insert(
      catalogue.settings.end(),
      {{"revision",
        "Which year of XLA's rules to follow (default today; 2021 under --passes and for classic on a GPU).",
        {"2018", "2021", "today"}},
       {"rules", "Whose rules classic fusion adds to its own (default: the target's).", {"none", "cpu", "gpu"}},
       {"may_duplicate",
        "Whether classic fusion may copy a cheap producer into several users (default true).",
        {"true", "false"}},
       {"budgets",
        "Which year's formulas and limits a GPU kernel is held to (default: the revision's).",
        {"2021", "today"}},
       {"shared_memory_limit", "Bytes of shared memory for one GPU kernel (default: the device's; 40000 in 2021)."},
       {"unnested_reduction_limit", "Large reductions in one GPU kernel (default 8)."},
       {"operand_limit", "Inputs plus outputs of one GPU kernel (default 96; 64 in 2021)."},
       {"duplication_limit",
        "How many times classic fusion lets a kernel compute one instruction per result (default 15).",
        {},
        1},
       {"reduction_limit", "Today's CPU rules add no reduction to a kernel that has more than this many (default 5)."},
       {"copy_operand_limit",
        "Classic fusion for a CPU copies no shared sum into a kernel with more inputs than this (default 32; none "
        "under --passes, as in XLA)."},
       {"move_limit", "Each fusion pass stops after this many moves, which helps to find a fault (default: no limit)."},
       {"info_cache",
        "Whether multi-output fusion keeps each kernel's budget figures between tests (default true).",
        {"true", "false"}}});
}

bool usesHeuristic(const Options& options, const std::string& name) {
  if (options.passes) return std::ranges::count(*options.passes, name + "-fusion") > 0;
  return (options.heuristic ? *options.heuristic : defaultHeuristic(options)) == name;
}

RuleRevision revisionOf(const Options& options, const Device& device) {
  const bool old = options.passes || (device.isGpu() && options.heuristic == "classic");
  const std::string revision = options.word("revision", old ? "2021" : "today");
  if (revision == "2018") return RuleRevision::Year2018;
  return revision == "2021" ? RuleRevision::Year2021 : RuleRevision::Today;
}

Budgets budgetsOf(const Options& options, const Device& device) {
  const bool today =
      options.word("budgets", revisionOf(options, device) == RuleRevision::Today ? "today" : "2021") == "today";
  Budgets budgets = today ? Budgets() : Budgets::of2021();
  if (today && device.isGpu()) budgets.sharedMemoryBytes = device.gpu().sharedBytesPerBlock;
  budgets.sharedMemoryBytes = options.number("shared_memory_limit", budgets.sharedMemoryBytes);
  budgets.unnestedReductions = options.number("unnested_reduction_limit", budgets.unnestedReductions);
  budgets.operandsAndOutputs = options.number("operand_limit", budgets.operandsAndOutputs);
  budgets.cached = options.flag("info_cache", true);
  return budgets;
}

std::optional<double> launchSecondsOf(const Options& options) {
  const std::int64_t nanoseconds = options.number("launch_nanoseconds", -1);
  if (nanoseconds < 0) return std::nullopt;
  return static_cast<double>(nanoseconds) * 1e-9;
}

ClassicOptions classicOptionsOf(const Options& options, const Device& device) {
  const std::string rules = options.word("rules", device.isGpu() ? "gpu" : "cpu");
  const bool limitsCopies = options.settings.contains("copy_operand_limit") || (rules == "cpu" && !options.passes);
  return {.revision = revisionOf(options, device),
          .rules = rules == "none"  ? TargetRules::None
                   : rules == "cpu" ? TargetRules::Cpu
                                    : TargetRules::Gpu,
          .mayDuplicate = options.flag("may_duplicate", true),
          .duplicationLimit = duplicationLimitOf(options),
          .reductionLimit = options.number("reduction_limit", ClassicOptions().reductionLimit),
          .copyOperandLimit =
              limitsCopies ? std::optional(options.number("copy_operand_limit", kCopyOperandLimit)) : std::nullopt,
          .budgets = budgetsOf(options, device)};
}

MergerOptions mergerOptionsOf(const Options& options, const Device& device) {
  return {duplicationLimitOf(options), budgetsOf(options, device)};
}

HardLimits hardLimitsOf(const Options& options, const Device& device) {
  HardLimits limits;
  if (device.isGpu()) limits.budgets = budgetsOf(options, device);
  if (usesHeuristic(options, "classic")) limits.duplicationLimit = duplicationLimitOf(options);
  limits.codeSize = options.number("code_size_limit", limits.codeSize);
  return limits;
}

MultiOutputOptions multiOutputOptionsOf(const Options& options, const Device& device) {
  return {revisionOf(options, device), budgetsOf(options, device), duplicationLimitOf(options)};
}

}  // namespace fusescope
