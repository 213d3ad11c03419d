#include "engine/import/dump_archive.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include <archive.h>
#include <archive_entry.h>

#include "engine/import/dump/dump_files.h"

namespace fusescope {
namespace {

absl::StatusOr<std::vector<StoredFile>> filesOf(const std::string& path, std::optional<std::string> bytes) {
  if (!bytes) {
    if (path == "-") return badInput("a dump from standard input cannot be read again; open it as a file");
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return listFolder(path, {});
    absl::StatusOr<Input> input = readInput(path);
    if (!input.ok()) return badInput(path, ": ", input.status().message());
    bytes = std::move(input->text);
  }
  ASSIGN_OR_RETURN(auto files, unpack(*bytes, {}));
  return std::move(files).value_or(std::vector<StoredFile>());
}

// Two runs into one folder give one id to different modules, so the id alone does not tell.
std::vector<const StoredFile*> filesOfModule(const std::vector<StoredFile>& files, const std::string& snapshotFile) {
  for (const dump::ModuleFiles& module : dump::groupFiles(files)) {
    if (std::ranges::count(module.module.snapshots, snapshotFile, &DumpSnapshot::file) == 0) continue;
    std::vector<const StoredFile*> kept = module.ptx;
    kept.insert(kept.end(),
                {module.stepLog, module.assignment, module.liveRanges, module.thunks, module.thunkMetadata});
    for (const auto& [text, proto] : module.snapshots) kept.insert(kept.end(), {text, proto});
    std::erase(kept, nullptr);
    return kept;
  }
  return {};
}

la_ssize_t append(archive* /*writer*/, void* bytes, const void* block, std::size_t size) {
  static_cast<std::string*>(bytes)->append(static_cast<const char*>(block), size);
  return static_cast<la_ssize_t>(size);
}

}  // namespace

absl::StatusOr<std::string> packDump(const std::string& path, std::optional<std::string> bytes,
                                     const std::string& snapshotFile) {
  ASSIGN_OR_RETURN(const std::vector<StoredFile> files, filesOf(path, std::move(bytes)));
  const std::vector<const StoredFile*> kept = filesOfModule(files, snapshotFile);
  if (kept.empty()) return badInput("the dump in ", path, " no longer has ", snapshotFile);

  std::string packed;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  const auto failure = [&] {
    return absl::InternalError(
        absl::StrCat("cannot pack the dump: ", absl::NullSafeStringView(archive_error_string(writer.get()))));
  };
  if (archive_write_add_filter_zstd(writer.get()) != ARCHIVE_OK ||
      archive_write_set_format_gnutar(writer.get()) != ARCHIVE_OK ||
      archive_write_set_bytes_in_last_block(writer.get(), 1) != ARCHIVE_OK ||
      archive_write_open(writer.get(), &packed, nullptr, append, nullptr) != ARCHIVE_OK) {
    return failure();
  }
  for (const StoredFile* file : kept) {
    const absl::StatusOr<std::string> content = file->read();
    if (!content.ok()) return badInput(file->path, ": ", content.status().message());
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), std::string(withoutCompression(file->name())).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(*content));
    if (archive_write_header(writer.get(), entry.get()) < ARCHIVE_WARN ||
        archive_write_data(writer.get(), content->data(), content->size()) < 0) {
      return failure();
    }
  }
  if (archive_write_close(writer.get()) != ARCHIVE_OK) return failure();
  return packed;
}

}  // namespace fusescope
