#include "views/export/exportable.h"

#include <QTableView>
#include <algorithm>
#include <ranges>

#include "engine/export/csv.h"
#include "views/core/format.h"
#include "views/core/theme.h"
#include "views/export/drawing.h"
#include "views/export/graph_excerpt.h"
#include "views/graph/canvas.h"

namespace fusescope {
namespace {

Exportable::Encoder ready(absl::StatusOr<QByteArray> bytes) {
  return [bytes = std::move(bytes)](std::stop_token) { return bytes; };
}

// Each column as it is shown. A column of figures, which has a Qt::UserRole, comes again without units or rounding.
QByteArray csvOf(const QAbstractItemModel& model) {
  std::vector<std::vector<std::string>> rows(model.rowCount() + 1);
  for (int column = 0; column < model.columnCount(); ++column) {
    const std::string title = model.headerData(column, Qt::Horizontal).toString().toStdString();
    const bool isFigure = model.index(0, column).data(Qt::UserRole).isValid();
    rows[0].push_back(title);
    if (isFigure) rows[0].push_back(title + " (value)");
    for (int row = 0; row < model.rowCount(); ++row) {
      const QModelIndex cell = model.index(row, column);
      rows[row + 1].push_back(cell.data().toString().toStdString());
      if (isFigure) rows[row + 1].push_back(QString::number(cell.data(Qt::UserRole).toDouble(), 'g', 15).toStdString());
    }
  }
  return QByteArray::fromStdString(toCsv(rows));
}

QStringList captionOf(const QWidget& widget, const QString& title, const ViewState& state) {
  // A view that shows something other than the current step of the current run says so itself.
  const QString own = widget.property("caption").toString();
  const QString run = own.isEmpty() ? qs(describeRun(state.trace, state.step, state.options)) : own;
  return {shortened(qs(state.module().header.name), 80) + ": " + title, shortened(run, 400)};
}

Exportable::Encoder graphEncoder(const Canvas& canvas, const QString& format, bool onlySelection,
                                 const QStringList& caption, const Layouter& layouter) {
  if (canvas.picture() == nullptr) return ready(badInput("the graph is no longer shown"));
  return [whole = GraphExcerpt{*canvas.picture(), canvas.styling(), canvas.highlight()}, theme = currentTheme(), format,
          onlySelection, caption, layouter](std::stop_token stop) -> absl::StatusOr<QByteArray> {
    GraphExcerpt graph = onlySelection ? selectionOf(whole) : whole;
    if (format == "dot") return QByteArray::fromStdString(toDot(sheetOf(graph, caption)));
    if (onlySelection) RETURN_IF_ERROR(place(graph.picture, layouter, stop));
    const Drawing drawing = drawingOf(graph.picture, graph.styling, graph.highlight, theme);
    return toBytes(withHeading(drawing, caption, graph.styling.legend, theme), format);
  };
}

}  // namespace

std::vector<Exportable> Exportable::within(const QWidget& root) {
  std::vector<Exportable> found;
  // Backwards, so that of two equal panes the later state comes first.
  const QList<QWidget*> widgets = root.findChildren<QWidget*>();
  for (QWidget* widget : widgets | std::views::reverse) {
    const auto* canvas = qobject_cast<Canvas*>(widget);
    const auto* table = qobject_cast<QTableView*>(widget);
    // A table is wholly covered by its own viewport.
    if (!widget->isVisible() || (table != nullptr ? table->viewport() : widget)->visibleRegion().isEmpty()) continue;
    if (const QVariant chart = widget->property("chart"); chart.isValid()) {
      found.push_back({Kind::Chart, widget, chart.toString()});
    } else if (canvas != nullptr && canvas->picture() != nullptr) {
      found.push_back({Kind::Graph, widget, widget->accessibleName()});
    } else if (table != nullptr && table->model() != nullptr && table->model()->rowCount() > 0) {
      found.push_back({Kind::Table, widget, widget->accessibleName()});
    }
  }
  std::ranges::stable_sort(found, {}, [&](const Exportable& each) {
    constexpr int kAboutEqual = 20'000;
    return std::tuple(each.widget_ != root.focusWidget(), each.isTable(),
                      -each.widget_->width() * each.widget_->height() / kAboutEqual);
  });
  return found;
}

QStringList Exportable::formats() const {
  if (kind_ == Kind::Table) return {"csv"};
  return kind_ == Kind::Graph ? QStringList{"svg", "png", "pdf", "dot"} : QStringList{"svg", "png", "pdf"};
}

bool Exportable::hasSelection() const {
  const auto* canvas = qobject_cast<Canvas*>(widget_);
  if (canvas == nullptr || canvas->picture() == nullptr) return false;
  const std::vector<bool> selected = selectedNodes(*canvas->picture(), canvas->highlight());
  return std::ranges::count(selected, true) > 0;
}

Exportable::Encoder Exportable::encoder(const QString& format, bool onlySelection, const Context& context) const {
  if (widget_ == nullptr) return ready(badInput("it is no longer shown"));
  if (kind_ == Kind::Table) return ready(csvOf(*qobject_cast<QTableView*>(widget_)->model()));
  const QStringList caption = captionOf(*widget_, title_, context.state());
  if (kind_ == Kind::Chart)
    return ready(toBytes(withHeading(drawingOf(*widget_), caption, {}, currentTheme()), format));
  return graphEncoder(*qobject_cast<Canvas*>(widget_), format, onlySelection && hasSelection(), caption,
                      context.layouter());
}

}  // namespace fusescope
