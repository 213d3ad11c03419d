#pragma once

#include <QUndoStack>

#include "app/gui/session.h"

namespace fusescope {

// Undo and redo of all that decides the result: the options with their overrides, and edits of the input.
class Revisions : public QObject {
  Q_OBJECT

 public:
  struct Revision {
    Options options;
    std::shared_ptr<const std::string> edit;  // Null for the input as it was opened.
    QString from;                             // As Origin has it.
    bool operator==(const Revision&) const = default;
  };

  Revisions(Session& session, QObject* parent);

  QUndoStack& stack() { return stack_; }
  const Revision& current() const { return now_; }

  // Overrides that name what the module no longer has are dropped, and returned.
  std::vector<Override> applyEdit(std::string text, const Module& module);
  // Whether the window is being asked to open this in order to undo, redo or reload.
  bool continuesWith(const Origin& origin);

 Q_SIGNALS:
  // Another input is open, and the history has begun again.
  void restarted();
  // The same one is, in another revision or read again.
  void reopened();
  void changed();

 private:
  class Command;

  void noticeOpened();
  void noticeOptions();
  void restore(const Revision& revision);

  Session& session_;
  QUndoStack stack_;
  Revision now_;
  Origin original_;
  const Source* source_ = nullptr;
  std::string module_;
  bool originalIsDump_ = false, asking_ = false, reopening_ = false;
};

}  // namespace fusescope
