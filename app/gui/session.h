#pragma once

#include <QStringList>
#include <optional>
#include <set>

#include "engine/import/source.h"
#include "views/core/context.h"

namespace fusescope {

// Where a module comes from: a path, or text that was pasted or bundled.
struct Origin {
  QString name;  // The path, if there is no text.
  std::optional<std::string> text;
  std::optional<Options> options;  // Valid ones to open it with, in place of the current.
  QString module;                  // Among several; empty for the largest.
  // Of a dump: the snapshot that our passes start from. Without one, XLA's own passes are shown unless `options` hold
  // more than a target. The dump's target replaces the current one unless that is kept.
  QString from;
  bool keepsTarget = false;

  bool isFile() const { return !text && name != "-"; }
};

// Where to be once the passes have run, by names, which outlast a run.
struct Bookmark {
  QString pass;
  int occurrence = -1;  // Among the steps of that pass; -1 is the first that changed something.
  QStringList selection;
};

// The fewest snapshots of a dump that show what XLA fused and why.
std::set<int> essentialSnapshots(const SourceModule& module);

// The user's choice of a Python to convert StableHLO with.
std::string chosenPython();

// The open module and the options. It loads and runs the pipeline in the background, and gives the views the result.
class Session : public Context {
  Q_OBJECT

 public:
  explicit Session(Layouter layouter);

  // What is open stays open if this fails.
  void open(const Origin& origin, const Bookmark& bookmark = {});
  // Asked first by open(), which does no more if it returns true.
  std::function<bool(const Origin&, const Bookmark&)> takeOver;
  // Reads the file again, and keeps the step and the selection.
  void reload();
  // Tries again what was last asked for, as after a change of Python.
  void retry() { open(attempt_); }
  const Origin& origin() const { return origin_; }

  // These need an open module.
  const Source& source() const { return *source_; }
  const SourceModule& sourceModule() const { return source_->modules[module_]; }
  void chooseModule(int index);
  // The trace is XLA's own, read from its dump.
  bool showsDump() const { return state().snapshots != nullptr; }
  // Runs our passes on one of XLA's snapshots.
  void continueFrom(int snapshot);
  void backToDump();
  void loadAllSnapshots();

  // The latest that were asked for. state().options are those of the trace on screen.
  const Options& options() const { return options_; }
  // Runs the pipeline again, and keeps the step and the selection. If it fails or is cancelled, the options go back.
  // For a dump, anything more than a target replaces XLA's passes by ours.
  void setOptions(const Options& options);
  void runPassesAgain();

  Bookmark bookmark() const;

 Q_SIGNALS:
  void opened();
  // The passes of a newly opened module have run, and its bookmark has been followed.
  void arrived();
  void optionsChanged();
  // The details are preformatted text, such as a line with a caret.
  void failed(const QString& summary, const QString& details);
  void cancelled();

 private:
  struct Loaded;

  // From `source`, or from the origin itself if that is null.
  void load(const Origin& origin, const std::shared_ptr<const Source>& source, const Bookmark& bookmark);
  static Loaded read(const Origin& origin, std::shared_ptr<const Source> source, const SourceOptions& options);
  void begin(const Origin& origin, const Loaded& loaded, const Bookmark& bookmark);
  // A new module, which has an arrival, shows each step as it comes. Another run replaces the trace when it is whole.
  void runPasses(std::optional<Bookmark> arrival);
  void arrive(Trace trace, const Options& options, const Bookmark& bookmark);
  void finishRun(Trace trace, const Options& options);
  void showSnapshot(int snapshot);
  void restoreOptions();

  Origin origin_, attempt_;
  std::shared_ptr<const Source> source_;
  int module_ = 0;
  std::set<int> wantedSnapshots_;
  int awaitedSnapshot_ = -1;
  Options options_;
  Job loadJob_, passJob_;
};

}  // namespace fusescope
