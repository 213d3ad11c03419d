#pragma once

#include <string>

#include "engine/base/whole_file.h"

// Exports carry checksums, by which a later one tells what it may replace. Gather all that one command exports with
// these, and give it to writeChanges(). An empty file, or one that holds the same bytes, is no loss either.
namespace fusescope {

// SVG, HTML, DOT or HLO. It gains a comment as its last line.
void addTextExport(FileChanges& changes, const std::filesystem::path& path, std::string text);
// The same with a file that has no room for a checksum, which the first then keeps too.
void addTextExport(FileChanges& changes, const std::filesystem::path& path, std::string text, FileContent companion);

// A file with no checksum, such as a session, which may hold the user's work.
void addPlainExport(FileChanges& changes, FileContent file);

// The files of exportKernels(). What an earlier export left in the folder and this one lacks is removed.
void addKernelExport(FileChanges& changes, const std::filesystem::path& folder, std::vector<FileContent> files);

std::string checksumOf(absl::string_view bytes);
// The text with kSealMark and the checksum of all the rest between its two parts.
inline constexpr absl::string_view kSealMark = "Fusescope export ";
std::string sealed(std::string before, absl::string_view after);

}  // namespace fusescope
