#include "engine/report/advice_report.h"

#include <absl/strings/str_replace.h>

#include "engine/advice/advice.h"
#include "engine/report/parts.h"

namespace fusescope {
namespace {

using report::Json;

Json describeTried(const std::optional<advice::Tried>& tried) {
  if (!tried) return nullptr;
  Json made = {{"speedup", nullptr},
               {"temp_bytes", nullptr},
               {"agrees", tried->agrees ? Json(*tried->agrees) : Json()},
               {"alone", tried->isAlone},
               {"failure", report::orNull(tried->failure)},
               {"text", advice::describeTried(*tried)}};
  if (!tried->failure.empty()) return made;
  made["speedup"] = tried->speedup;
  for (const auto& [prefix, side] : {std::pair("", tried->after), std::pair("baseline_", tried->before)}) {
    made[absl::StrCat(prefix, "temp_bytes")] = side.tempBytes;
    made[absl::StrCat(prefix, "total_bytes")] = side.allBytes;
    made[absl::StrCat(prefix, "kernels")] = side.kernels;
    report::putFigure(made, absl::StrCat(prefix, "seconds"), side.seconds);
  }
  return made;
}

Json describeFindings(const std::vector<advice::Finding>& findings) {
  Json all = Json::array();
  for (const advice::Finding& finding : findings) {
    Json made = {{"kind", finding.kind}, {"source", report::orNull(finding.source)}, {"text", finding.text}};
    report::putFigure(made, "seconds", finding.seconds);
    report::putFigure(made, "bytes", finding.bytes);
    made["share"] = finding.share;
    made["stake"] = report::orNull(advice::describeStake(finding));
    for (const advice::Change& change : finding.changes) {
      made["changes"].push_back({{"text", change.text},
                                 {"code", change.code},
                                 {"needs_rewrite", !change.lever},
                                 {"in_best", change.isInBest},
                                 {"tried", describeTried(change.tried)},
                                 {"trial", advice::describeTrial(change)}});
    }
    all.push_back(std::move(made));
  }
  return all;
}

std::string findingsForPeople(const std::vector<advice::Finding>& findings, bool wereTried) {
  std::string text;
  for (const advice::Finding& finding : findings) {
    absl::StrAppend(&text, "\n", &finding - findings.data() + 1, ". ", finding.kind,
                    finding.source.empty() ? "" : " at " + finding.source, "\n   ", finding.text, "\n");
    if (const std::string stake = advice::describeStake(finding); !stake.empty())
      absl::StrAppend(&text, "   At stake: ", stake, ".\n");
    for (const advice::Change& change : finding.changes) {
      absl::StrAppend(&text, "   - ", change.text, "\n         ",
                      absl::StrReplaceAll(change.code, {{"\n", "\n         "}}), "\n");
      if (wereTried) absl::StrAppend(&text, "     ", advice::describeTrial(change), "\n");
    }
  }
  return text;
}

}  // namespace

std::string adviceReport(const Result& result, const std::vector<advice::Finding>& findings, Format format) {
  if (format == Format::Json)
    return report::jsonText(result, {{"findings", describeFindings(findings)}, {"best", nullptr}});
  const bool canTry = advice::checkTriable(result).ok();
  return absl::StrCat(findings.empty() ? "Nothing stands out" : formatCount(std::ssize(findings), "finding"), " in ",
                      result.trace.input().header.name, ", after ", result.whosePasses(), ".\n",
                      findingsForPeople(findings, false),
                      canTry ? "\nNothing was tried. --try measures these and other changes in your own XLA.\n" : "");
}

std::string adviceReport(const Result& result, const advice::Advised& advised, Format format) {
  if (format == Format::Json) {
    return report::jsonText(result, {{"findings", describeFindings(advised.findings)},
                                     {"best", describeTried(advised.best)},
                                     {"trials", advised.trials},
                                     {"verdict", advice::describeBest(advised)},
                                     {"method", advised.method}});
  }
  return absl::StrCat(advice::describeBest(advised), "\n", advised.method, "\n",
                      findingsForPeople(advised.findings, true));
}

}  // namespace fusescope
