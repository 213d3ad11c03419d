#pragma once

#include <array>
#include <string>

#include "engine/hlo/module.h"

namespace fusescope {

// A kernel is of the first of these that is more than a small part of it.
enum class WorkKind : std::uint8_t { Product, Library, Collective, Reduction, Elementwise, Movement, Other };
inline constexpr std::array<absl::string_view, 7> kWorkKindTitles{
    "matrix products", "library calls", "collectives", "reductions", "elementwise", "data movement", "other"};
inline absl::string_view titleOf(WorkKind kind) { return kWorkKindTitles[static_cast<int>(kind)]; }

// What gives a kernel its kind: itself, or a member of its fusion.
const Instruction& mainWorkOf(const Module& module, InstrId kernel);
WorkKind kindOfWork(const Module& module, const Instruction& instruction);
// Its operation and what that gives: "dot f32[8,128]".
std::string describeWork(const Module& module, const Instruction& instruction);

}  // namespace fusescope
