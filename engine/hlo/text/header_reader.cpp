#include "engine/hlo/text/header_reader.h"

#include <algorithm>

#include "engine/hlo/text/attribute_reader.h"

namespace fusescope::text {
namespace {

using Fields = std::initializer_list<std::pair<absl::string_view, std::int64_t*>>;

void readFields(Cursor& in, Fields fields) {
  in.expect('{', "to open the row");
  while (!in.accept('}')) {
    const std::size_t start = in.offset();
    const absl::string_view key = in.key("a field, or '}'");
    const auto* field = std::ranges::find(fields, key, &Fields::value_type::first);
    if (field == fields.end()) in.failAt(start, "this table has no field '", key, "'");
    *field->second = in.integer("a whole number");
  }
}

template <class Row, class ReadRow>
bool readTable(Cursor& in, absl::string_view keyword, std::vector<Row>& rows, const ReadRow& readRow) {
  if (!in.acceptKeyword(keyword, "{(")) return false;
  while (in.atDigit()) {
    const std::size_t start = in.offset();
    if (const std::int64_t number = in.integer("a row number"); number != rows.size() + 1) {
      in.failAt(start, "expected row ", rows.size() + 1, " of ", keyword, ", found row ", number);
    }
    readRow(rows.emplace_back());
  }
  return true;
}

std::shared_ptr<const FrameTables> readFrameTables(Cursor& in) {
  FrameTables tables;
  const auto readName = [&](std::string& name) { name = in.string("a name"); };
  bool any = readTable(in, "FileNames", tables.fileNames, readName);
  any |= readTable(in, "FunctionNames", tables.functionNames, readName);
  any |= readTable(in, "FileLocations", tables.locations, [&](FrameTables::Location& at) {
    readFields(in, {{"file_name_id", &at.fileNameId},
                    {"function_name_id", &at.functionNameId},
                    {"line", &at.line},
                    {"end_line", &at.endLine},
                    {"column", &at.column},
                    {"end_column", &at.endColumn}});
  });
  any |= readTable(in, "StackFrames", tables.frames, [&](FrameTables::Frame& frame) {
    readFields(in, {{"file_location_id", &frame.locationId}, {"parent_frame_id", &frame.parentId}});
    // XLA prints this id, and no other, one too high.
    frame.parentId = std::max<std::int64_t>(frame.parentId, 1) - 1;
  });
  return any ? std::make_shared<const FrameTables>(std::move(tables)) : nullptr;
}

void readHeaderAttribute(Cursor& in, ModuleHeader& header) {
  const absl::string_view key = in.key("an attribute of the module");
  if (key == "is_scheduled") {
    header.isScheduled = readFlag(in);
  } else if (key == "input_output_alias") {
    header.inputOutputAliases = readAliases(in);
  } else if (key == "buffer_donor") {
    header.bufferDonors = readDonors(in);
  } else {
    header.others.push_back({std::string(key), in.value()});
  }
}

}  // namespace

ModuleHeader readHeader(Cursor& in) {
  ModuleHeader header{.name = "module", .position = in.positionAt(in.offset())};
  if (in.acceptKeyword("HloModule")) {
    // A fingerprint leaves the name out.
    if (!in.peekName().empty() && !(in.atLineStart() && in.peekName() == "ENTRY"))
      header.name = std::string(in.name("a name"));
    in.accept(':');  // Written after the name until 2018.
    while (in.accept(',')) readHeaderAttribute(in, header);
  }
  header.frames = readFrameTables(in);
  return header;
}

}  // namespace fusescope::text
