#pragma once

#include <cstddef>
#include <cstdint>

namespace fusescope {

// Ids are dense, never reused, and mean the same thing in every snapshot of a module.
enum class InstrId : std::int32_t { None = -1 };
enum class CompId : std::int32_t { None = -1 };

constexpr std::size_t indexOf(InstrId id) { return static_cast<std::size_t>(id); }
constexpr std::size_t indexOf(CompId id) { return static_cast<std::size_t>(id); }

}  // namespace fusescope
