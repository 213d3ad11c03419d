#include "views/graph/scene.h"

#include <algorithm>
#include <future>

#include "engine/hlo/graph.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

InstrId firstOf(const std::vector<InstrId>& ids) { return ids.empty() ? InstrId::None : ids.front(); }

// The computation in whose picture an instruction appears: a fusion's body is drawn where the fusion is.
CompId homeOf(const Module& module, const FusionOwners& owners, InstrId id) {
  const InstrId fusion = owners.fusionOf(module[id].parent);
  return module[fusion == InstrId::None ? id : fusion].parent;
}

class SceneBuilder {
 public:
  explicit SceneBuilder(const SceneRequest& request) : request_(request), state_(request.state), trace_(state_.trace) {
    const Provenance& changes = state_.current().provenance;
    const bool differs = !changes.added.empty() || !changes.removed.empty() || !changes.changed.empty();
    scene_.toggled = request.diagram.toggled;
    if (state_.decision >= 0 || (differs && request.sideBySide)) scene_.panes[Scene::kBefore].step = state_.step - 1;
    if (state_.decision < 0 || (differs && request.sideBySide)) scene_.panes[Scene::kAfter].step = state_.step;
  }

  Scene build(const Layouter& layouter, std::stop_token stop) && {
    chooseComputation();
    auto before = std::async(std::launch::async, [&] { fill(scene_.panes[Scene::kBefore], layouter, stop); });
    fill(scene_.panes[Scene::kAfter], layouter, stop);
    findCallers();
    findChangeElsewhere();
    before.get();
    if (stop.stop_requested()) return {};
    match();
    std::array<Styling, 2> stylings =
        styleScene(state_, request_.scheme, {scene_.panes[0].picture, scene_.panes[1].picture});
    for (const int side : {Scene::kBefore, Scene::kAfter}) scene_.panes[side].styling = std::move(stylings[side]);
    return std::move(scene_);
  }

 private:
  bool showsStep(int step) const { return step >= 0 && (scene_.panes[0].step == step || scene_.panes[1].step == step); }

  bool goToSelection(int step) {
    const Selection& selection = state_.selection;
    const InstrId id = showsStep(step) ? firstOf(state_.selectedAt(step)) : InstrId::None;
    if (id == InstrId::None) return false;
    const Module& module = trace_[step].module;
    const FusionOwners& owners = trace_.owners(step);
    scene_.computation = homeOf(module, owners, id);
    const InstrId fusion = owners.fusionOf(module[id].parent);
    if (fusion != InstrId::None && id == selection.id && !request_.diagram.unfolds(fusion) &&
        scene_.toggled.erase(fusion) == 0) {
      scene_.toggled.insert(fusion);
    }
    return true;
  }

  void chooseComputation() {
    if (request_.showSelection &&
        (goToSelection(state_.selection.step) || goToSelection(state_.step) || goToSelection(state_.step - 1)))
      return;
    const Module& module = state_.module();
    scene_.computation = request_.computation;
    if (module.contains(scene_.computation)) return;
    scene_.computation = module.entry;
    for (const Anchor& anchor : request_.anchors) {
      const InstrId id = firstOf(trace_.follow(anchor.id, anchor.step, state_.step));
      if (id == InstrId::None) continue;
      scene_.computation = module[trace_.owners(state_.step).outermost(module, id)].parent;
      return;
    }
  }

  InstrId anchorAt(int step) const {
    for (const Anchor& anchor : request_.anchors) {
      const InstrId id = firstDrawn(step, trace_.follow(anchor.id, anchor.step, step));
      if (id != InstrId::None) return id;
    }
    return InstrId::None;
  }

  // What a picture too large to draw whole is centred on. It is an instruction of the drawn computation.
  InstrId focusAt(int step) const {
    InstrId focus = InstrId::None;
    if (request_.showSelection || request_.diagram.radius > 0 || showsPaths())
      focus = firstDrawn(step, state_.selectedAt(step));
    if (focus == InstrId::None) focus = anchorAt(step);
    const std::vector<Provenance::Link>& links = state_.current().provenance.links;
    if (focus != InstrId::None || links.empty()) return focus;
    return firstDrawn(step, trace_.follow(links.front().from, state_.step - 1, step));
  }

  bool showsPaths() const { return request_.onlyPaths && state_.selection.isPair(); }

  // The first of them that is in the drawn computation, or the fusion there that holds it.
  InstrId firstDrawn(int step, const std::vector<InstrId>& candidates) const {
    const Module& module = trace_[step].module;
    const auto direct =
        std::ranges::find(candidates, scene_.computation, [&](InstrId id) { return module[id].parent; });
    if (direct != candidates.end() || candidates.empty()) return candidates.empty() ? InstrId::None : *direct;
    const FusionOwners& owners = trace_.owners(step);
    for (InstrId id : candidates) {
      while (id != InstrId::None && module[id].parent != scene_.computation) id = owners.fusionOf(module[id].parent);
      if (id != InstrId::None) return id;
    }
    return InstrId::None;
  }

