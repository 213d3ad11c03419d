#include "app/gui/arguments.h"

#include <QCommandLineParser>
#include <QRegularExpression>

#include <absl/strings/str_join.h>

#include "views/core/format.h"

namespace fusescope {
namespace {

absl::StatusOr<Options> readOptions(const QCommandLineParser& parser) {
  Options options;
  if (parser.isSet("target")) options.target = parser.value("target").toStdString();
  if (parser.isSet("heuristic")) options.heuristic = parser.value("heuristic").toStdString();
  if (parser.isSet("passes")) options.passes = parsePassList(parser.value("passes"));
  for (const QString& setting : parser.values("set")) {
    if (!setting.contains('=')) return badInput("--set expects KEY=VALUE, not '", setting.toStdString(), "'");
    options.settings[setting.section('=', 0, 0).toStdString()] = setting.section('=', 1).toStdString();
  }
  for (const char* kind : {"force", "forbid"}) {
    for (const QString& edge : parser.values(kind)) {
      const QStringList ends = edge.split(':', Qt::SkipEmptyParts);
      if (ends.size() != 2) return badInput("--", kind, " expects PRODUCER:CONSUMER, not '", edge.toStdString(), "'");
      options.overrides.push_back({ends[0].toStdString(), ends[1].toStdString(), kind == std::string_view("force")});
    }
  }
  RETURN_IF_ERROR(validate(options));
  return options;
}

}  // namespace

absl::StatusOr<Launch> parseArguments(const QStringList& arguments) {
  QCommandLineParser parser;
  parser.setApplicationDescription(
      "Explains, changes and runs XLA programs. 'fusescope-cli opt --help' lists the heuristics, passes and settings.");
  parser.addPositionalArgument(
      "FILE", "HLO text, a proto, a dump folder, an archive or a session; - is standard input.", "[FILE]");
  parser.addHelpOption();
  parser.addVersionOption();
  parser.addOptions({
      {"module", "The module to open, if FILE holds several.", "NAME"},
      {"from", "Run our passes on this snapshot of a dump: its number, a pass, input or final.", "SNAPSHOT"},
      {"target", "cpu (the default), a GPU such as a100 or h100, or a device file.", "TARGET"},
      {"heuristic", "How to fuse.", "NAME"},
      {"passes", "Exactly these passes, in place of the pipeline; none runs nothing.", "A,B"},
      {"set", "A setting or a limit; may be repeated.", "KEY=VALUE"},
      {"force", "Fuse this edge; may be repeated.", "P:C"},
      {"forbid", "Do not fuse this edge; may be repeated.", "P:C"},
      {"view", "The view or panel to show: graph, text, kernels, shared-memory, buffers, compare, ...", "VIEW"},
      {"diff", "Show how this file or dump differs from FILE.", "OTHER"},
      {"step", "The pass to show.", "PASS"},
      {"select", "An instruction, or two as A:B to ask why they are or are not fused.", "NAME"},
      {"colour", "What the graph's colours mean, such as bytes or time.", "SCHEME"},
      {"theme", "light or dark.", "THEME"},
      {"size", "Of the window, such as 1280x720.", "WxH"},
      {"screenshot", "Wait until the view is complete, save the window and exit.", "OUT.png"},
  });
  if (!parser.parse(arguments)) return badInput(parser.errorText().toStdString());
  if (parser.isSet("help") || parser.isSet("help-all")) parser.showHelp();
  if (parser.isSet("version")) parser.showVersion();
  if (parser.positionalArguments().size() > 1) return badInput("the window opens one FILE at a time");

  Launch launch{.origin = {.name = parser.positionalArguments().value(0),
                           .module = parser.value("module"),
                           .from = parser.value("from"),
                           .keepsTarget = parser.isSet("target")},
                .bookmark = {.pass = parser.value("step"),
                             .selection = parser.value("select").remove('%').split(':', Qt::SkipEmptyParts)},
                .view = parser.value("view"),
                .colour = parser.value("colour"),
                .theme = parser.value("theme"),
                .screenshot = parser.value("screenshot"),
                .diff = parser.value("diff")};
  ASSIGN_OR_RETURN(launch.options, readOptions(parser));
  if (!parser.isSet("from") && launch.options != Options{.target = launch.options.target}) launch.origin.from = "input";
  if (launch.bookmark.selection.size() > 2) return badInput("--select takes one name, or two as A:B");
  if (parser.isSet("theme") && launch.theme != "light" && launch.theme != "dark")
    return badInput("--theme is light or dark");
  if (parser.isSet("size")) {
    const QRegularExpressionMatch size =
        QRegularExpression(R"(^([1-9]\d{2,3})x([1-9]\d{2,3})$)").match(parser.value("size"));
    if (!size.hasMatch()) return badInput("--size expects a width and a height from 100 to 9999, such as 1280x720");
    launch.size = {size.captured(1).toInt(), size.captured(2).toInt()};
  }
  return launch;
}

QStringList argumentsFor(const Options& options) {
  QStringList arguments{"--target=" + qs(options.target)};
  if (options.heuristic) arguments << "--heuristic=" + qs(*options.heuristic);
  if (options.passes) arguments << "--passes=" + passListText(*options.passes);
  for (const auto& [key, value] : options.settings) arguments << "--set=" + qs(key) + '=' + qs(value);
  for (const Override& edge : options.overrides) {
    arguments << (edge.force ? "--force=" : "--forbid=") + qs(edge.producer) + ':' + qs(edge.consumer);
  }
  return arguments;
}

std::vector<std::string> parsePassList(const QString& list) {
  std::vector<std::string> passes;
  if (list.trimmed() == "none") return passes;
  for (const QString& pass : list.split(QRegularExpression("[, ]"), Qt::SkipEmptyParts))
    passes.push_back(pass.toStdString());
  return passes;
}

QString passListText(const std::vector<std::string>& passes) {
  return passes.empty() ? "none" : qs(absl::StrJoin(passes, ","));
}

}  // namespace fusescope
