#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/hlo/module.h"

namespace fusescope {

// A module as a tree: its computations, then the op_name scopes of its instructions. Scopes that differ only in a
// number, as a model's layers do, are folded under one entry.
struct Outline {
  struct Entry {
    std::string title;
    std::int64_t instructions = 0;  // With those of its children.
    InstrId first = InstrId::None;  // Where picking it goes.
    int parent = -1, row = 0;
    std::vector<int> children;
  };

  std::vector<Entry> entries = std::vector<Entry>(1);  // The first is the root, which is not shown.
};

Outline outlineOf(const Module& module);

}  // namespace fusescope
