#include <map>

#include <absl/strings/str_join.h>

#include "engine/explain/library_kernels.h"
#include "engine/explain/replay.h"
#include "engine/kernel/cost/time_model.h"
#include "engine/kernel/kernel_list.h"
#include "engine/pipeline/pipeline.h"
#include "engine/report/profile_report.h"
#include "engine/trace/buffer_plan.h"
#include "engine/trace/dump_step.h"
#include "engine/trace/fusion_log.h"
#include "engine/trace/source_finder.h"

namespace fusescope {
namespace {

using namespace report;

Json describePasses(const Result& result) {
  Json passes = Json::array();
  for (int i = 1; i < result.trace.size(); ++i) {
    const Step& step = result.trace[i];
    Json pass = {{"name", step.pass},
                 {"changed", step.changed()},
                 {"seconds", step.dump ? Json() : Json(step.seconds)},
                 {"instructions", step.module.instructionCount()}};
    if (step.dump) {
      const int number = result.sourceModule().snapshots[step.dump->snapshot].number;
      pass.update({{"pipeline", step.dump->pipeline},
                   {"number", number < 0 ? Json() : Json(number)},
                   {"file", step.dump->file}});
      if (step.fusion && !hasReplayedLog(step))
        pass["fusions"] = std::ranges::count_if(step.fusion->decisions, &Decision::fused);
      if (const FusionReplay* replay = replayOf(step)) {
        pass["replay"] = {{"of", replay->xlaPass},      {"by", replay->ownPass},
                          {"kernels", replay->kernels}, {"agreed", replay->kernels - std::ssize(replay->differing)},
                          {"formed", replay->formed},   {"formed_agreed", replay->formedAlike}};
      }
    } else {
      pass["details"] = Json::object();
      for (const Step::Detail& detail : step.details) pass["details"][detail.label] = detail.value;
    }
    passes.push_back(std::move(pass));
  }
  return passes;
}

Json describeThunk(const DumpThunk& thunk) {
  Json row = {{"number", thunk.number}, {"kind", thunk.kind}};
  if (thunk.kernel.empty()) return row;
  row.update({{"kernel", thunk.kernel},
              {"grid", thunk.grid},
              {"threads", thunk.threads},
              {"dynamic_shared_bytes", thunk.dynamicSharedBytes},
              {"static_shared_bytes", thunk.staticSharedBytes ? Json(*thunk.staticSharedBytes) : Json()}});
  return row;
}

Json describeKernel(const Step& step, const KernelEstimate& estimate) {
  const Instruction& kernel = step.module[estimate.kernel];
  Json row = {{"name", kernel.name},
              {"kind", kernelKind(kernel)},
              {"shape", toString(kernel.shape)},
              {"bytes_moved", estimate.bytesMoved},
              {"flops", estimate.flops},
              {"estimated_seconds", estimate.hasTime ? Json(estimate.time.total) : Json()},
              {"estimate_complete", estimate.complete},
              {"executions", estimate.runs}};
  if (!step.dump) return row;
  const DumpThunk* launch = step.dump->thunkOf(kernel.id);
  row["thunk"] = launch != nullptr ? describeThunk(*launch) : Json();
  row["thunks"] = Json::array();
  for (const DumpThunk* thunk : step.dump->thunksOf(kernel.id)) row["thunks"].push_back(describeThunk(*thunk));
  return row;
}

// Where each kernel came from: its source line, the pass that gave it to a library, and whether the replay forms it.
void addOrigins(const Trace& trace, const ModuleEstimate& estimates, Json& report) {
  constexpr std::array kSourceBases{"", "own", "lineage", "neighbour"};
  const Lineage lineage(trace);
  const SourceFinder sources(lineage);
  const int last = trace.size() - 1;
  int checked = 0;
  int agreed = 0;
  for (std::size_t i = 0; i < estimates.kernels.size(); ++i) {
    const InstrId kernel = estimates.kernels[i].kernel;
    Json& row = report["kernels"][i];
    const FoundSource source = sources.find(kernel, last);
    row["source"] = orNull(source.line);
    row["source_basis"] = orNull(kSourceBases[static_cast<int>(source.basis)]);
    if (const std::optional<LibraryKernel> made = libraryKernelOf(lineage, kernel, last))
      row["library_kernel"] = {{"library", made->library}, {"pass", made->pass}, {"xla_option", made->option}};
    if (!trace.last().dump) continue;
    const ReplayStanding standing = standingOf(lineage, kernel, last);
    row["replay_agrees"] = standing.isChecked ? Json(standing.agrees()) : Json();
    checked += standing.isChecked;
    agreed += standing.agrees();
  }
  if (trace.last().dump) report["replay"] = checked == 0 ? Json() : Json{{"kernels", checked}, {"agreed", agreed}};
}

std::string replayForPeople(const Json& report) {
  if (!report.contains("replay")) return "";
  const Json& replay = report["replay"];
  if (replay.is_null()) return "XLA's fusion was not replayed; that takes the snapshots just before and after it.\n";
  std::vector<std::string> differing;
  for (const Json& kernel : report["kernels"]) {
    if (kernel["replay_agrees"] == false) differing.push_back(kernel["name"]);
  }
  constexpr std::size_t kMostNamed = 6;
  if (differing.size() > kMostNamed) {
    differing[kMostNamed] = absl::StrCat("and ", differing.size() - kMostNamed, " more");
    differing.resize(kMostNamed + 1);
  }
  return absl::StrCat("Fusescope's replay of XLA's fusion agrees on ", formatCount(replay["agreed"]), " of the ",
                      formatCount(replay["kernels"], "kernel"), " that went through it",
                      differing.empty() ? "" : ", and differs on ", absl::StrJoin(differing, ", "), ".\n");
}

std::string librariesForPeople(const Json& kernels) {
  std::map<std::string, std::pair<const Json*, int>> byPass;
  for (const Json& kernel : kernels) {
    if (!kernel.contains("library_kernel")) continue;
    auto& [made, count] = byPass[kernel["library_kernel"]["pass"]];
    made = &kernel["library_kernel"];
    ++count;
  }
  std::string text;
  for (const auto& [pass, entry] : byPass) {
    const auto field = [&made = *entry.first](const char* key) { return made[key].get<std::string>(); };
    absl::StrAppend(&text, "XLA's ", pass, " gave ", formatCount(entry.second, "kernel"), " to ", field("library"),
                    ". The option that turns it off is ", field("xla_option"), "\n");
  }
  return text;
}

// Adds a column, unless no kernel has a line.
Rows withSources(Rows rows, const Json& kernels) {
  if (std::ranges::all_of(kernels, [](const Json& kernel) { return kernel["source"].is_null(); })) return rows;
  rows.front().emplace_back("SOURCE");
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const std::string line = kernels[i]["source"].is_null() ? "" : kernels[i]["source"];
    rows[i + 1].push_back(line.substr(line.rfind('/') + 1) +
                          (kernels[i]["source_basis"] == "neighbour" ? " (nearby)" : ""));
  }
  return rows;
}

std::string passTable(const Json& report, bool isXlas) {
  const std::string given = report["instructions"].dump();
  Rows rows = isXlas ? Rows{{"NUMBER", "PIPELINE", "PASS", "INSTRUCTIONS"}, {"", "", "input", given}}
                     : Rows{{"PASS", "INSTRUCTIONS", "TIME"}, {"input", given}};
  for (const Json& pass : report["passes"]) {
    const std::string left = pass["changed"] ? pass["instructions"].dump() : "no change";
    if (!isXlas) {
      rows.push_back({pass["name"], left, pass["seconds"].is_null() ? "XLA's" : formatSeconds(pass["seconds"])});
    } else if (pass["changed"] || pass["name"] != "pipeline-start") {
      rows.push_back({pass["number"].is_null() ? "" : pass["number"].dump(), pass["pipeline"], pass["name"], left});
    }
  }
  return formatTable(rows, isXlas ? "rllr" : "lrr");
}

std::string kernelTable(const Json& kernels, const ModuleEstimate& estimates) {
  Rows rows = {{"KERNEL", "KIND", "EST. BYTES", "EST. TIME", "SHAPE"}};
  for (const KernelEstimate& estimate : estimates.kernels) {
    const Json& kernel = kernels[rows.size() - 1];
    rows.push_back({kernel["name"], kernel["kind"], formatValue(estimate.moved()),
                    estimate.hasTime ? formatValue(*estimate.seconds()) : "no estimate", kernel["shape"]});
  }
  return formatTable(withSources(std::move(rows), kernels), "llrrll");
}

std::string thunkTable(const Json& kernels) {
  Rows rows = {{"KERNEL", "KIND", "THUNK", "GRID", "THREADS", "DYNAMIC SHARED", "STATIC SHARED", "SHAPE"}};
  for (const Json& kernel : kernels) {
    const auto cell = [&](const char* key) -> std::string {
      const Json value = kernel["thunk"].is_null() ? Json() : kernel["thunk"].value(key, Json());
      if (value.is_array()) return absl::StrJoin(value.get<std::vector<std::int64_t>>(), "x");
      return value.is_null() ? "-" : formatCount(value) + " B";
    };
    const auto addKind = [](std::string* out, const Json& thunk) { *out += thunk["kind"].get<std::string>(); };
    rows.push_back({kernel["name"], kernel["kind"],
                    kernel["thunks"].empty() ? "-" : absl::StrJoin(kernel["thunks"], "+", addKind), cell("grid"),
                    cell("threads"), cell("dynamic_shared_bytes"), cell("static_shared_bytes"), kernel["shape"]});
  }
  return formatTable(withSources(std::move(rows), kernels), "lllrrrrll");
}

std::string memoryForPeople(const Json& report, const Step& last) {
  if (!last.dump) {
    return absl::StrCat(", ", formatBytes(report["temp_bytes"]), " of temporaries in Fusescope's plan (lower bound ",
                        formatBytes(report["temp_lower_bound_bytes"]),
                        "), without the kernels' scratch, which --codegen gives");
  }
  if (!last.buffers) {
    return absl::StrCat(
        last.module.header.isScheduled ? "." : " so far: the dump ends before the final module.",
        " No buffer assignment was read; that takes the final module and the -buffer-assignment.txt of a text dump.");
  }
  const auto bytes = [&](const char* key) {
    return absl::StrCat(formatCount(report[key]), " B (", formatBytes(report[key]), ")");
  };
  return absl::StrCat(". XLA allocates ", bytes("total_bytes"), ", with ", bytes("temp_bytes"), " of temporaries.");
}

std::string planForPeople(const Json& report, const Step& last, const ModuleEstimate& estimates) {
  const bool isXlas = last.dump != nullptr;
  const KernelEstimate& total = estimates.total;
  return absl::StrCat(

      passTable(report, isXlas), "\n",
      isXlas && !last.dump->thunks.empty() ? thunkTable(report["kernels"]) : kernelTable(report["kernels"], estimates),
      "\n", formatCount(std::ssize(estimates.kernels), "kernel"), memoryForPeople(report, last),
      "\nEstimated by Fusescope for ", report["device"].get<std::string>(), ": ",
      total.hasTime ? formatValue(*total.seconds()) : "no time", ", and ", formatValue(total.moved()),
      " moved with each loop body counted once\n", librariesForPeople(report["kernels"]), replayForPeople(report),
      isXlas ? "For Fusescope's passes in place of XLA's, give --heuristic, --passes or --from.\n" : "",
      overridesForPeople(report["overrides"]));
}

absl::Status addMemory(const Result& result, Json& report) {
  ASSIGN_OR_RETURN(const Trace assigned, result.isXlas() ? result.trace : withBuffers(result.trace, result.options));
  const Step& last = assigned.last();
  const auto put = [&](const char* key, std::optional<std::int64_t> bytes) {
    const Figure::Origin origin = last.dump ? Figure::Origin::Xla : Figure::Origin::Plan;
    putFigure(report, key,
              bytes ? std::optional(Figure{static_cast<double>(*bytes), Figure::Unit::Bytes, origin}) : std::nullopt);
  };
  put("temp_bytes", last.buffers ? std::optional(last.buffers->tempBytes) : std::nullopt);
  put("temp_lower_bound_bytes", last.memory ? std::optional(last.buffers->tempLowerBoundBytes) : std::nullopt);
  if (last.dump) put("total_bytes", last.dump->totalBytes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> planReport(const Result& result, CodeWanted code, Format format) {
  const Step& last = result.trace.last();
  ASSIGN_OR_RETURN(const Device device, result.options.device());
  const ModuleEstimate estimates = estimateModule(last.module, device);
  Json report = {{"origin", result.isXlas() ? "xla" : "fusescope"},
                 {"module", result.sourceModule().name},
                 {"target", result.trace.target},
                 {"instructions", result.trace.input().instructionCount()},
                 {"passes", describePasses(result)},
                 {"kernels", Json::array()},
                 {"device", absl::StrCat(device.title, device.approximate ? " (approximate figures)" : "")},
                 {"overrides", describeOverrides(result.trace, result.options)},
                 {"seconds", {{"parse", result.readSeconds}, {"passes", result.passSeconds}, {"codegen", 0.0}}},
                 {"estimate_complete", estimates.total.complete}};
  for (const KernelEstimate& estimate : estimates.kernels) report["kernels"].push_back(describeKernel(last, estimate));
  addOrigins(result.trace, estimates, report);
  addProfile(result, estimates, device, report);
  putFigure(report, "bytes_moved", estimates.total.moved());
  putFigure(report, "estimated_seconds", estimates.total.seconds());
  RETURN_IF_ERROR(addMemory(result, report));
  addCopies(result.trace, report);
  if (code.resources) RETURN_IF_ERROR(addCodegen(last, result.options, report));
  ASSIGN_OR_RETURN(const std::string listings, code.assembly ? addListings(last, result.options, report) : "");
  if (format == Format::Json) return jsonText(result, std::move(report));
  return absl::StrCat(result.sourceModule().name, ": ", result.whosePasses(), "\n\n",
                      planForPeople(report, last, estimates), copiesForPeople(report), codegenForPeople(report),
                      measuredForPeople(report), listings);
}

}  // namespace fusescope