  void fill(Scene::Pane& pane, const Layouter& layouter, std::stop_token stop) const {
    if (pane.step < 0) return;
    const bool isBefore = pane.step < state_.step;
    if (!trace_[pane.step].module.contains(scene_.computation)) {
      pane.message = isBefore ? "This pass made the computation, so there is nothing before it."
                              : "This pass removed the computation.";
      return;
    }
    DiagramOptions options = request_.diagram;
    options.toggled = scene_.toggled;
    options.focus = focusAt(pane.step);
    if (!request_.showSelection && (showsPaths() || options.radius > 0)) options.centre = anchorAt(pane.step);
    if (showsPaths()) options.farEnd = firstDrawn(pane.step, state_.partnerAt(pane.step));
    auto picture = std::make_shared<ModulePicture>(pictureOf(trace_, pane.step, scene_.computation, options, isBefore));
    if (const absl::Status placed = place(*picture, layouter, stop); !placed.ok()) {
      pane.failed = true;
      pane.message = "The graph could not be laid out: " + qs(placed.message()) +
                     "\n\nThe other views still work. The Show menu can draw less of the graph.";
      return;
    }
    const std::vector<NodeStyle::Mark> marks = changeMarks(state_, *picture);
    for (int node = 0; node < marks.size(); ++node) {
      if (marks[node] != NodeStyle::Mark::None) pane.changes.push_back(node);
    }
    std::ranges::stable_sort(pane.changes, {}, [&](int node) { return picture->nodes[node].rect.top(); });
    for (const Anchor& anchor : request_.anchors) {
      if (pane.anchorNode >= 0) break;
      for (const InstrId id : trace_.follow(anchor.id, anchor.step, pane.step)) {
        if (pane.anchorNode >= 0 || picture->nodeOf(id) < 0) continue;
        pane.anchorNode = picture->nodeOf(id);
        pane.anchorOffset = anchor.offset;
      }
    }
    pane.matches.assign(picture->nodes.size(), -1);
    pane.picture = std::move(picture);
  }

  void match() {
    auto& [before, after] = scene_.panes;
    if (!before.picture || !after.picture) return;
    const auto join = [](Scene::Pane& left, Scene::Pane& right, InstrId from, InstrId to) {
      const int a = left.picture->nodeOf(from);
      const int b = right.picture->nodeOf(to);
      if (a < 0 || b < 0) return;
      if (left.matches[a] < 0) left.matches[a] = b;
      if (right.matches[b] < 0) right.matches[b] = a;
    };
    for (const Picture::Node& node : before.picture->nodes) join(before, after, node.id, node.id);
    // A fusion is matched first with the instruction whose uses it took over.
    for (const bool direct : {true, false}) {
      for (const Provenance::Link& link : state_.current().provenance.links) {
        const int node = after.picture->nodeOf(link.to);
        if (node >= 0 && (after.picture->nodes[node].id == link.to) == direct) join(before, after, link.from, link.to);
      }
    }
  }

  void findCallers() {
    const int step = state_.module().contains(scene_.computation) ? state_.step : state_.step - 1;
    const Module& module = trace_[step].module;
    scene_.path = qs(module[scene_.computation].name);
    if (scene_.computation == module.entry) return;
    const std::vector<std::vector<InstrId>> sites = callSites(module);
    scene_.caller = {.id = firstOf(sites[indexOf(scene_.computation)]), .step = step};
    for (InstrId caller = scene_.caller.id; caller != InstrId::None;
         caller = firstOf(sites[indexOf(module[caller].parent)])) {
      scene_.path.prepend(qs(module[module[caller].parent].name) + " › ");
    }
  }

  // The first change in a later computation, or else in an earlier one, so that repeated jumps visit them all.
  void findChangeElsewhere() {
    const Provenance& changes = state_.current().provenance;
    if (changes.added.empty() && changes.changed.empty()) return;
    const Module& module = state_.module();
    const FusionOwners& owners = trace_.owners(state_.step);
    std::pair<bool, CompId> best{true, static_cast<CompId>(module.computationIdLimit())};
    for (const std::vector<InstrId>* ids : {&changes.added, &changes.changed}) {
      for (const InstrId id : *ids) {
        const InstrId kernel = owners.outermost(module, id);
        const CompId home = module[kernel].parent;
        if (home == scene_.computation || std::pair(home < scene_.computation, home) >= best) continue;
        best = {home < scene_.computation, home};
        scene_.changeElsewhere = {.id = kernel, .step = state_.step};
      }
    }
  }

  const SceneRequest& request_;
  const ViewState& state_;
  const Trace& trace_;
  Scene scene_;
};

}  // namespace

Scene buildScene(const SceneRequest& request, const Layouter& layouter, std::stop_token stop) {
  return SceneBuilder(request).build(layouter, stop);
}

std::array<Styling, 2> styleScene(const ViewState& state, const ColourScheme& scheme,
                                  const std::array<std::shared_ptr<const ModulePicture>, 2>& pictures) {
  std::array<Styling, 2> stylings;
  for (const int side : {Scene::kBefore, Scene::kAfter}) {
    if (pictures[side]) stylings[side] = stylePane(scheme, {state, *pictures[side], pictures[1 - side].get()});
  }
  return stylings;
}

}  // namespace fusescope
