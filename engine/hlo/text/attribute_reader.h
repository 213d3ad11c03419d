#pragma once

#include "engine/hlo/instruction.h"
#include "engine/hlo/text/cursor.h"

namespace fusescope::text {

// Of any kind but those that name computations, which need the module.
AttrValue readAttribute(Cursor& in, Attr key);

// A value that is kept as text. A few keys have values of two words.
std::string readVerbatim(Cursor& in, absl::string_view key);

Metadata readMetadata(Cursor& in);
std::vector<Alias> readAliases(Cursor& in);
std::vector<Alias> readDonors(Cursor& in);
bool readFlag(Cursor& in);

}  // namespace fusescope::text
