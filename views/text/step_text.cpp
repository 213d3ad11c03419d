#include "views/text/step_text.h"

#include <algorithm>
#include <unordered_map>

#include "engine/hlo/printer.h"

namespace fusescope {
namespace {

constexpr int kContextLines = 3;
constexpr std::int64_t kLongestLiteral = 256;

using Mark = Document::Mark;

// A module's lines, each with a key that names the same line in any other snapshot.
struct KeyedText {
  KeyedText(const Module& module, bool metadata)
      : listing(listModule(module, {.metadata = metadata, .literalElementLimit = kLongestLiteral})),
        lines(splitLines(listing.text)) {
    listing.lines.resize(lines.size() + 1, InstrId::None);
    const auto key = [](std::int64_t owner, std::int64_t part) { return owner << 32 | part; };
    const auto ownerOf = [&](InstrId id) { return static_cast<std::int64_t>(module[id].parent) + 2; };
    std::int64_t owner = 1;
    std::int64_t part = 0;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      if (listing.lines[line] != InstrId::None) {
        keys.push_back(key(0, static_cast<std::int64_t>(listing.lines[line])));
        continue;
      }
      // A computation's lines begin with the one before its first instruction.
      if (listing.lines[line + 1] != InstrId::None) {
        owner = ownerOf(listing.lines[line + 1]);
        part = 0;
      }
      keys.push_back(key(owner, part++));
    }
  }

  Listing listing;
  std::vector<std::string_view> lines;
  std::vector<std::int64_t> keys;
};

struct Row {
  std::string_view text;
  InstrId id = InstrId::None;
  int number = 0;
  Mark mark = Mark::None;
};

std::vector<Row> merge(const KeyedText& before, const KeyedText& after) {
  std::unordered_map<std::int64_t, int> lineAfter;
  for (int line = 0; line < after.keys.size(); ++line) lineAfter.emplace(after.keys[line], line);
  std::vector<int> counterpart(after.lines.size(), -1);
  // Lines that are gone follow the last line before them that is not.
  std::vector<std::vector<int>> goneAfter(after.lines.size());
  int survivor = 0;
  for (int line = 0; line < before.keys.size(); ++line) {
    if (const auto found = lineAfter.find(before.keys[line]); found != lineAfter.end()) {
      counterpart[survivor = found->second] = line;
    } else {
      goneAfter[survivor].push_back(line);
    }
  }
  std::vector<Row> rows;
  const auto addRemoved = [&](int line) {
    rows.push_back({before.lines[line], before.listing.lines[line], 0, Mark::Removed});
  };
  for (int line = 0; line < after.lines.size(); ++line) {
    const bool same = counterpart[line] >= 0 && before.lines[counterpart[line]] == after.lines[line];
    if (!same && counterpart[line] >= 0) addRemoved(counterpart[line]);
    rows.push_back({after.lines[line], after.listing.lines[line], line + 1, same ? Mark::None : Mark::Added});
    std::ranges::for_each(goneAfter[line], addRemoved);
  }
  return rows;
}

std::vector<bool> nearChanges(const std::vector<Row>& rows) {
  std::vector<bool> near(rows.size());
  const int count = static_cast<int>(rows.size());
  for (int row = 0; row < count; ++row) {
    if (rows[row].mark == Mark::None) continue;
    std::fill(near.begin() + std::max(0, row - kContextLines), near.begin() + std::min(count, row + kContextLines + 1),
              true);
  }
  return near;
}

StepText assemble(const std::vector<Row>& rows, bool onlyChanges) {
  const std::vector<bool> kept = onlyChanges ? nearChanges(rows) : std::vector<bool>(rows.size(), true);
  StepText text;
  int skipped = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (!kept[index]) {
      ++skipped;
      if (index + 1 < rows.size() && !kept[index + 1]) continue;
      text.document.append(absl::StrCat("  ⋯ ", skipped, skipped == 1 ? " unchanged line" : " unchanged lines"), 0,
                           Mark::Gap);
      text.instructions.push_back(InstrId::None);
      skipped = 0;
      continue;
    }
    const Row& row = rows[index];
    if (row.mark != Mark::None && (index == 0 || rows[index - 1].mark == Mark::None))
      text.changes.push_back(text.document.size());
    text.added += row.mark == Mark::Added;
    text.removed += row.mark == Mark::Removed;
    text.document.append(row.text, row.number, row.mark);
    text.instructions.push_back(row.id);
  }
  return text;
}

}  // namespace

StepText stepText(const Trace& trace, int step, const TextOptions& options) {
  const KeyedText after(trace[step].module, options.metadata);
  if (step == 0 || !options.diff || !trace[step].changed()) return assemble(merge(after, after), false);
  const KeyedText before(trace[step - 1].module, options.metadata);
  return assemble(merge(before, after), options.onlyChanges);
}

}  // namespace fusescope
