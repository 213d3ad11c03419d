#include "views/overview/overview_view.h"

#include <QComboBox>
#include <QLabel>
#include <QScrollBar>
#include <QTextBrowser>
#include <QToolBar>
#include <QVBoxLayout>
#include <algorithm>

#include "engine/advice/advice.h"
#include "views/core/format.h"
#include "views/core/theme.h"
#include "views/graph/canvas.h"
#include "views/inspector/page.h"

namespace fusescope {
namespace {

constexpr std::int64_t kReadAtAGlance = 150;

// With a view's name, it brings that view forward too.
Page::Effect going(const Selection& selection, const QString& view = {}) {
  return [=](Context& context) {
    if (context.state().step < selection.step) context.setStep(selection.step);
    context.select(selection);
    if (!view.isEmpty()) Q_EMIT context.viewRequested(view);
  };
}

void writeHotspots(Page& page, const HotspotList& list, bool isAdvice = false) {
  if (list.hotspots.empty()) return;
  page.caption(qs(list.title), qs(list.basis));
  for (const Hotspot& hotspot : list.hotspots) {
    const Selection one{.id = hotspot.id, .step = hotspot.step};
    const bool hasPlace = hotspot.id != InstrId::None;
    const Markup subject = Markup(qs(hotspot.subject)).bold();
    Markup text = hasPlace ? page.link(subject, going({hotspot.id, hotspot.partner, hotspot.step}, "graph")) : subject;
    if (const QString line = qs(fileNameOf(hotspot.source)); !line.isEmpty())
      text += page.faint(" · ") + (hasPlace ? page.link(line, going(one, "source")) : line);
    if (isAdvice) text += page.faint(" · ") + page.link("what to change", going(one, "advice"));
    if (hotspot.neighbour != InstrId::None) {
      Selection pair{hotspot.id, hotspot.neighbour, hotspot.step};
      if (hotspot.neighbourIsFirst) std::swap(pair.id, pair.partner);
      const QString name = qs(page.state().trace[hotspot.step].module[hotspot.neighbour].name);
      text += page.faint(" · ") + page.link("why not fused with " + shortened(name, 32) + '?', going(pair));
    }
    const Markup share = hotspot.share ? page.faint("\n" + qs(formatShare(*hotspot.share))) : Markup();
    page.entry(Markup(qs(hotspot.figure)).bold() + share, text + "\n" + qs(hotspot.text));
  }
}

}  // namespace

struct OverviewView::Drawn {
  std::shared_ptr<const Costs> costs;
  std::shared_ptr<const Flame> flame;
  std::vector<Grouping> groupings;
  Grouping grouping = Grouping::Kind;
  HotspotList kernels;
  QString total, caveats;
};

OverviewView::OverviewView(Context& context, QWidget* parent)
    : View(context, parent),
      metricBox_(new QComboBox),
      groupingBox_(new QComboBox),
      total_(fillingLabel(nullptr)),
      caveats_(fillingLabel("notice")),
      chart_(new FlameChart),
      legend_(new Legend),
      list_(new QTextBrowser),
      chartPane_(new QWidget),
      flameJob_(context),
      othersJob_(context) {
  for (const absl::string_view title : kMetricTitles) metricBox_->addItem(qs(title));
  metricBox_->setObjectName("overviewMetric");
  metricBox_->setAccessibleName("What the widths show");
  groupingBox_->setObjectName("overviewGrouping");
  groupingBox_->setAccessibleName("Group by");
  groupingBox_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  total_->setObjectName("overviewTotal");
  total_->setIndent(6);
  QToolBar* bar = addToolBar();
  bar->addWidget(metricBox_);
  bar->addWidget(plainLabel("by", "faint"));
  bar->addWidget(groupingBox_);
  bar->addWidget(total_);
  caveats_->setWordWrap(true);
  caveats_->hide();
  column()->addWidget(caveats_);

  chart_->setObjectName("flameGraph");
  list_->setObjectName("hotspots");
  list_->setAccessibleName("What costs most");
  list_->setFrameShape(QFrame::NoFrame);
  list_->setOpenLinks(false);
  list_->document()->setDocumentMargin(8);
  chartPane_->setAutoFillBackground(true);
  chartPane_->setBackgroundRole(QPalette::Base);
  auto* chartColumn = new QVBoxLayout(chartPane_);
  chartColumn->setContentsMargins(0, 6, 0, 0);
  chartColumn->setSpacing(3);
  chartColumn->addWidget(chart_, 1);
  chartColumn->addWidget(legend_);
  column()->addWidget(chartPane_, 100);
  column()->addWidget(list_, 1);
  setFocusProxy(chart_);

  connect(metricBox_, &QComboBox::activated, this, [this] { load(); });
  connect(groupingBox_, &QComboBox::activated, this, [this] {
    grouping_ = static_cast<Grouping>(groupingBox_->currentData().toInt());
    load();
  });
  connect(chart_, &FlameChart::rowsChanged, this, [this] { arrange(); });
  const auto go = [this](InstrId id, const QString& view) {
    if (isUpToDate()) going({.id = id, .step = state().step}, view)(this->context());
  };
  connect(chart_, &FlameChart::picked, this, [go](InstrId id) { go(id, {}); });
  connect(chart_, &FlameChart::opened, this, [go](InstrId id) { go(id, "graph"); });
  connect(list_, &QTextBrowser::anchorClicked, this, [this](const QUrl& target) {
    if (const std::shared_ptr<const Page> page = page_; isUpToDate()) page->effect(target.toString())(this->context());
  });
}

bool OverviewView::suits(const ViewState& state) {
  const bool isMeasured = state.profile || !state.times.empty();
  return isMeasured || state.trace.input().instructionCount() > kReadAtAGlance;
}

bool OverviewView::isUpToDate() const {
  return costs_ && state().isOpen() && costs_->step == state().step &&
         &costs_->trace[costs_->step] == &state().current() && costs_->profile == state().profileAt(state().step);
}

Metric OverviewView::metric() const { return static_cast<Metric>(metricBox_->currentIndex()); }

void OverviewView::refresh(Changes changes) {
  if (changes & kModuleChanged) {
    grouping_.reset();
    chart_->setFlame(nullptr, nullptr);
    list_->clear();
    caveats_->hide();
    total_->setText("Adding up…");
  }
  // The same step may be estimated for another target.
  if (changes & kStepChanged) costs_ = nullptr;
  if (changes & (kStepChanged | kTraceChanged)) {
    othersJob_.stop();
    advice_ = {};
    others_.clear();
    const bool isStale = costs_ && !isUpToDate();
    if (isStale || (changes & kStepChanged) || (state().answers && !costs_)) return load();
    if (!costs_) return;
    findOthers();
  }
  if (!isUpToDate()) return;
  if (changes & (kTraceChanged | kThemeChanged)) writeList();
  if (changes & kThemeChanged) arrange();
  if (changes & kSelectionChanged) showSelection();
}

void OverviewView::load() {
  if (!state().isOpen()) return;
  flameJob_.start(
      [state = state(), costs = isUpToDate() ? costs_ : nullptr, metric = metric(),
       wanted = grouping_](std::stop_token stop) -> absl::StatusOr<Drawn> {
        Drawn drawn{costs};
        if (costs == nullptr) {
          ASSIGN_OR_RETURN(Costs fresh, costsOf(state, state.step, stop));
          drawn.costs = freedInBackground(std::make_shared<const Costs>(std::move(fresh)));
        }
        drawn.groupings = groupingsOf(*drawn.costs);
        drawn.grouping = wanted && std::ranges::count(drawn.groupings, *wanted) > 0 ? *wanted : drawn.groupings.front();
        drawn.flame = std::make_shared<const Flame>(flameOf(*drawn.costs, metric, drawn.grouping));
        drawn.kernels = costliestKernels(*drawn.costs);
        drawn.total = qs(describeTotal(*drawn.costs, metric));
        drawn.caveats = qs(drawn.costs->caveats(metric));
        return drawn;
      },
      [this](absl::StatusOr<Drawn> drawn) {
        drawn.ok() ? receive(*std::move(drawn)) : total_->setText(qs(drawn.status().message()));
      });
}

void OverviewView::receive(Drawn drawn) {
  const bool isNew = std::exchange(costs_, drawn.costs) != drawn.costs;
  // The view was hidden while the state moved on; it will be refreshed when it is shown.
  if (!isUpToDate()) return isVisible() ? load() : void();
  kernels_ = std::move(drawn.kernels);
  groupingBox_->clear();
  for (const Grouping grouping : drawn.groupings)
    groupingBox_->addItem(qs(kGroupingTitles[static_cast<int>(grouping)]), static_cast<int>(grouping));
  groupingBox_->setCurrentIndex(groupingBox_->findData(static_cast<int>(drawn.grouping)));
  total_->setText(drawn.total);
  total_->setToolTip(plainToolTip(drawn.total));
  caveats_->setText(drawn.caveats);
  caveats_->setVisible(!drawn.caveats.isEmpty());
  chart_->setProperty("chart", metricBox_->currentText() + " by " + groupingBox_->currentText() + ", " + drawn.total);
  chart_->setFlame(costs_, drawn.flame);
  showSelection();
  if (isNew) findOthers();
  writeList();
}

void OverviewView::findOthers() {
  if (state().answers == nullptr || state().step + 1 < state().trace.size()) return;
  // With an Explainer of its own, this long question does not hold up the inspector's short ones.
  othersJob_.start(
      [costs = costs_, result = Result(state())](std::stop_token stop) {
        return std::pair(topAdvice(result, advice::findingsOf(result, stop)), otherHotspots(*costs, result, stop));
      },
      [this](std::pair<HotspotList, std::vector<HotspotList>> lists) {
        std::tie(advice_, others_) = std::move(lists);
        if (isUpToDate()) writeList();
      });
  othersJob_.announce({"Looking for what costs most"});
}

void OverviewView::writeList() {
  const auto page = std::make_shared<Page>(state());
  const int last = state().trace.size() - 1;
  if (state().answers == nullptr) {
    page->note("The passes have not finished, so this is " + qs(state().current().pass) +
               " and not yet what will run.");
  } else if (state().step < last) {
    page->paragraph(
        (state().step == 0 ? "This is the input. " : "This is after " + passTitle(state().current()) + ". ") +
        page->link("Go to the last step", [last](Context& context) { context.setStep(last); }) +
        " for what will run, with its copies, missed fusions and buffers.");
  }
  writeHotspots(*page, advice_, true);
  writeHotspots(*page, kernels_);
  for (const HotspotList& list : others_) writeHotspots(*page, list);
  const int scrolled = list_->verticalScrollBar()->value();
  list_->setHtml(page->html());
  list_->verticalScrollBar()->setValue(scrolled);
  page_ = page;
}

void OverviewView::showSelection() {
  const std::vector<InstrId> ids = state().selectedAt(state().step);
  chart_->setSelected(ids.empty() ? InstrId::None
                                  : state().trace.owners(state().step).outermost(state().module(), ids.front()));
}

void OverviewView::resizeEvent(QResizeEvent* /*event*/) { arrange(); }

void OverviewView::arrange() {
  legend_->setEntries(chart_->legend());
  // Deep scopes get lower rows before they take the list's room.
  const int rows = std::max(chart_->rowCount(), 1);
  const int row = std::clamp(2 * height() / 5 / rows, fontMetrics().height() + 2, chart_->usualRowHeight());
  chartPane_->setMaximumHeight(std::min(rows * row + legend_->height() + 9, 2 * height() / 3));
}

}  // namespace fusescope
