#include "engine/hlo/source_location.h"

namespace fusescope {
namespace {

// Ids are not verified: a module cut from a larger one may point past its tables.
template <class Row>
const Row* rowOf(const std::vector<Row>& table, std::int64_t id) {
  return id >= 1 && id <= table.size() ? &table[id - 1] : nullptr;
}

std::string nameOf(const std::vector<std::string>& table, std::int64_t id) {
  const std::string* name = rowOf(table, id);
  return name == nullptr ? "" : *name;
}

}  // namespace

std::vector<SourceLocation> sourceStack(const Module& module, const Instruction& instruction) {
  const Metadata* metadata = instruction.metadata.get();
  if (metadata == nullptr) return {};
  std::vector<SourceLocation> stack;
  if (const FrameTables* tables = module.header.frames.get()) {
    std::int64_t id = metadata->stackFrameId;
    while (const FrameTables::Frame* frame = rowOf(tables->frames, id)) {
      const FrameTables::Location* at = rowOf(tables->locations, frame->locationId);
      if (at == nullptr) break;
      stack.push_back({nameOf(tables->fileNames, at->fileNameId), nameOf(tables->functionNames, at->functionNameId),
                       at->line, at->column});
      // A parent comes before its child; following any other id could go round for ever.
      id = frame->parentId < id ? frame->parentId : 0;
    }
  }
  if (stack.empty() && !metadata->sourceFile.empty()) {
    stack.push_back({.file = metadata->sourceFile, .line = metadata->sourceLine});
  }
  return stack;
}

std::string sourceLine(const Module& module, const Instruction& instruction) {
  const std::vector<SourceLocation> stack = sourceStack(module, instruction);
  return stack.empty() ? "" : absl::StrCat(stack.front().file, ":", stack.front().line);
}

}  // namespace fusescope
