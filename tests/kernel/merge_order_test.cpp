#include <random>
#include <set>

#include "engine/analysis/reachability.h"
#include "tests/support/suite.h"

namespace fusescope {

class TestMergeOrder : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void staysTopologicalThroughRandomMerges();
};

void TestMergeOrder::staysTopologicalThroughRandomMerges() {
  constexpr std::int32_t kNodes = 24;
  using Edge = std::pair<std::int32_t, std::int32_t>;
  int merges = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const auto anyPair = [&] { return Edge{random() % kNodes, random() % kNodes}; };
    std::set<Edge> edges;
    while (edges.size() < kNodes + seed) {
      if (const auto [from, to] = anyPair(); from < to) edges.emplace(from, to);
    }
    const auto predecessors = [&](std::int32_t node, MergeOrder::Visit visit) {
      for (const auto& [from, to] : edges) {
        if (to == node) visit(from);
      }
    };
    const auto successors = [&](std::int32_t node, MergeOrder::Visit visit) {
      for (const auto& [from, to] : edges) {
        if (from == node) visit(to);
      }
    };
    MergeOrder order(kNodes);
    for (int attempt = 0; attempt < kNodes; ++attempt) {
      const auto [kept, gone] = anyPair();
      if (kept == gone || !order.detour(kept, gone, predecessors).empty() ||
          !order.detour(gone, kept, predecessors).empty())
        continue;
      order.merge(kept, gone, predecessors, successors);
      ++merges;
      for (auto [from, to] : std::exchange(edges, {})) {
        if (from == gone) from = kept;
        if (to == gone) to = kept;
        if (from != to) edges.emplace(from, to);
      }
      for (const auto& [from, to] : edges) QVERIFY(order.rank(from) < order.rank(to));
    }
  }
  QVERIFY(merges > 400);
}

FUSESCOPE_SUITE(TestMergeOrder);

}  // namespace fusescope

#include "merge_order_test.moc"
