#include "engine/diagram/diagram.h"

#include <algorithm>
#include <random>

#include "engine/diagram/layout.h"
#include "engine/hlo/graph.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope::testing {
namespace {

// Mostly short edges, some long ones, and a hub.
Module randomGraph(int size, unsigned seed) {
  std::mt19937 random(seed);
  std::string text = "HloModule m\nENTRY main {\n n0 = f32[4] parameter(0)\n n1 = f32[4] sine(n0)\n";
  for (int index = 2; index < size; ++index) {
    const auto near = index - 1 - random() % std::min(index, 4);
    absl::StrAppend(&text, " n", index, " = f32[4] add(n", near, ", n", random() % 3 == 0 ? 1 : random() % index,
                    ")\n");
  }
  return parseOrDie(text + "}");
}

bool overlap(const Layout::Box& a, const Layout::Box& b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

}  // namespace

class TestDiagram : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void showsEachOperandAsAnEdgeOrAStub() {
    for (unsigned seed = 0; seed < 10; ++seed) {
      const Module module = randomGraph(200, seed);
      const InstrId focus = idOf(module, "n150");
      for (const DiagramOptions& options :
           {DiagramOptions(), {.focus = focus, .radius = 2}, {.focus = focus, .boxLimit = 50}}) {
        const Diagram diagram = drawComputation(module, module.entry, options);
        QVERIFY(diagram.nodes.size() <= options.boxLimit);
        QCOMPARE(std::ranges::count(diagram.nodes, focus, &Diagram::Node::id), 1);
        std::vector<std::size_t> edgesInto(diagram.nodes.size());
        for (const Diagram::Edge& edge : diagram.edges) ++edgesInto[edge.to];
        for (std::size_t index = 0; index < diagram.nodes.size(); ++index) {
          const Diagram::Node& node = diagram.nodes[index];
          QCOMPARE(edgesInto[index] + node.operandStubs.size(), distinctOperands(module[node.id]).size());
        }
      }
    }
  }

  void keepsOnlyWhatLiesBetweenTwoNodes() {
    const Module module = parseOrDie(R"(HloModule m
      ENTRY main { x = f32[] parameter(0)  a = f32[] sine(x)  left = f32[] sine(a)  right = f32[] cosine(a)  dead_end = f32[] negate(a)
                   beside = f32[] negate(x)  mix = f32[] add(right, beside)  b = f32[] add(left, mix)  c = f32[] add(b, dead_end) })");
    QStringList names;
    for (const Diagram::Node& node :
         drawComputation(module, module.entry, {.focus = idOf(module, "b"), .farEnd = idOf(module, "a")}).nodes) {
      names << QString::fromStdString(module[node.id].name);
    }
    QCOMPARE(names.join(' '), "a left right mix b");
  }

  void laysOutChunksWithoutOverlapOrSplitClusters() {
    LayoutRequest request{.clusterCount = 90};
    for (int index = 0; index < 900; ++index) {
      request.nodes.push_back({80, 30, index / 10});
      if (index > 0) request.edges.push_back({std::max(0, index - 1 - index % 3), index});
    }
    QVERIFY(chunkEnds(request).size() > 2);
    for (const int end : chunkEnds(request)) QCOMPARE(end % 10, 0);
    const std::string answer = encode(*layOut(*decodeRequest(encode(request))));
    const Layout layout = *decodeLayout(answer, request);
    for (std::size_t index = 0; index < layout.nodes.size(); ++index) {
      QCOMPARE(std::ranges::count_if(layout.nodes,
                                     [&](const Layout::Box& other) { return overlap(layout.nodes[index], other); }),
               1);
      QVERIFY(overlap(layout.nodes[index], layout.clusters[index / 10]));
    }
    QVERIFY(!decodeLayout(answer.substr(0, answer.size() - 1), request).ok());
  }
};

FUSESCOPE_SUITE(TestDiagram);

}  // namespace fusescope::testing

#include "diagram_test.moc"
