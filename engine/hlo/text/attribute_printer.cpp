#include "engine/hlo/text/attribute_printer.h"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

namespace fusescope::text {
namespace {

template <class Range, class Print>
std::string join(const Range& items, absl::string_view separator, const Print& print) {
  return absl::StrJoin(items, separator,
                       [&](std::string* out, const auto& item) { absl::StrAppend(out, print(item)); });
}

std::string braced(DimSpan numbers) { return absl::StrCat("{", absl::StrJoin(numbers, ","), "}"); }

std::string printSlice(const SliceDim& dim) {
  return absl::StrCat("[", dim.start, ":", dim.limit, dim.stride == 1 ? "" : absl::StrCat(":", dim.stride), "]");
}

std::string printPadding(const std::vector<PadDim>& padding) {
  const bool interior = std::ranges::any_of(padding, [](const PadDim& dim) { return dim.interior != 0; });
  return join(padding, "x", [&](const PadDim& dim) {
    return absl::StrCat(dim.low, "_", dim.high, interior ? absl::StrCat("_", dim.interior) : "");
  });
}

std::string printWindow(const std::vector<WindowDim>& window) {
  std::string out = "{";
  const auto field = [&](absl::string_view name, const auto& print) {
    const auto differs = [&](const WindowDim& dim) { return print(dim) != print(WindowDim()); };
    if (std::ranges::any_of(window, differs)) absl::StrAppend(&out, " ", name, "=", join(window, "x", print));
  };
  if (!window.empty()) absl::StrAppend(&out, "size=", join(window, "x", [](const WindowDim& dim) { return dim.size; }));
  field("stride", [](const WindowDim& dim) { return dim.stride; });
  field("pad", [](const WindowDim& dim) { return absl::StrCat(dim.padLow, "_", dim.padHigh); });
  field("lhs_dilate", [](const WindowDim& dim) { return dim.baseDilation; });
  field("rhs_dilate", [](const WindowDim& dim) { return dim.windowDilation; });
  field("rhs_reversal", [](const WindowDim& dim) { return dim.reversed ? 1 : 0; });
  return out + "}";
}

std::string printAliasTarget(const Alias& alias, absl::string_view kind = {}) {
  return absl::StrCat("(", alias.operand, ", ", braced(alias.operandIndex), kind, ")");
}

template <class Row, class Print>
void appendTable(std::string& out, absl::string_view keyword, const std::vector<Row>& rows, const Print& print) {
  absl::StrAppend(&out, "\n", keyword, "\n");
  for (std::size_t i = 0; i < rows.size(); ++i) absl::StrAppend(&out, i + 1, " ", print(rows[i]), "\n");
}

}  // namespace

std::string inQuotes(absl::string_view text) { return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\""); }

std::string printValue(const Module& module, Attr key, const AttrValue& value) {
  const auto callee = [&](CompId id) { return "%" + module[id].name; };
  const auto alias = [](const Alias& each) { return absl::StrCat(braced(each.output), ": ", printAliasTarget(each)); };
  switch (attrInfo(key).kind) {
    case AttrKind::Int:
      return absl::StrCat(std::get<std::int64_t>(value));
    case AttrKind::Flag:
      return std::get<std::int64_t>(value) != 0 ? "true" : "false";
    case AttrKind::Real:
      return toString(Literal::scalar(ElementType::F64, std::get<double>(value)));
    case AttrKind::Ints:
      return braced(std::get<Dims>(value));
    case AttrKind::Word:
    case AttrKind::Verbatim:
      return std::get<std::string>(value);
    case AttrKind::String:
      return absl::StrCat("\"", absl::CEscape(std::get<std::string>(value)), "\"");
    case AttrKind::Slice:
      return absl::StrCat("{", join(std::get<std::vector<SliceDim>>(value), ", ", printSlice), "}");
    case AttrKind::Padding:
      return printPadding(std::get<std::vector<PadDim>>(value));
    case AttrKind::Window:
      return printWindow(std::get<std::vector<WindowDim>>(value));
    case AttrKind::DimLabels:
      return std::get<std::vector<DimLabels>>(value).front().text;
    case AttrKind::Aliasing:
      return absl::StrCat("{", join(std::get<std::vector<Alias>>(value), ", ", alias), "}");
    case AttrKind::Computation:
      return callee(std::get<std::vector<CompId>>(value).front());
    case AttrKind::Computations:
      return absl::StrCat("{", join(std::get<std::vector<CompId>>(value), ", ", callee), "}");
  }
  return {};
}

std::string printMetadata(const Metadata& metadata) {
  std::string out;
  const auto field = [&](absl::string_view key, const absl::AlphaNum& value) {
    absl::StrAppend(&out, out.empty() ? "" : " ", key, "=", value);
  };
  if (!metadata.opType.empty()) field("op_type", inQuotes(metadata.opType));
  if (!metadata.opName.empty()) field("op_name", inQuotes(metadata.opName));
  if (!metadata.sourceFile.empty()) field("source_file", inQuotes(metadata.sourceFile));
  if (metadata.sourceLine != 0) field("source_line", metadata.sourceLine);
  for (const RawAttribute& other : metadata.others) field(other.key, other.value);
  if (metadata.stackFrameId != 0) field("stack_frame_id", metadata.stackFrameId);
  return "{" + out + "}";
}

std::string printHeader(const ModuleHeader& header) {
  std::string out = absl::StrCat("HloModule ", header.name, header.isScheduled ? ", is_scheduled=true" : "");
  if (!header.inputOutputAliases.empty()) {
    const auto alias = [](const Alias& each) {
      return absl::StrCat(braced(each.output), ": ",
                          printAliasTarget(each, each.must ? ", must-alias" : ", may-alias"));
    };
    absl::StrAppend(&out, ", input_output_alias={ ", join(header.inputOutputAliases, ", ", alias), " }");
  }
  if (!header.bufferDonors.empty()) {
    const auto donor = [](const Alias& each) { return printAliasTarget(each); };
    absl::StrAppend(&out, ", buffer_donor={ ", join(header.bufferDonors, ", ", donor), " }");
  }
  for (const RawAttribute& other : header.others) absl::StrAppend(&out, ", ", other.key, "=", other.value);
  return out;
}

std::string printFrameTables(const FrameTables& tables) {
  std::string out;
  appendTable(out, "FileNames", tables.fileNames, inQuotes);
  appendTable(out, "FunctionNames", tables.functionNames, inQuotes);
  appendTable(out, "FileLocations", tables.locations, [](const FrameTables::Location& at) {
    return absl::StrFormat("{file_name_id=%d function_name_id=%d line=%d end_line=%d column=%d end_column=%d}",
                           at.fileNameId, at.functionNameId, at.line, at.endLine, at.column, at.endColumn);
  });
  appendTable(out, "StackFrames", tables.frames, [](const FrameTables::Frame& frame) {
    // XLA prints the parent one too high, and expects it so.
    return absl::StrFormat("{file_location_id=%d parent_frame_id=%d}", frame.locationId, frame.parentId + 1);
  });
  return out;
}

}  // namespace fusescope::text
