#pragma once

#include "engine/hlo/module.h"
#include "engine/trace/memory_report.h"

namespace fusescope {

enum class Assigner : std::uint8_t { Heap, Colouring };

struct AssignmentOptions {
  Assigner assigner = Assigner::Heap;
  std::int64_t alignment = 64;
};

struct Assignment {
  BufferPlan plan;
  MemoryReport report;
};

// Gives every array a slice, for the order in which instructions are listed. The module must have had its copies
// inserted. The plan has passed checkBufferPlan().
absl::StatusOr<Assignment> assignBuffers(const Module& module, const AssignmentOptions& options = {});

}  // namespace fusescope
