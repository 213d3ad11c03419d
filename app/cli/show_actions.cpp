#include <filesystem>

#include <absl/strings/ascii.h>

#include "app/cli/actions.h"
#include "app/cli/console.h"
#include "engine/export/export_files.h"
#include "engine/export/html_report.h"
#include "engine/export/kernel_service.h"
#include "engine/hlo/printer.h"

namespace fusescope::cli {
namespace {

ExitStatus withResult(const Call& call, absl::FunctionRef<absl::Status(const Result&)> show,
                      bool showsListing = false) {
  const auto work = [&](Opened& file) {
    ASSIGN_OR_RETURN(const Result result, file.upTo(call.step.empty() ? "last" : call.step));
    return show(result);
  };
  return withFile(call, call.file, work, showsListing);
}

// A file is taken as it is, and a dump as XLA left it, unless the options ask for passes.
absl::StatusOr<Result> sideOfDiff(Opened& file, const std::string& step) {
  if (!step.empty()) return file.upTo(step);
  ASSIGN_OR_RETURN(const Result start, file.workspace.start(file.request));
  if (start.isXlas()) file.request.snapshots = {-1};
  const bool asks = start.options.heuristic || start.options.passes || !start.options.overrides.empty();
  return file.upTo(start.isXlas() || asks ? "last" : "input");
}

std::string graphEnding(const Call& call) {
  return absl::AsciiStrToLower(std::filesystem::path(call.graph).extension().string());
}

absl::Status exportResult(const Call& call, const Result& result) {
  FileChanges changes;
  const auto add = [&](const std::string& path, const absl::StatusOr<std::string>& text, bool sealed = true) {
    if (!text.ok() || path == "-") return text.ok() ? writeOutput(path, *text) : text.status();
    sealed ? addTextExport(changes, path, *text) : addPlainExport(changes, {path, *text});
    return absl::OkStatus();
  };
  const GraphFormat format = graphEnding(call) == ".dot" ? GraphFormat::Dot : GraphFormat::Svg;
  if (!call.graph.empty()) RETURN_IF_ERROR(add(call.graph, exportGraph(result, call.drawing, format)));
  if (!call.hlo.empty()) RETURN_IF_ERROR(add(call.hlo, exportHlo(result, result.trace.size() - 1)));
  if (!call.html.empty()) RETURN_IF_ERROR(add(call.html, htmlReport(result)));
  if (!call.session.empty())
    RETURN_IF_ERROR(add(call.session, result.workspace->saveSession({static_cast<const Request&>(result)}), false));
  if (!call.callable.empty())
    RETURN_IF_ERROR(add(call.callable, worker::exportCallable(result.trace.input(), result.options), false));
  if (!call.kernels.empty()) {
    ASSIGN_OR_RETURN(const InstrId only, call.kernel.empty() ? InstrId::None : findKernel(result, call.kernel));
    ASSIGN_OR_RETURN(KernelExport made, worker::exportKernels(result.trace, result.options, {only, call.processor}));
    for (const std::string& note : made.notes) tell("fusescope-cli", {Note::Kind::Input, note});
    addKernelExport(changes, call.kernels, std::move(made.files));
  }
  return writeChanges(changes, policyFor(result, call.overwrite));
}

}  // namespace

ExitStatus check(const Call& call) {
  Call each = call;
  each.step = "input";
  const auto summarise = [](const Result& result) {
    const Module& module = result.trace.input();
    return print(absl::StrCat(result.workspace->source().name, ": ok: module ", module.header.name, ", ",
                              module.instructionCount(), " instructions\n"));
  };
  ExitStatus worst = withResult(each, summarise, true);
  for (const std::string& path : call.names) {
    each.file.path = path;
    worst = std::max(worst, withResult(each, summarise, true));
  }
  return worst;
}

ExitStatus listModules(const Call& call) {
  const auto list = [&](Opened& file) { return print(modulesReport(file.workspace.source(), formatOf(call))); };
  return withFile(call, call.file, list, true);
}

ExitStatus optimise(const Call& call) {
  return withFile(call, call.file, [&](Opened& file) {
    std::optional<Engine>& engine = file.request.options.engine;
    if (!call.options.engine && engine != Engine::Xla) engine = Engine::Fusescope;
    ASSIGN_OR_RETURN(const Result result, file.run());
    return writeOutput(call.output, printModule(result.trace.last().module), policyFor(result));
  });
}

ExitStatus reportPlan(const Call& call) {
  const CodeWanted code{call.codegen, call.assembly};
  return withResult(call, [&](const Result& result) { return print(planReport(result, code, formatOf(call))); }, true);
}

ExitStatus why(const Call& call) {
  return withResult(
      call, [&](const Result& result) { return print(whyReport(result, call.first, call.second, formatOf(call))); });
}

ExitStatus history(const Call& call) {
  return withResult(call,
                    [&](const Result& result) { return print(historyReport(result, call.first, formatOf(call))); });
}

ExitStatus missed(const Call& call) {
  return withResult(call, [&](const Result& result) { return print(missedReport(result, call.top, formatOf(call))); });
}

ExitStatus diff(const Call& call) {
  Result before;
  const ExitStatus read = withFile(call, call.file, [&](Opened& file) {
    ASSIGN_OR_RETURN(before, sideOfDiff(file, call.step));
    return absl::OkStatus();
  });
  if (read != kDone) return read;
  return withFile(call, call.newFile, [&](Opened& file) {
    // Both go through the same passes.
    if (file.request.options.asksForPlan() || before.engineUsed == Engine::Xla)
      file.request.options.target = before.options.target;
    ASSIGN_OR_RETURN(const Result after, sideOfDiff(file, call.newStep));
    return print(diffReport(before, after, formatOf(call)));
  });
}

ExitStatus extract(const Call& call) {
  return withResult(call, [&](const Result& result) {
    ASSIGN_OR_RETURN(const std::string text, extractNamed(result, call.names, call.wholeKernels));
    return writeOutput(call.output, text, policyFor(result));
  });
}

ExitStatus exportFiles(const Call& call) {
  if (call.graph.empty() && call.hlo.empty() && call.html.empty() && call.kernels.empty() && call.session.empty() &&
      call.callable.empty())
    return misuse("say what to export: --graph, --hlo, --kernels, --html, --session or --callable");
  if (call.kernels.empty() && (!call.kernel.empty() || !call.processor.empty()))
    return misuse("--kernel and --processor go with --kernels DIR");
  if (!call.graph.empty() && graphEnding(call) != ".svg" && graphEnding(call) != ".dot")
    return misuse("the name after --graph must end in .svg or .dot; the window also exports PNG and PDF");
  return withResult(call, [&](const Result& result) { return exportResult(call, result); });
}

}  // namespace fusescope::cli
