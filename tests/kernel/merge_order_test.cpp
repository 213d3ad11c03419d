#include <random>
#include <set>

#include "engine/analysis/reachability.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using Edge = std::pair<std::int32_t, std::int32_t>;

// Visits the `far` end of each edge whose `near` end is the node.
auto along(const std::set<Edge>& edges, std::int32_t Edge::* near, std::int32_t Edge::* far) {
  return [&edges, near, far](std::int32_t node, MergeOrder::Visit visit) {
    for (const Edge& edge : edges) {
      if (edge.*near == node) visit(edge.*far);
    }
  };
}

void contract(std::set<Edge>& edges, std::int32_t kept, std::int32_t gone) {
  for (auto [from, to] : std::exchange(edges, {})) {
    if (from == gone) from = kept;
    if (to == gone) to = kept;
    if (from != to) edges.emplace(from, to);
  }
}

}  // namespace

class TestMergeOrder : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void staysTopologicalThroughRandomMerges();
};

void TestMergeOrder::staysTopologicalThroughRandomMerges() {
  constexpr std::int32_t kNodes = 24;
  int merges = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const auto anyPair = [&] { return Edge{random() % kNodes, random() % kNodes}; };
    std::set<Edge> edges;
    while (edges.size() < kNodes + seed) {
      if (const auto [from, to] = anyPair(); from < to) edges.emplace(from, to);
    }
    const auto predecessors = along(edges, &Edge::second, &Edge::first);
    const auto successors = along(edges, &Edge::first, &Edge::second);
    MergeOrder order(kNodes);
    for (int attempt = 0; attempt < kNodes; ++attempt) {
      const auto [kept, gone] = anyPair();
      if (kept == gone || !order.detour(kept, gone, predecessors).empty() ||
          !order.detour(gone, kept, predecessors).empty())
        continue;
      order.merge(kept, gone, predecessors, successors);
      ++merges;
      contract(edges, kept, gone);
      for (const auto& [from, to] : edges) QVERIFY(order.rank(from) < order.rank(to));
    }
  }
  QVERIFY(merges > 400);
}

FUSESCOPE_SUITE(TestMergeOrder);

}  // namespace fusescope

#include "merge_order_test.moc"
