#include "engine/import/dump/dump_files.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "engine/import/compiled_for.h"
#include "engine/import/proto/module_text.h"

namespace fusescope::dump {
namespace {

using absl::string_view;
constexpr int kAfterAllSteps = std::numeric_limits<int>::max();

// What the rest of a file's name, from the dot after the module's id, says of a snapshot.
struct SnapshotName {
  string_view module;
  DumpSnapshot snapshot;
  int order = 0;
  string_view backend;  // Such as "sm_9.0a_gpu_".
  bool isProto = false;
};

// Module, pipeline and pass names may all hold dots.
std::optional<SnapshotName> parseStep(string_view rest) {
  const std::size_t after = rest.find(".after_");
  if (after == string_view::npos) return std::nullopt;
  const string_view pass = rest.substr(after + string_view(".after_").size());
  constexpr string_view kBefore = ".before_";
  const std::size_t next = pass.rfind(kBefore);
  for (std::size_t end = rest.substr(0, after).rfind('.'); end != string_view::npos && end > 0;) {
    const std::size_t dot = rest.rfind('.', end - 1);
    const string_view digits = rest.substr(dot + 1, end - dot - 1);
    if (int number = 0; digits.size() >= 4 && absl::SimpleAtoi(digits, &number) && number >= 0) {
      return SnapshotName{
          .module = rest.substr(0, dot),
          .snapshot = {.pass = std::string(pass.substr(0, next)),
                       .pipeline = std::string(rest.substr(end + 1, after - end - 1)),
                       .nextPass = std::string(next == string_view::npos ? "" : pass.substr(next + kBefore.size())),
                       .number = number},
          .order = number};
    }
    end = dot;
  }
  return std::nullopt;
}

std::optional<SnapshotName> parseStem(string_view rest) {
  if (absl::ConsumeSuffix(&rest, ".before_optimizations")) return SnapshotName{rest, {.pass = "input"}, -1};
  if (std::optional<SnapshotName> step = parseStep(rest)) return step;
  if (!absl::ConsumeSuffix(&rest, "after_optimizations")) return std::nullopt;
  const std::size_t gpu = absl::EndsWith(rest, "_gpu_") ? rest.rfind(".sm_") : string_view::npos;
  const std::size_t dot = gpu != string_view::npos ? gpu : rest.rfind('.');
  return SnapshotName{rest.substr(0, dot), {.pass = "final"}, kAfterAllSteps, rest.substr(dot + 1)};
}

std::optional<SnapshotName> parseSnapshot(string_view rest) {
  const bool isProto = absl::ConsumeSuffix(&rest, ".hlo.pb");
  std::optional<SnapshotName> name = isProto || absl::ConsumeSuffix(&rest, ".txt") ? parseStem(rest) : std::nullopt;
  if (!name) return name;
  name->isProto = isProto;
  absl::ConsumePrefix(&name->module, ".");
  return name;
}

// A TPU's final module has no back end in its name, and neither had any other's in older dumps.
CompiledFor compiledForOf(const ModuleFiles& files, string_view backend) {
  const auto textOf = [](const StoredFile* file) { return file != nullptr ? file->read().value_or("") : ""; };
  if (files.gpuConfig != nullptr || absl::EndsWith(backend, "gpu_"))
    return compiledForOfGpuDump(backend, textOf(files.gpuConfig));
  const bool isFinal = !files.snapshots.empty() && files.module.snapshots.back().pass == "final";
  CompiledFor found =
      isFinal && backend != "cpu_" ? compiledForOfText(textOf(files.snapshots.back().text)) : CompiledFor();
  if (found.target.empty()) found.target = "cpu";
  return found;
}

struct NamedFile {
  const StoredFile* file;
  string_view rest;
};

// The longest time between two files that is no pause. Over a slow link each file takes seconds.
double longestGap(const std::vector<double>& sortedTimes) {
  constexpr double kSeconds = 2;  // A zip keeps times no finer.
  constexpr double kUsualGaps = 10;
  std::vector<double> gaps;
  for (std::size_t i = 1; i < sortedTimes.size(); ++i) gaps.push_back(sortedTimes[i] - sortedTimes[i - 1]);
  std::ranges::sort(gaps);
  return gaps.empty() ? kSeconds : std::max(kSeconds, kUsualGaps * gaps[(gaps.size() - 1) / 2]);
}

// A second run into a folder replaces only the files whose names it has too. It writes the input first, so what is
// older than that is left over. Copying a folder also writes some files before the input, but with no pause between.
std::size_t dropEarlierRuns(std::vector<NamedFile>& named) {
  std::optional<double> start;
  for (const auto& [file, rest] : named) {
    if (const auto parsed = parseSnapshot(rest); parsed && parsed->order < 0)
      start = std::max(start.value_or(file->modified), file->modified);
  }
  // An input that alone is new was saved again by hand.
  const auto isOfItsRun = [&](const NamedFile& each) {
    return each.file->modified >= *start && !absl::StrContains(each.rest, ".before_optimizations");
  };
  if (!start || std::ranges::none_of(named, isOfItsRun)) return 0;
  std::vector<double> times;
  times.reserve(named.size());
  for (const NamedFile& each : named) times.push_back(each.file->modified);
  std::ranges::sort(times);
  const double gap = longestGap(times);
  for (const double time : std::views::reverse(times)) {
    if (time < *start && *start - time <= gap) start = time;
  }
  return std::erase_if(named, [&](const NamedFile& each) { return each.file->modified < *start; });
}

// XLA can be told to dump only around some passes, and by default does so around none.
void markGaps(std::vector<DumpSnapshot>& snapshots) {
  if (snapshots.size() > 1 && snapshots[1].pass == "pipeline-start") return;
  for (std::size_t i = 1; i < snapshots.size(); ++i) {
    const DumpSnapshot& earlier = snapshots[i - 1];
    DumpSnapshot& snapshot = snapshots[i];
    // A pass that dumps its own stages names them as a pipeline's.
    const bool isStage = snapshot.nextPass.empty() && snapshot.number >= 0;
    const string_view pass = isStage ? snapshot.pipeline : snapshot.pass;
    snapshot.followsGap = pass != earlier.nextPass && pass != earlier.pipeline;
  }
}

ModuleFiles describe(string_view name, std::vector<NamedFile> named) {
  ModuleFiles files{.module = {.name = std::string(name)}};
  if (const std::size_t dropped = dropEarlierRuns(named); dropped > 0)
    files.note =
        absl::StrCat("files older than its input are taken for an earlier run's, and left out (", dropped, ")");
  std::map<int, std::pair<DumpSnapshot, ModuleFiles::Snapshot>> ordered;
  string_view backend;
  const std::initializer_list<std::pair<const char*, const StoredFile**>> endings = {
      {".priority_fusion_dump.txt", &files.stepLog}, {"after_optimizations-buffer-assignment.txt", &files.assignment},
      {"-live-range.txt", &files.liveRanges},        {".thunk_sequence.txt", &files.thunks},
      {".thunk_metadata.txt", &files.thunkMetadata}, {".gpu_target_config.pbtxt", &files.gpuConfig}};
  for (const auto& [file, rest] : named) {
    if (absl::EndsWith(rest, ".ptx")) files.ptx.push_back(file);
    if (absl::EndsWith(rest, "-opt.ll")) files.llvmIr.push_back(file);
    for (const auto& [ending, slot] : endings) {
      if (absl::EndsWith(rest, ending)) *slot = file;
    }
    const std::optional<SnapshotName> parsed = parseSnapshot(rest);
    if (!parsed) continue;
    auto& [snapshot, forms] = ordered[parsed->order];
    if (std::exchange(parsed->isProto ? forms.proto : forms.text, file) != nullptr &&
        parsed->snapshot.pass != snapshot.pass)
      files.note = "two snapshots have one number, so it mixes several runs; dump into an empty folder";
    snapshot = parsed->snapshot;
    snapshot.file = (forms.text != nullptr ? forms.text : forms.proto)->path;
    if (!parsed->backend.empty()) backend = parsed->backend;
    files.module.bytes = std::max(files.module.bytes, file->bytes);
  }
  for (auto& [order, entry] : ordered) {
    files.module.snapshots.push_back(std::move(entry.first));
    files.snapshots.push_back(entry.second);
  }
  markGaps(files.module.snapshots);
  const CompiledFor compiledFor = compiledForOf(files, backend);
  files.module.target = compiledFor.target;
  files.module.targetDoubt = compiledFor.doubt;
  return files;
}

// Two runs into one folder give the same id to different modules.
std::map<string_view, std::vector<NamedFile>> splitByName(const std::vector<NamedFile>& named) {
  std::map<string_view, std::vector<NamedFile>> modules;
  for (const NamedFile& each : named) {
    if (const auto parsed = parseSnapshot(each.rest); parsed && !parsed->module.empty()) modules[parsed->module];
  }
  if (modules.empty()) modules[""];
  for (const NamedFile& each : named) {
    string_view name = each.rest.substr(1);
    while (!modules.contains(name) && absl::StrContains(name, '.')) name = name.substr(0, name.rfind('.'));
    // XLA leaves the name out where the file's would be too long.
    (modules.contains(name) ? modules[name] : modules.begin()->second).push_back(each);
  }
  return modules;
}

}  // namespace

std::vector<const StoredFile*> ModuleFiles::all() const {
  std::vector<const StoredFile*> files = ptx;
  files.insert(files.end(), llvmIr.begin(), llvmIr.end());
  files.insert(files.end(), {stepLog, assignment, liveRanges, thunks, thunkMetadata, gpuConfig});
  for (const Snapshot& each : snapshots) files.insert(files.end(), {each.text, each.proto});
  std::erase(files, nullptr);
  return files;
}

std::vector<ModuleFiles> groupFiles(const std::vector<StoredFile>& files) {
  constexpr string_view kMark = "module_";
  // By folder, and then by all of the name up to the id.
  std::map<std::pair<string_view, string_view>, std::vector<NamedFile>> groups;
  for (const StoredFile& file : files) {
    const string_view name = withoutCompression(file.name());
    const std::size_t mark = name.find(kMark);
    if (mark == string_view::npos || (mark > 0 && name[mark - 1] != '.')) continue;
    const std::size_t dot = name.find_first_not_of("0123456789", mark + kMark.size());
    if (dot == string_view::npos || dot == mark + kMark.size() || name[dot] != '.') continue;
    groups[{file.folder(), name.substr(0, dot)}].push_back({&file, name.substr(dot)});
  }
  const bool inOneFolder = groups.empty() || groups.begin()->first.first == groups.rbegin()->first.first;
  std::vector<ModuleFiles> modules;
  for (const auto& [key, named] : groups) {
    for (const auto& [name, own] : splitByName(named)) {
      ModuleFiles module =
          describe(absl::StrCat(inOneFolder ? "" : key.first, key.second, name.empty() ? "" : ".", name), own);
      if (!module.snapshots.empty()) modules.push_back(std::move(module));
    }
  }
  return modules;
}

bool isFunctionOfJax(const ModuleFiles& files) {
  constexpr std::int64_t kLargest = 256 << 10;
  const StoredFile* input = files.snapshots.front().text;
  const std::size_t jit = files.module.name.find(".jit_");
  if (input == nullptr || jit == std::string::npos || files.module.bytes > kLargest) return false;
  // JAX leaves its own frames out of the stacks, so only the user's function is named in them.
  const std::string text = input->read().value_or("");
  const std::size_t start = text.find("\nFunctionNames");
  if (start == std::string::npos) return false;
  const string_view functions = string_view(text).substr(start, text.find("FileLocations", start) - start);
  string_view name = string_view(files.module.name).substr(jit + string_view(".jit_").size());
  if (absl::StartsWith(name, "_lambda")) name = "<lambda>";
  return !absl::StrContains(functions, absl::StrCat(name, "\""));
}

absl::StatusOr<std::string> readSnapshot(const StoredFile& file, std::string& unread) {
  ASSIGN_OR_RETURN(std::string bytes, file.read());
  if (absl::EndsWith(withoutCompression(file.path), ".pb")) return protoToText(bytes, &unread);
  return bytes;
}

}  // namespace fusescope::dump
