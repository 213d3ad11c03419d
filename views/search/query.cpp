#include "views/search/query.h"

#include <QRegularExpression>
#include <algorithm>

#include <absl/strings/ascii.h>

#include "engine/hlo/source_location.h"

namespace fusescope {
namespace {

enum class Field : std::uint8_t { Name, Opcode, Shape, Scope, Line, Any };

struct Term {
  Field field = Field::Any;
  std::string text;
};

// Kernel symbols have an underscore for each dot and hyphen.
char folded(char character) { return character == '.' || character == '-' ? '_' : absl::ascii_tolower(character); }

bool holds(absl::string_view text, absl::string_view part) {
  return part.empty() || !std::ranges::search(text, part, {}, folded, folded).empty();
}

bool same(absl::string_view first, absl::string_view second) {
  return std::ranges::equal(first, second, {}, folded, folded);
}

std::vector<Term> parse(QString query) {
  // Profilers add a return type, parameters or a launch size, and XLA's trace viewer adds fields.
  static const QRegularExpression kDecorated(
      R"(hlo_op=([\w.-]+)|^void\s+([\w.-]+)|^%?([\w.-]+)(?:\(\)|\(.*\*|<<<|\s+=\s))");
  if (const QRegularExpressionMatch match = kDecorated.match(query.trimmed()); match.hasMatch()) {
    return {{Field::Name, match.captured(match.lastCapturedIndex()).toStdString()}};
  }
  static const QStringList kPrefixes{"name", "op", "shape", "scope", "line"};
  std::vector<Term> terms;
  for (const QString& word : query.remove('%').replace(", ", ",").split(' ', Qt::SkipEmptyParts)) {
    const qsizetype field = word.contains(':') ? kPrefixes.indexOf(word.section(':', 0, 0)) : -1;
    terms.push_back(field < 0 ? Term{Field::Any, word.toStdString()}
                              : Term{static_cast<Field>(field), word.section(':', 1).toStdString()});
  }
  return terms;
}

// "41" is that line of any file, "model.py:41" that line of one, and anything else part of a path.
bool comesFrom(const Module& module, const Instruction& instruction, const std::string& place) {
  const std::size_t digits = place.find_last_not_of("0123456789") + 1;
  const bool hasLine = digits < place.size() && (digits == 0 || place[digits - 1] == ':');
  const std::string file = hasLine ? place.substr(0, digits == 0 ? 0 : digits - 1) : place;
  return std::ranges::any_of(sourceStack(module, instruction), [&](const SourceLocation& frame) {
    return holds(frame.file, file) && (!hasLine || absl::StrCat(frame.line) == place.substr(digits));
  });
}

bool matches(const Module& module, const Instruction& instruction, Field field, const std::string& text) {
  const auto asks = [&](Field which) { return field == which || field == Field::Any; };
  const auto has = [&](const char* marks) {
    return field != Field::Any || text.find_first_of(marks) != std::string::npos;
  };
  const bool isTarget =
      instruction.opcode == Opcode::CustomCall && holds(instruction.attributes.text(Attr::CustomCallTarget), text);
  return (asks(Field::Name) && holds(instruction.name, text)) ||
         (asks(Field::Opcode) && (same(instruction.opcodeName(), text) || isTarget)) ||
         (asks(Field::Scope) && instruction.metadata != nullptr && holds(instruction.metadata->opName, text)) ||
         (asks(Field::Shape) && has("0123456789[") && holds(toString(instruction.shape), text)) ||
         (asks(Field::Line) && has(".:") && comesFrom(module, instruction, text));
}

}  // namespace

std::vector<InstrId> search(const Module& module, const QString& query, std::stop_token stop) {
  const std::vector<Term> terms = parse(query);
  std::vector<InstrId> found;
  if (terms.empty()) return found;
  std::vector<CompId> computations = module.computationIds();
  std::ranges::stable_partition(computations, [&](CompId id) { return id == module.entry; });
  for (const CompId computation : computations) {
    for (const InstrId id : module[computation].instructions) {
      if (stop.stop_requested()) return {};
      if (std::ranges::all_of(terms,
                              [&](const Term& term) { return matches(module, module[id], term.field, term.text); }))
        found.push_back(id);
    }
  }
  const std::string& first = terms.front().text;
  std::ranges::stable_sort(found, {}, [&](InstrId id) {
    return same(module[id].name, first) ? 0 : holds(module[id].name, first) ? 1 : 2;
  });
  return found;
}

}  // namespace fusescope
