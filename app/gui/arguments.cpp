#include "app/gui/arguments.h"

#include <QCommandLineParser>
#include <QRegularExpression>

#include "engine/options/flags.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

absl::StatusOr<Request> readRequest(const QCommandLineParser& parser) {
  Request request{{},
                  parser.value("module").toStdString(),
                  parser.value("from").toStdString(),
                  parser.value("times").toStdString()};
  for (const OptionFlag& flag : optionFlags()) {
    for (const QString& value : parser.values(flag.name)) {
      const absl::Status read = flag.apply(request.options, value.toStdString());
      if (!read.ok()) return badInput("--", flag.name, ": ", read.message());
    }
  }
  RETURN_IF_ERROR(validate(request.options));
  return request;
}

}  // namespace

absl::StatusOr<Launch> parseArguments(const QStringList& arguments) {
  QCommandLineParser parser;
  parser.setApplicationDescription(
      "Explains, changes and runs XLA programs. 'fusescope-cli opt --help' lists the heuristics, passes and settings.");
  parser.addPositionalArgument(
      "FILE", "HLO text, a proto, a dump folder, a profile, an archive or a session; - is standard input.", "[FILE]");
  parser.addHelpOption();
  parser.addVersionOption();
  parser.addOptions({
      {"module", "The module to open, if FILE holds several.", "NAME"},
      {"from", "Run our passes on this snapshot of a dump: its number, a pass, input or final.", "SNAPSHOT"},
      {"times", "Lay what jax.profiler.trace measured over XLA's final module.", "PROFILE"},
      {"view", "The view or panel to show: overview, advice, source, graph, kernels, buffers, compare, ...", "VIEW"},
      {"diff", "Show how this file or dump differs from FILE.", "OTHER"},
      {"step", "The pass to show.", "PASS"},
      {"select", "An instruction, or two as A:B to ask why they are or are not fused.", "NAME"},
      {"colour", "What the graph's colours mean, such as bytes or time.", "SCHEME"},
      {"theme", "light or dark.", "THEME"},
      {"size", "Of the window, such as 1280x720.", "WxH"},
      {"screenshot", "Wait until the view is complete, save the window and exit.", "OUT.png"},
  });
  for (const OptionFlag& flag : optionFlags()) parser.addOption({flag.name, flag.help, flag.valueName});
  if (!parser.parse(arguments)) return badInput(parser.errorText().toStdString());
  if (parser.isSet("help") || parser.isSet("help-all")) parser.showHelp();
  if (parser.isSet("version")) parser.showVersion();
  if (parser.positionalArguments().size() > 1) return badInput("the window opens one FILE at a time");

  Launch launch{.origin = {parser.positionalArguments().value(0).toStdString()},
                .bookmark = {parser.value("step").toStdString()},
                .view = parser.value("view"),
                .colour = parser.value("colour"),
                .theme = parser.value("theme"),
                .screenshot = parser.value("screenshot"),
                .diff = parser.value("diff")};
  ASSIGN_OR_RETURN(launch.request, readRequest(parser));
  for (const QString& name : parser.value("select").remove('%').split(':', Qt::SkipEmptyParts))
    launch.bookmark.selection.push_back(name.toStdString());
  if (launch.view.isEmpty() && parser.isSet("colour") && !launch.origin.name.ends_with(kSessionSuffix))
    launch.view = "graph";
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

}  // namespace fusescope
