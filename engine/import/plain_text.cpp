#include "engine/import/plain_text.h"

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <iconv.h>

namespace fusescope {
namespace {

absl::StatusOr<std::string> fromUtf16(std::string& bytes) {
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t inLeft = bytes.size();
  std::size_t outLeft = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &in, &inLeft, &out, &outLeft);
    iconv_close(converter);
  }
  if (inLeft > 0) return badInput("it starts as UTF-16, but byte ", bytes.size() - inLeft, " cannot be read as that");
  text.resize(text.size() - outLeft);
  return text;
}

// Takes a string in quotes, all on one line, from the start of the text.
std::optional<std::string> takeQuoted(absl::string_view& text) {
  if (text.empty() || (text[0] != '"' && text[0] != '\'')) return std::nullopt;
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  const absl::string_view quoted = text.substr(0, end + 1);
  text.remove_prefix(std::min(end, text.size()));
  std::string content;
  if (!absl::ConsumePrefix(&text, quoted.substr(0, 1)) || !absl::CUnescape(quoted.substr(1, end - 1), &content))
    return std::nullopt;
  return content;
}

// The modules that stand as strings with escaped line ends. A notebook has one string for each line.
std::string quotedModules(absl::string_view text) {
  constexpr absl::string_view kKeyword = "HloModule ";
  std::string modules;
  for (std::size_t at = text.find(kKeyword, 1); at != absl::string_view::npos; at = text.find(kKeyword, 2)) {
    text.remove_prefix(at - 1);
    for (auto piece = takeQuoted(text); piece; piece = takeQuoted(text)) {
      const bool endsLine = piece->ends_with('\n');
      if (!absl::StrContains(*piece, '\n') && absl::StartsWith(*piece, kKeyword)) break;
      absl::StrAppend(&modules, *piece, endsLine ? "" : "\n");
      if (!endsLine) break;
      text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, ","));
    }
  }
  return modules;
}

}  // namespace

bool isUtf16(absl::string_view bytes) {
  return absl::StartsWith(bytes, "\xFF\xFE") || absl::StartsWith(bytes, "\xFE\xFF");
}

absl::StatusOr<std::string> plainText(std::string bytes) {
  if (isUtf16(bytes)) {
    ASSIGN_OR_RETURN(bytes, fromUtf16(bytes));
  }
  absl::string_view trimmed = absl::StripAsciiWhitespace(bytes);
  if (absl::StartsWith(trimmed, "HloModule ") && absl::StrContains(trimmed, '\n')) return bytes;
  if (std::string modules = quotedModules(trimmed); !modules.empty()) return modules;
  if (absl::StrContains(trimmed, '\n')) return bytes;
  if (std::optional<std::string> text = takeQuoted(trimmed); text && trimmed.empty()) return *std::move(text);
  std::ranges::replace(bytes, '\r', '\n');
  return bytes;
}

}  // namespace fusescope
