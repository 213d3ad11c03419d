#pragma once

#include <vector>

#include "engine/hlo/module.h"
#include "engine/hlo/provenance.h"

namespace fusescope::dump {

struct Match {
  Module module;  // The later snapshot, under the ids of the earlier one and sharing what did not change.
  Provenance provenance;
  std::vector<Provenance::Link> guesses;  // Sorted.
};

// An instruction is the same one if its computation, name and opcode are. Both modules are verified.
Match matchSnapshots(const Module& before, const Module& parsed);

// Adds the links, to a match that has the rest.
void linkSnapshots(const Module& before, Match& match);

}  // namespace fusescope::dump
