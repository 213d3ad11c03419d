#include <iostream>
#include <limits>

#include <CLI/CLI.hpp>
#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "app/cli/command.h"
#include "engine/pipeline/catalogue.h"

namespace fusescope::cli {
namespace {

constexpr const char* kPipelineGroup = "Pipeline options";

// A command with two files shares --module and --python between them, and has flags such as --old-from.
CLI::Option* addInputFile(CLI::App& app, const Argument& argument, InputFile& file) {
  const auto add = [&](const std::string& name, const char* type, const std::string& help, std::string& value) {
    CLI::Option* option = app.get_option_no_throw(name);
    if (option == nullptr) option = app.add_option(name)->description(help)->type_name(type)->expected(1);
    option->each([&value](const std::string& given) { value = given; })->group("Input options");
  };
  const std::string own = argument.name == "FILE" ? "--" : "--" + absl::AsciiStrToLower(argument.name) + "-";
  add("--module", "NAME", "One of several modules, by any part of its name; the default is the largest", file.module);
  if (own != "--") add(own + "module", "NAME", "The same for " + argument.name + " alone", file.module);
  add(own + "from", "SNAPSHOT", "Of a dump, start from this snapshot: its number, a pass, input or final", file.from);
  add("--python", "PROGRAM", "A Python with jaxlib, to convert StableHLO; the default is python3", file.python);
  return app.add_option(argument.name, file.path, argument.help);
}

void addArgument(CLI::App& app, const Argument& argument) {
  CLI::Option* option = nullptr;
  if (bool* const* flag = std::get_if<bool*>(&argument.value)) {
    option = app.add_flag(argument.name, **flag, argument.help);
  } else if (std::int64_t* const* number = std::get_if<std::int64_t*>(&argument.value)) {
    const CLI::Range range(argument.minimum, std::int64_t{std::numeric_limits<int>::max()});
    option = app.add_option(argument.name, **number, argument.help)->check(CLI::Validator(range).description(""));
  } else if (std::string* const* text = std::get_if<std::string*>(&argument.value)) {
    option = app.add_option(argument.name, **text, argument.help);
  } else if (InputFile* const* file = std::get_if<InputFile*>(&argument.value)) {
    option = addInputFile(app, argument, **file);
  } else {
    option = app.add_option(argument.name, *std::get<std::vector<std::string>*>(argument.value), argument.help);
    option->allow_extra_args(!argument.name.starts_with("-"));
  }
  if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
  if (!argument.name.starts_with("-") && !argument.isOptional) option->required();
}

void addPipelineOptions(CLI::App& app, Options& options) {
  const auto add = [&](const char* name, const char* type, const char* help,
                       const std::function<void(std::string)>& take) {
    return app.add_option(name)->description(help)->type_name(type)->expected(1)->each(take)->group(kPipelineGroup);
  };
  add("--target", "TARGET", "cpu (the default), a GPU such as a100 or h100, or a device file",
      [&](const std::string& target) { options.target = target; });
  add("--heuristic", "NAME", "How to fuse; see below", [&](const std::string& name) { options.heuristic = name; });
  add("--passes", "A,B", "Exactly these passes, in place of the pipeline; none runs nothing",
      [&](const std::string& list) {
        options.passes = std::vector<std::string>(absl::StrSplit(list == "none" ? "" : list, ',', absl::SkipEmpty()));
      });
  add("--set", "KEY=VALUE", "A setting from the list below; may be repeated", [&](const std::string& setting) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) throw CLI::ValidationError("expected KEY=VALUE, found '" + setting + "'");
    options.settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  })->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  const auto addOverride = [&](const char* name, const char* help, bool force) {
    add(name, "P:C", help, [&options, force](const std::string& edge) {
      const std::vector<std::string> names = absl::StrSplit(edge, ':', absl::SkipEmpty());
      if (names.size() != 2) throw CLI::ValidationError("expected PRODUCER:CONSUMER, found '" + edge + "'");
      options.overrides.push_back({names[0], names[1], force});
    })->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  };
  if (app.get_option_no_throw("--measure") == nullptr) {
    app.add_flag_callback(
           "--measure", [&] { options.settings["search_measure"] = "true"; },
           "With --heuristic search: time the best plans, and keep the fastest")
        ->group(kPipelineGroup);
  }
  addOverride("--force", "Fuse two instructions, named as in the input; may be repeated", true);
  addOverride("--forbid", "Keep two instructions in different kernels; may be repeated", false);
}

std::string describeCatalogue() {
  std::string text = "Targets:\n";
  const auto row = [&](const std::string& name, const std::string& summary) {
    absl::StrAppendFormat(&text, "  %-27s %s\n", name, summary);
  };
  for (const Device& device : builtInDevices()) row(device.name, device.title);
  text += "\nHeuristics:\n";
  for (const HeuristicInfo& heuristic : catalogue().heuristics) row(heuristic.name, heuristic.summary);
  text += "\nPasses:\n";
  for (const PassInfo& pass : catalogue().passes) row(pass.name, pass.summary);
  text += "\nSettings:\n";
  for (const SettingInfo& setting : catalogue().settings) {
    row(setting.key + "=" + (setting.choices.empty() ? "N" : absl::StrJoin(setting.choices, "|")), setting.summary);
  }
  return text + "\n";
}

}  // namespace

absl::StatusOr<Options> parseOptions(const std::string& flags, Options options) {
  CLI::App app;
  addPipelineOptions(app, options);
  try {
    app.parse(flags);
  } catch (const CLI::ParseError& error) {
    return badInput("in '", flags, "': ", error.what());
  }
  return options;
}

int runCommandLine(const std::vector<Command>& commands, int argc, const char* const* argv) {
  CLI::App app("Explains, changes and runs XLA programs.", "fusescope-cli");
  app.set_version_flag("--version", "fusescope-cli " FUSESCOPE_VERSION);
  app.footer("Exit status: 0 done, 1 bad input or a failed check, 2 misuse.");
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(command.name, command.summary);
    for (const Argument& argument : command.arguments) addArgument(subcommand, argument);
    if (command.options != nullptr) addPipelineOptions(subcommand, *command.options);
    subcommand.footer((command.options != nullptr ? describeCatalogue() : "") + "Examples:\n" + command.examples);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kMisuse;
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    if (const absl::Status valid = command.options != nullptr ? validate(*command.options) : absl::OkStatus();
        !valid.ok()) {
      std::cerr << "fusescope-cli: error: " << valid.message() << '\n';
      return kMisuse;
    }
    for (const Argument& argument : command.arguments) {
      if (InputFile* const* file = std::get_if<InputFile*>(&argument.value); file && command.options != nullptr)
        (*file)->keepsTarget = app.get_subcommand(command.name)->count("--target") > 0;
    }
    return command.run();
  }
  std::cerr << app.help();
  return kMisuse;
}

}  // namespace fusescope::cli
