#include "views/buffers/interference_page.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QSlider>
#include <QSplitter>
#include <QToolBar>
#include <algorithm>
#include <map>
#include <set>

#include <absl/strings/str_join.h>

#include "views/core/format.h"
#include "views/core/table.h"
#include "views/core/theme.h"
#include "views/graph/canvas.h"

namespace fusescope {
namespace {

// The state of one loop is a clique, and a larger one is a black disc.
constexpr int kMostNodes = 40;
constexpr qint64 kAllSizes = -1;

}  // namespace

InterferencePage::InterferencePage(Context& context)
    : PlanPage(context),
      size_(new QComboBox),
      turn_(new QSlider(Qt::Horizontal)),
      caption_(plainLabel({}, "notice")),
      canvas_(new Canvas),
      legend_(new Legend),
      table_(new Table),
      layoutJob_(context) {
  QToolBar* bar = addToolBar();
  size_->setAccessibleName("The size of the sets to draw");
  size_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  turn_->setObjectName("colouringTurn");
  turn_->setAccessibleName("How many sets are coloured");
  turn_->setPageStep(1);
  bar->addWidget(size_);
  bar->addAction("Start again", this, [this] { turn_->setValue(0); });
  bar->addAction("Colour the next", this, [this] { turn_->setValue(turn_->value() + 1); });
  bar->addWidget(turn_);
  caption_->setWordWrap(true);
  column()->addWidget(caption_);
  auto* halves = new QSplitter(Qt::Vertical);
  halves->addWidget(canvas_);
  halves->addWidget(table_);
  halves->setSizes({7000, 3000});
  column()->addWidget(halves, 1);
  column()->addWidget(legend_);
  canvas_->setObjectName("interference");
  canvas_->setAccessibleName("Interference graph");
  table_->setObjectName("conflicts");
  table_->setAccessibleName("Pairs of sets that cannot merge");
  table_->setPlaceholder("No two sets of one size conflict.");

  connect(size_, &QComboBox::activated, this, &InterferencePage::drawSets);
  connect(turn_, &QSlider::valueChanged, this, &InterferencePage::restyle);
  connect(table_, &Table::picked, this, &InterferencePage::chooseEdge);
  connect(canvas_, &Canvas::clicked, this, [this](const Hit& hit) {
    if (hit.kind == Hit::Kind::Edge) chooseEdge(hit.index);
    if (hit.kind != Hit::Kind::Node) return;
    turn_->setValue(hit.index + 1);
    pick(colouring().sets[sets_[hit.index]].owner);
  });
  canvas_->toolTipFor = [this](const Hit& hit) -> QString {
    if (hit.kind == Hit::Kind::Edge) return reasonFor(edges_[hit.index]);
    if (hit.kind != Hit::Kind::Node) return {};
    QStringList members;
    for (const InstrId id : colouring().sets[sets_[hit.index]].members) members << qs(module()[id].name);
    return shortened("These must share storage: " + members.join(", "), 400);
  };
}

QString InterferencePage::nameOf(int set) const {
  const Instruction& owner = module()[colouring().sets[set].owner];
  const ShapeIndex index = leavesOf(owner.shape)[colouring().sets[set].leaf].index;
  return qs(index.empty() ? owner.name : absl::StrCat(owner.name, "{", absl::StrJoin(index, ","), "}"));
}

QString InterferencePage::reasonFor(const SetConflict& conflict) const {
  if (conflict.reason == SetConflict::Reason::OutputAndParameter) return "One is a result and the other an argument.";
  if (conflict.firstMember == conflict.secondMember) {
    return qs(module()[conflict.firstMember].name) + " holds both at once.";
  }
  return QString("%1 and %2 are live together.")
      .arg(qs(module()[conflict.firstMember].name), qs(module()[conflict.secondMember].name));
}

void InterferencePage::showPlan() {
  size_->clear();
  if (planned()) {
    std::map<qint64, int, std::greater<>> counts;
    for (const ColocatedSet& set : colouring().sets) ++counts[set.bytes];
    if (colouring().sets.size() <= kMostNodes) size_->addItem("All sizes", kAllSizes);
    for (const auto& [bytes, count] : counts) {
      size_->addItem(bytesText(static_cast<double>(bytes)) + ": " + countText(count, "set"), bytes);
    }
  }
  drawSets();
}

void InterferencePage::drawSets() {
  layoutJob_.stop();
  sets_.clear();
  edges_.clear();
  leftOut_ = 0;
  const qint64 bytes = size_->currentData().toLongLong();
  for (int set = 0; planned() && set < std::ssize(colouring().sets); ++set) {
    if (bytes != kAllSizes && colouring().sets[set].bytes != bytes) continue;
    if (set < Colouring::kRecordedSets && sets_.size() < kMostNodes) {
      sets_.push_back(set);
    } else {
      ++leftOut_;
    }
  }
  std::ranges::sort(sets_, {}, [&](int set) { return colouring().sets[set].turn; });
  listEdges();
  canvas_->setMessage(!planned() || !sets_.empty() ? ""
                      : planned()->dump
                          ? "XLA's dump has no colouring: since May 2019 XLA puts loop state in its one heap."
                      : leftOut_ > 0 ? "Conflicts are recorded only among the first 200 sets, and these come later."
                                     : "Nothing to colour: no loop, call or conditional makes values share storage.");
  turn_->setRange(0, static_cast<int>(sets_.size()));
  turn_->setValue(turn_->maximum());
  restyle();
  if (sets_.empty()) return;

  Picture picture{.style = LayoutRequest::Style::Network};
  for (const int set : sets_) {
    const ColocatedSet& node = colouring().sets[set];
    picture.nodes.push_back(
        {.id = node.owner,
         .title = nameOf(set),
         .detail = bytesText(static_cast<double>(node.bytes)) + ", " + countText(std::ssize(node.members), "value")});
  }
  for (const SetConflict& edge : edges_) picture.edges.push_back({edge.first, edge.second});
  layoutJob_.start(
      [picture, layouter = context().layouter()](std::stop_token stop) -> absl::StatusOr<Picture> {
        Picture placed = picture;
        RETURN_IF_ERROR(place(placed, layouter, std::move(stop)));
        return placed;
      },
      [this](absl::StatusOr<Picture> placed) {
        if (!placed.ok()) return canvas_->setMessage(qs(placed.status().message()));
        canvas_->setPicture(std::make_shared<const Picture>(*std::move(placed)));
        canvas_->open(canvas_->picture()->nodes.front().rect.center());
        restyle();
      });
}

void InterferencePage::listEdges() {
  if (sets_.empty()) return table_->setRows(0, {});
  const auto nodeOf = [&](int set) { return static_cast<int>(std::ranges::find(sets_, set) - sets_.begin()); };
  auto rows = std::make_shared<std::vector<QStringList>>();
  for (SetConflict conflict : colouring().conflicts) {
    if (std::max(nodeOf(conflict.first), nodeOf(conflict.second)) == sets_.size()) continue;
    rows->push_back({nameOf(conflict.first), nameOf(conflict.second), reasonFor(conflict)});
    conflict.first = nodeOf(conflict.first);
    conflict.second = nodeOf(conflict.second);
    edges_.push_back(conflict);
  }
  const auto cell = [&](int column) { return [=](int row) { return (*rows)[row][column]; }; };
  table_->setRows(static_cast<int>(rows->size()),
                  {{"Set", cell(0), {}, 20}, {"Cannot merge with", cell(1), {}, 20}, {"Because", cell(2)}});
}

void InterferencePage::chooseEdge(int edge) {
  table_->setCurrentRow(edge);
  canvas_->setHighlight({.pair = {edges_[edge].first, edges_[edge].second}});
}

QString InterferencePage::describeTurn(int node) const {
  const ColocatedSet& set = colouring().sets[sets_[node]];
  std::set<int> taken;
  for (const SetConflict& edge : edges_) {
    if (std::max(edge.first, edge.second) == node) {
      taken.insert(colouring().sets[sets_[std::min(edge.first, edge.second)]].colour + 1);
    }
  }
  return QString("%1 has %2 of its size%3, so it takes colour %4.")
      .arg(nameOf(sets_[node]), countText(set.degree, "neighbour"),
           taken.empty() ? QString(set.degree == 0 ? "" : ", none coloured yet")
                         : ", with colours " + qs(absl::StrJoin(taken, ", ")))
      .arg(set.colour + 1);
}

void InterferencePage::restyle() {
  caption_->setVisible(!sets_.empty());
  legend_->setVisible(!sets_.empty());
  if (sets_.empty()) return;
  const Theme& theme = *state().theme;
  const int done = std::min(turn_->value(), static_cast<int>(sets_.size()));
  Styling styling{.nodes = std::vector<NodeStyle>(sets_.size())};
  for (int node = 0; node < done; ++node) {
    const int colour = colouring().sets[sets_[node]].colour;
    styling.nodes[node] = {
        .colour = theme.category(colour), .strength = 0.3, .badge = "colour " + countText(colour + 1)};
  }
  const bool finished = done == sets_.size();
  for (const SetConflict& edge : edges_) {
    styling.edges.push_back(!finished && (edge.first == done - 1 || edge.second == done - 1) ? theme.accent : QColor());
  }
  if (canvas_->picture() != nullptr) canvas_->setStyling(std::move(styling));
  legend_->setEntries({{theme.category(0), {}},
                       {theme.category(1), "sets of one colour merge"},
                       {{}, "an edge: cannot merge"},
                       {{}, "sizes that differ never merge"}});

  QString text = done == 0 ? "Sets are taken by falling degree. Each gets the lowest colour that its neighbours lack."
                           : describeTurn(done - 1);
  if (finished) {
    text += QString(" In all, %1 become %2.")
                .arg(countText(std::ssize(colouring().sets), "set"), countText(colouring().colourCount, "allocation"));
    if (planned()->memory->totals.front().assigner != "colouring") {
      text += " The plan in force uses the heap instead; the setting buffers=colouring uses these.";
    }
  }
  if (leftOut_ > 0) text += " Not drawn: " + countText(leftOut_, "more set") + '.';
  caption_->setText(text);
}

}  // namespace fusescope
