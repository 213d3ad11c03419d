#pragma once

#include <vector>

#include "engine/import/file_set.h"
#include "engine/import/source.h"

namespace fusescope::dump {

// The files that XLA wrote for one module. Any pointer may be null.
struct ModuleFiles {
  struct Snapshot {
    const StoredFile* text = nullptr;
    const StoredFile* proto = nullptr;
    std::shared_ptr<const Step> given;  // In place of a file: what we handed to XLA.
  };

  SourceModule module;
  std::vector<Snapshot> snapshots;  // One for each of the module's.
  const StoredFile* stepLog = nullptr;
  const StoredFile* assignment = nullptr;
  const StoredFile* liveRanges = nullptr;
  const StoredFile* thunks = nullptr;
  const StoredFile* thunkMetadata = nullptr;
  const StoredFile* gpuConfig = nullptr;
  std::vector<const StoredFile*> ptx, llvmIr;
  std::shared_ptr<const FrameTables> frames;  // If the snapshots have none of their own.
  std::string note;                           // For the user, if the folder holds files of several runs.

  std::vector<const StoredFile*> all() const;
};

// Goes by the files' names and times. The result points into `files`.
std::vector<ModuleFiles> groupFiles(const std::vector<StoredFile>& files);

// Whether it is a function such as jax.random.normal that was called outside any jit. It reads the module's input.
bool isFunctionOfJax(const ModuleFiles& files);

// Text, whether the file is text or a proto. `unread` is as for protoToText().
absl::StatusOr<std::string> readSnapshot(const StoredFile& file, std::string& unread);

absl::StatusOr<Trace> readTrace(const ModuleFiles& files, const TraceRequest& request);

}  // namespace fusescope::dump
