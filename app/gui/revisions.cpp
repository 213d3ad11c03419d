#include "app/gui/revisions.h"

#include <QScopedValueRollback>
#include <algorithm>

#include "engine/hlo/printer.h"
#include "engine/pipeline/overrides.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

QString nameOfChange(const Revisions::Revision& before, const Revisions::Revision& after) {
  const Options& old = before.options;
  const Options& now = after.options;
  if (before.edit != after.edit) return "Edit of the HLO";
  if (before.from != after.from) return "Change of Snapshot";
  for (const Override& edge : now.overrides) {
    if (std::ranges::count(old.overrides, edge) > 0) continue;
    return (edge.force ? "Force " : "Forbid ") + shortened(qs(edge.producer), 24) + " → " +
           shortened(qs(edge.consumer), 24);
  }
  if (old.target != now.target) return "Change of Target";
  if (old.heuristic != now.heuristic) return "Change of Heuristic";
  return old.overrides != now.overrides ? "Removal of an Override" : "Change of Options";
}

}  // namespace

class Revisions::Command : public QUndoCommand {
 public:
  Command(Revisions& owner, Revision from, Revision to)
      : QUndoCommand(nameOfChange(from, to)), before(std::move(from)), owner_(owner), after_(std::move(to)) {}

  void undo() override { owner_.restore(before); }
  void redo() override { owner_.restore(after_); }

  const Revision before;

 private:
  Revisions& owner_;
  Revision after_;
};

Revisions::Revisions(Session& session, QObject* parent) : QObject(parent), session_(session) {
  connect(&session, &Session::opened, this, &Revisions::noticeOpened);
  connect(&session, &Session::optionsChanged, this, &Revisions::noticeOptions);
}

bool Revisions::continuesWith(const Origin& origin) {
  const bool reloads = origin.options && origin.isFile() && origin.name == session_.origin().name;
  reopening_ = asking_ || reloads;
  return reopening_;
}

void Revisions::noticeOpened() {
  const bool sameSource = std::exchange(source_, &session_.source()) == &session_.source();
  const bool sameModule = std::exchange(module_, session_.sourceModule().name) == session_.sourceModule().name;
  if (std::exchange(reopening_, false) || (sameSource && sameModule)) {
    Q_EMIT reopened();
    return;
  }
  original_ = session_.origin();
  originalIsDump_ = !session_.sourceModule().snapshots.empty();
  now_ = {.options = session_.options(), .from = original_.from};
  stack_.clear();
  Q_EMIT restarted();
}

void Revisions::noticeOptions() {
  // A reopening that failed or was cancelled never reports back.
  if (session_.activities().empty()) reopening_ = false;
  const Revision seen{session_.options(), now_.edit, session_.origin().from};
  if (!session_.state().isOpen() || reopening_ || seen == now_) return;
  const Revision before = std::exchange(now_, seen);
  // A run that fails or is cancelled puts its options back, and so takes its own entry back.
  const auto* last = static_cast<const Command*>(stack_.command(stack_.index() - 1));
  if (last != nullptr && last->before == seen && seen.options == session_.state().options && seen.from == before.from) {
    stack_.undo();
  } else {
    stack_.push(new Command(*this, before, seen));
  }
}

std::vector<Override> Revisions::applyEdit(std::string text, const Module& module) {
  // Standard input cannot be read twice.
  if (!original_.isFile() && !original_.text)
    original_ = {.name = original_.name, .text = printModule(session_.state().trace.input())};
  Revision edited{.options = now_.options, .edit = std::make_shared<const std::string>(std::move(text))};
  std::vector<Override> dropped;
  std::erase_if(edited.options.overrides, [&](const Override& edge) {
    const bool gone = !findPair(module, edge.producer, edge.consumer).ok();
    if (gone) dropped.push_back(edge);
    return gone;
  });
  stack_.push(new Command(*this, now_, std::move(edited)));
  return dropped;
}

void Revisions::restore(const Revision& revision) {
  const Revision old = std::exchange(now_, revision);
  if (old.edit == revision.edit && old.from == revision.from && !reopening_) {
    session_.setOptions(revision.options);
  } else {
    Origin origin = revision.edit ? Origin{.name = original_.name, .text = *revision.edit} : original_;
    origin.options = revision.options;
    origin.from = revision.from;
    // The other revision need not have what is selected, or even the same passes.
    const bool samePasses = old.options == revision.options && old.from == revision.from && !originalIsDump_;
    Bookmark place = samePasses ? session_.bookmark() : Bookmark();
    place.selection.clear();
    const QScopedValueRollback asking(asking_, true);
    session_.open(origin, place);
  }
  Q_EMIT changed();
}

}  // namespace fusescope
