#include "engine/diagram/layout.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <numeric>

#include <gvc.h>

// Linked, so that a wheel can carry it. Only the window needs neato, which Graphviz finds for itself.
extern "C" gvplugin_library_t gvplugin_dot_layout_LTX_library;

namespace fusescope {
namespace {

constexpr int kShortestChunk = 225;
constexpr int kLongestChunk = 375;
constexpr float kChunkGap = 70;
constexpr double kPointsPerInch = 72;

const std::array<lt_symlist_t, 2> kPlugins = {
    {{"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library}, {}}};

using Curve = std::vector<Layout::Point>;

// Graphviz takes its constant strings as char*.
char* text(const char* constant) { return const_cast<char*>(constant); }

void setDefault(Agraph_t* graph, int kind, const char* key, const char* value) {
  agattr(graph, kind, text(key), text(value));
}

void setInches(Agnode_t* node, const char* key, float points) {
  agset(node, text(key), absl::StrCat(points / kPointsPerInch).data());
}

void setDefaults(Agraph_t* graph, bool layered, bool dense) {
  setDefault(graph, AGNODE, "shape", "box");
  setDefault(graph, AGNODE, "fixedsize", "true");
  setDefault(graph, AGNODE, "label", "");
  setDefault(graph, AGNODE, "width", "1");
  setDefault(graph, AGNODE, "height", "1");
  setDefault(graph, AGEDGE, "dir", "none");
  if (!layered) {
    setDefault(graph, AGRAPH, "overlap", "false");
    setDefault(graph, AGRAPH, "sep", "+14");
    setDefault(graph, AGRAPH, "pack", "24");
    return;
  }
  setDefault(graph, AGRAPH, "nodesep", ".25");
  setDefault(graph, AGRAPH, "ranksep", ".35");
  setDefault(graph, AGRAPH, "margin", "12");
  // Ranking cluster by cluster stretches the edges between clusters.
  setDefault(graph, AGRAPH, "newrank", "true");
  if (dense) {
    setDefault(graph, AGRAPH, "nslimit", "1");
    setDefault(graph, AGRAPH, "mclimit", "0.3");
  }
}

Curve curveBetween(const Layout::Box& from, const Layout::Box& to) {
  const Layout::Point start{from.x + from.width / 2, from.y + from.height};
  const Layout::Point end{to.x + to.width / 2, to.y};
  const float bend = std::clamp((end.y - start.y) / 2, 30.0F, 400.0F);
  return {start, {start.x, start.y + bend}, {end.x, end.y - bend}, end};
}

// Lays out runs of nodes one at a time, each below the last.
class ChunkStack {
 public:
  explicit ChunkStack(const LayoutRequest& request) : request_(request), curves_(request.edges.size()) {
    layout_.nodes.resize(request.nodes.size());
    layout_.clusters.resize(request.clusterCount);
  }

  absl::Status add(int begin, int end, absl::Span<const int> edges) {
    const bool layered = request_.style == LayoutRequest::Style::Layered;
    const std::unique_ptr<Agraph_t, decltype(&agclose)> graph(agopen(text("chunk"), Agdirected, nullptr), agclose);
    setDefaults(graph.get(), layered, 2 * edges.size() > 3 * (end - begin) + 100);
    if (request_.isTight) setDefault(graph.get(), AGRAPH, "ranksep", ".2");
    // The titles of nested clusters need room between their tops.
    if (!request_.clusterParents.empty()) setDefault(graph.get(), AGRAPH, "margin", "17");

    std::map<int, Agraph_t*> clusters;
    for (int index = 0; index < request_.clusterParents.size(); ++index) {
      const int parent = request_.clusterParents[index];
      clusters[index] = agsubg(parent < 0 ? graph.get() : clusters[parent], absl::StrCat("cluster", index).data(), 1);
    }
    std::vector<Agnode_t*> nodes;
    for (int index = begin; index < end; ++index) {
      const LayoutRequest::Node& node = request_.nodes[index];
      nodes.push_back(agnode(graph.get(), absl::StrCat(index).data(), 1));
      setInches(nodes.back(), "width", node.width);
      setInches(nodes.back(), "height", node.height);
      if (node.cluster < 0 || !layered) continue;
      if (!clusters.contains(node.cluster))
        clusters[node.cluster] = agsubg(graph.get(), absl::StrCat("cluster", node.cluster).data(), 1);
      agsubnode(clusters[node.cluster], nodes.back(), 1);
    }
    std::vector<Agedge_t*> lines;
    for (const int index : edges) {
      const LayoutRequest::Edge& edge = request_.edges[index];
      lines.push_back(agedge(graph.get(), nodes[edge.from - begin], nodes[edge.to - begin], nullptr, 1));
    }

    if (gvLayout(context_.get(), graph.get(), layered ? "dot" : "neato") != 0) {
      return absl::InternalError("Graphviz could not lay out this graph");
    }
    bounds_ = GD_bb(graph.get());
    for (int index = begin; index < end; ++index) {
      const LayoutRequest::Node& node = request_.nodes[index];
      const Layout::Point centre = place(ND_coord(nodes[index - begin]));
      layout_.nodes[index] = {centre.x - node.width / 2, centre.y - node.height / 2, node.width, node.height};
    }
    for (const auto& [index, cluster] : clusters) {
      const Layout::Point low = place(GD_bb(cluster).LL);
      const Layout::Point high = place(GD_bb(cluster).UR);
      layout_.clusters[index] = {low.x, high.y, high.x - low.x, low.y - high.y};
    }
    for (std::size_t line = 0; line < lines.size(); ++line) curves_[edges[line]] = curveOf(lines[line]);
    top_ += static_cast<float>(bounds_.UR.y - bounds_.LL.y) + kChunkGap;
    gvFreeLayout(context_.get(), graph.get());
    return absl::OkStatus();
  }

  Layout finish() && {
    for (std::size_t index = 0; index < curves_.size(); ++index) {
      const LayoutRequest::Edge& edge = request_.edges[index];
      if (curves_[index].empty()) curves_[index] = curveBetween(layout_.nodes[edge.from], layout_.nodes[edge.to]);
      layout_.points.insert(layout_.points.end(), curves_[index].begin(), curves_[index].end());
      layout_.curveEnds.push_back(static_cast<std::int32_t>(layout_.points.size()));
    }
    return std::move(layout_);
  }

 private:
  // Chunks are centred on x = 0.
  Layout::Point place(pointf point) const {
    return {static_cast<float>(point.x - (bounds_.LL.x + bounds_.UR.x) / 2),
            static_cast<float>(bounds_.UR.y - point.y) + top_};
  }

  Curve curveOf(Agedge_t* line) const {
    Curve curve;
    const splines* drawn = ED_spl(line);
    if (drawn == nullptr || drawn->size == 0) return curve;
    for (const pointf point : absl::MakeConstSpan(drawn->list->list, drawn->list->size)) curve.push_back(place(point));
    return curve;
  }

  const LayoutRequest& request_;
  // Given leave to load plugins, Graphviz would spend most of a small layout's time on loading Pango.
  std::unique_ptr<GVC_t, decltype(&gvFreeContext)> context_{
      gvContextPlugins(kPlugins.data(), request_.style == LayoutRequest::Style::Layered ? 0 : 1), gvFreeContext};
  Layout layout_;
  std::vector<Curve> curves_;
  boxf bounds_{};
  float top_ = 0;
};

absl::Status check(const LayoutRequest& request) {
  const auto isNode = [&](int index) { return index >= 0 && index < request.nodes.size(); };
  const bool edgesFit =
      std::ranges::all_of(request.edges, [&](auto edge) { return isNode(edge.from) && isNode(edge.to); });
  const bool nodesFit =
      std::ranges::all_of(request.nodes, [&](auto node) { return node.cluster < request.clusterCount; });
  const std::vector<std::int32_t>& parents = request.clusterParents;
  bool clustersFit =
      parents.empty() || (parents.size() == request.clusterCount && request.nodes.size() <= kLongestChunk);
  for (int index = 0; index < parents.size(); ++index) clustersFit = clustersFit && parents[index] < index;
  if (edgesFit && nodesFit && clustersFit && request.clusterCount >= 0) return absl::OkStatus();
  return badInput("the graph names a node or a cluster that it does not have");
}

}  // namespace

std::vector<int> chunkEnds(const LayoutRequest& request) {
  const int count = static_cast<int>(request.nodes.size());
  if (request.style != LayoutRequest::Style::Layered) return {count};
  // crossing[i] counts the edges over a cut just before node i.
  std::vector<int> crossing(count + 1);
  for (const LayoutRequest::Edge& edge : request.edges) {
    ++crossing[std::min(edge.from, edge.to) + 1];
    --crossing[std::max(edge.from, edge.to) + 1];
  }
  std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
  const auto splitsCluster = [&](int cut) {
    return request.nodes[cut].cluster >= 0 && request.nodes[cut].cluster == request.nodes[cut - 1].cluster;
  };

  std::vector<int> ends;
  int begin = 0;
  while (count - begin > kLongestChunk) {
    int best = count;
    for (int cut = begin + kShortestChunk; cut < count && (cut <= begin + kLongestChunk || best == count); ++cut) {
      if (!splitsCluster(cut) && (best == count || crossing[cut] < crossing[best])) best = cut;
    }
    ends.push_back(begin = best);
  }
  if (begin < count) ends.push_back(count);
  return ends;
}

absl::StatusOr<Layout> layOut(const LayoutRequest& request) {
  RETURN_IF_ERROR(check(request));
  if (request.nodes.empty()) return Layout{.clusters = std::vector<Layout::Box>(request.clusterCount)};
  const std::vector<int> ends = chunkEnds(request);
  const auto chunkOf = [&](int node) { return std::ranges::upper_bound(ends, node) - ends.begin(); };
  std::vector<std::vector<int>> innerEdges(ends.size());
  for (int index = 0; index < request.edges.size(); ++index) {
    const LayoutRequest::Edge& edge = request.edges[index];
    if (chunkOf(edge.from) == chunkOf(edge.to)) innerEdges[chunkOf(edge.from)].push_back(index);
  }
  ChunkStack stack(request);
  for (std::size_t chunk = 0; chunk < ends.size(); ++chunk) {
    RETURN_IF_ERROR(stack.add(chunk == 0 ? 0 : ends[chunk - 1], ends[chunk], innerEdges[chunk]));
  }
  return std::move(stack).finish();
}

}  // namespace fusescope
