#include <fusescope/fusescope.h>

#include "tests/support/suite.h"

namespace fusescope::api {
namespace {

constexpr const char* kModule = R"(HloModule m
ENTRY main {
  x = f32[64,64] parameter(0)
  shared = f32[64,64] exponential(x)
  negated = f32[64,64] negate(shared)
  sum = f32[64,64] add(shared, negated)
  ROOT product = f32[64,64] dot(sum, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
})";

FusionGraph::Group named(const FusionGraph& graph, const std::string& name) {
  const std::vector<FusionGraph::Group> groups = graph.groups();
  return *std::ranges::find(groups, name, [&](FusionGraph::Group group) { return graph.name(group); });
}

template <class Call>
std::string errorOf(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace

class TestLibrary : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void runsAndExplainsAnAddedHeuristic();
  void throwsWithTheCause();
};

void TestLibrary::runsAndExplainsAnAddedHeuristic() {
  addHeuristic("picky", [](FusionGraph& graph) {
    const FusionGraph::Group shared = named(graph, "shared");
    const FusionGraph::Group negated = named(graph, "negated");
    const FusionGraph::Group sum = named(graph, "sum");
    QCOMPARE(graph.outputBytes(shared), 64 * 64 * 4);
    QCOMPARE(graph.users(shared).size(), 2);
    QVERIFY(graph.fuse(negated, sum));
    QCOMPARE(graph.opcodes(sum), std::vector<std::string>({"add", "negate"}));
    QCOMPARE(graph.rootOpcode(sum), "add");
    QCOMPARE(graph.producers(sum), std::vector({shared}));
    QVERIFY(!graph.contains(negated));
    QVERIFY(!errorOf([&] { graph.fuse(negated, sum); }).empty());
    QVERIFY(!errorOf([&] { graph.fuse(sum, shared); }).empty());
    QVERIFY(!graph.fuse(sum, named(graph, "product")));
    graph.decline(shared, sum, 7, 5);
  });
  const Plan plan = Program::parse(kModule).plan({.heuristic = "picky"});
  QCOMPARE(plan.kernels().size(), 3);
  QVERIFY(plan.why("negated", "sum").fused);
  QCOMPARE(plan.why("shared", "sum").reason, "declined");
  QCOMPARE(plan.why("sum", "product").reason, "own-kernel");
  QCOMPARE(Program::parse(plan.hlo()).plan().tempBytes(), plan.tempBytes());
}

void TestLibrary::throwsWithTheCause() {
  const auto contains = [](const std::string& text, const char* part) { return text.find(part) != std::string::npos; };
  QVERIFY(contains(errorOf([] { Program::parse("HloModule m\nENTRY e { ROOT a = f32[] negate(b) }"); }), "text:2:"));
  QVERIFY(contains(errorOf([] { Program::load("absent.hlo"); }), "No such file"));
  QVERIFY(contains(errorOf([] { Program::parse(kModule).plan({.target = "abacus"}); }), "h100"));
  QVERIFY(contains(errorOf([] { addHeuristic("classic", {}); }), "taken"));
}

FUSESCOPE_SUITE(TestLibrary);

}  // namespace fusescope::api

#include "library_test.moc"
