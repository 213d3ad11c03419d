#pragma once

#include <QStringList>
#include <optional>

#include "engine/import/input.h"
#include "views/core/context.h"

namespace fusescope {

// Where a module comes from: a path, or text that was pasted or bundled.
struct Origin {
  QString name;  // The path, if there is no text.
  std::optional<std::string> text;
  std::optional<Options> options;  // Valid ones to open it with, in place of the current.

  bool isFile() const { return !text && name != "-"; }
};

// Where to be once the passes have run, by names, which outlast a run.
struct Bookmark {
  QString pass;
  int occurrence = -1;  // Among the steps of that pass; -1 is the first that changed something.
  QStringList selection;
};

// The open module and the options. It loads and runs the pipeline in the background, and gives the views the result.
class Session : public Context {
  Q_OBJECT

 public:
  explicit Session(Layouter layouter);

  // What is open stays open if this fails.
  void open(Origin origin, Bookmark bookmark = {});
  // Asked first by open(), which does no more if it returns true.
  std::function<bool(const Origin&, const Bookmark&)> takeOver;
  // Reads the file again, and keeps the step and the selection.
  void reload();
  const Origin& origin() const { return origin_; }

  // The latest that were asked for. state().options are those of the trace on screen.
  const Options& options() const { return options_; }
  // Runs the pipeline again, and keeps the step and the selection. If it fails or is cancelled, the options go back.
  void setOptions(const Options& options);
  void runPassesAgain();

  Bookmark bookmark() const;
  // Emits failed() for a name that the trace does not have.
  void goTo(const Bookmark& bookmark);

 Q_SIGNALS:
  void opened();
  void optionsChanged();
  // The details are preformatted text, such as a line with a caret.
  void failed(const QString& summary, const QString& details);

 private:
  // A new module shows each step as it comes; another run of the same one replaces the trace when it is whole.
  void runPasses(Module module, std::optional<Bookmark> arrival);
  void finishRun(Trace trace, const Options& options);
  void restoreOptions();

  Origin origin_;
  Options options_;
  Job loadJob_, passJob_;
};

}  // namespace fusescope
