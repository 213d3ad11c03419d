#include "engine/export/export_files.h"

#include <fstream>
#include <optional>
#include <set>
#include <sstream>

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "engine/export/graph_sheet.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

// Nothing unless it is a regular file that can be read.
std::optional<std::string> bytesAt(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return std::nullopt;
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

bool hasIntactSeal(const std::string& text) {
  const std::size_t mark = text.rfind(kSealMark.data());
  const std::size_t length = sealed("", "").size();
  return mark != std::string::npos && mark + length <= text.size() &&
         sealed(text.substr(0, mark), text.substr(mark + length)) == text;
}

// Pictures and reports from before there were seals. Their HLO looks like any other.
bool isUnsealedExport(absl::string_view text) {
  if (absl::StrContains(text, kSealMark) || !absl::StrContains(text, GraphSheet::kLegendNote)) return false;
  return absl::StartsWith(text, "digraph fusescope {\n") ||
         (absl::StartsWith(text, "<svg xmlns=") && absl::EndsWith(text, "</g>\n</svg>\n")) ||
         (absl::StartsWith(text, "<!DOCTYPE html>") && absl::StrContains(text, "<title>Fusescope report on "));
}

// A manifest from before there were checksums was written right after its files, so one of another age is not its.
std::set<fs::path> filesOfTheSameAge(const fs::path& folder, const nlohmann::json& manifest) {
  std::set<fs::path> names = {"manifest.json", "module.hlo", "constants.bin"};
  if (!absl::StrContains(manifest.at("notes").dump(), "There is no host program"))
    names.insert({"device.h", "tables.h", "steps.h", "module.h", "module.c", "main.c", "CMakeLists.txt"});
  for (const nlohmann::json& kernel : manifest.at("kernels")) {
    for (const nlohmann::json& name : kernel.at("files")) names.insert(name.get<std::string>());
  }
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(folder / "manifest.json", error);
  std::erase_if(names, [&](const fs::path& name) {
    const fs::file_time_type changed = fs::last_write_time(folder / name, error);
    return error || changed > written || changed < written - std::chrono::minutes(1);
  });
  return names;
}

// What an earlier export wrote to the folder, and nobody has changed since.
std::set<fs::path> unchangedFilesIn(const fs::path& folder) {
  const std::string text = bytesAt(folder / "manifest.json").value_or("");
  std::set<fs::path> names;
  try {
    const nlohmann::json manifest = nlohmann::json::parse(text);
    if (!manifest.contains("symbol") || !manifest.contains("steps")) return {};
    if (!manifest.contains("checksums")) names = filesOfTheSameAge(folder, manifest);
    for (const auto& [name, sum] : manifest.value("checksums", std::map<std::string, std::string>())) {
      if (const auto bytes = bytesAt(folder / name); bytes && checksumOf(*bytes) == sum) names.insert(name);
    }
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  if (hasIntactSeal(text)) names.insert("manifest.json");
  // The folder may come from anyone, and its manifest must not get files removed elsewhere.
  std::error_code ignored;
  std::erase_if(names, [&](const fs::path& name) {
    const bool inKernels = name.parent_path() == "kernels" && !fs::is_symlink(folder / "kernels", ignored);
    return (name.has_parent_path() && !inKernels) || !fs::is_regular_file(fs::symlink_status(folder / name, ignored));
  });
  return names;
}

void addExported(FileChanges& changes, FileContent file, absl::FunctionRef<bool(const std::string&)> isEarlierExport) {
  std::error_code ignored;
  const std::optional<std::string> old = bytesAt(file.path);
  const bool isLost =
      old ? !old->empty() && *old != file.bytes && !isEarlierExport(*old) : fs::is_regular_file(file.path, ignored);
  if (isLost) changes.usersOwn.push_back(file.path);
  changes.files.push_back(std::move(file));
}

}  // namespace

void addTextExport(FileChanges& changes, const fs::path& path, std::string text) {
  const bool isMarkup = absl::StartsWith(text, "<");
  text += isMarkup ? "<!-- " : "// ";
  addExported(changes, {path, sealed(std::move(text), isMarkup ? " -->\n" : "\n")},
              [](const std::string& old) { return hasIntactSeal(old) || isUnsealedExport(old); });
}

void addTextExport(FileChanges& changes, const fs::path& path, std::string text, FileContent companion) {
  const auto markOf = [](const std::string& bytes) { return absl::StrCat("// Goes with ", checksumOf(bytes), "\n"); };
  addTextExport(changes, path, std::move(text) + markOf(companion.bytes));
  addExported(changes, std::move(companion),
              [&](const std::string& old) { return absl::StrContains(bytesAt(path).value_or(""), markOf(old)); });
}

void addPlainExport(FileChanges& changes, FileContent file) {
  addExported(changes, std::move(file), [](const std::string&) { return false; });
}

void addKernelExport(FileChanges& changes, const fs::path& folder, std::vector<FileContent> files) {
  std::set<fs::path> earlier = unchangedFilesIn(folder);
  changes.folders.push_back(folder / "kernels");
  for (FileContent& file : files) {
    const bool isOurs = earlier.erase(file.path) > 0;
    addExported(changes, {folder / file.path, std::move(file.bytes)}, [&](const std::string&) { return isOurs; });
  }
  for (const fs::path& name : earlier) changes.stale.push_back(folder / name);
}

// 64-bit FNV-1a, which unlike absl::Hash is the same in every process.
std::string checksumOf(absl::string_view bytes) {
  std::uint64_t sum = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) sum = (sum ^ byte) * 0x100000001b3;
  return absl::StrFormat("%016x", sum);
}

std::string sealed(std::string before, absl::string_view after) {
  const std::string sum = checksumOf(absl::StrCat(before, after));
  absl::StrAppend(&before, kSealMark, sum, after);
  return before;
}

}  // namespace fusescope
