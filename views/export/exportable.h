#pragma once

#include <QByteArray>
#include <QPointer>
#include <QStringList>
#include <QWidget>
#include <functional>
#include <vector>

#include "views/core/context.h"

namespace fusescope {

// A graph, chart or table that is on the screen. A widget is a chart if its property "chart" holds a title.
class Exportable {
 public:
  // Runs on any thread.
  using Encoder = std::function<absl::StatusOr<QByteArray>(std::stop_token)>;

  // Those that are visible: first the one with the focus, then graphs, charts and tables, the largest first.
  static std::vector<Exportable> within(const QWidget& root);

  const QString& title() const { return title_; }
  bool isTable() const { return kind_ == Kind::Table; }
  // As file suffixes, the usual one first.
  QStringList formats() const;
  bool hasSelection() const;
  // Takes what the widget shows now.
  Encoder encoder(const QString& format, bool onlySelection, const Context& context) const;

 private:
  enum class Kind : std::uint8_t { Graph, Chart, Table };

  Exportable(Kind kind, QWidget* widget, QString title) : kind_(kind), widget_(widget), title_(std::move(title)) {}

  Kind kind_;
  QPointer<QWidget> widget_;
  QString title_;
};

}  // namespace fusescope
