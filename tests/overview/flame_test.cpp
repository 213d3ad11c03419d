#include "engine/overview/flame.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "engine/advice/advice.h"
#include "engine/overview/hotspots.h"
#include "engine/trace/memory_report.h"
#include "models.h"
#include "tests/support/modules.h"
#include "tests/support/paths.h"
#include "tests/support/random_module.h"
#include "tests/support/suite.h"

namespace fusescope::testing {
namespace {

// By the titles from the top down, with slashes; -1 if there is none.
int frameAt(const Flame& flame, const std::string& path) {
  std::vector<std::string> paths{""};
  for (const Flame::Frame& frame : absl::MakeConstSpan(flame.frames).subspan(1))
    paths.push_back(paths[frame.parent] + "/" + frame.title);
  const auto found = std::ranges::find(paths, "/" + path);
  return found == paths.end() ? -1 : static_cast<int>(found - paths.begin());
}

bool isAbout(double value, double expected) { return std::abs(value - expected) <= 1e-9 * expected; }

const Charge& chargeOf(const Costs& costs, const std::string& name) {
  return *std::ranges::find(costs.kernels, costs.module().findInstruction(name), &Charge::id);
}

}  // namespace

class TestFlame : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void readsOpNames_data() {
    QTest::addColumn<QString>("name");
    QTest::addColumn<QString>("read");
    QTest::newRow("plain") << "jit(f)/jit(main)/add" << "- add";
    QTest::newRow("forward") << "jit(f)/jvp(layer3)/mlp/tanh" << "F layer3 mlp tanh, named";
    QTest::newRow("backward") << "jit(f)/transpose(jvp(layer3))/mul" << "B layer3 mul, named";
    QTest::newRow("no scope to wrap") << "jit(f)/transpose(jvp())/vmap()/mul" << "B mul";
    QTest::newRow("JAX's own") << "jit(f)/while/body/closed_call/jit(_where)/ij,jk->ik/dot"
                               << "- while _where ij,jk->ik dot";
    QTest::newRow("a slash in a scope") << "jit(f)/jvp(a/b)/sin" << "F a/b sin, named";
    QTest::newRow("merged by XLA") << "jit(f)/a/sin;jit(f)/b/cos" << "- a sin, named";
    QTest::newRow("old parameters") << "jit(f)/reduce_sum[axes=(0,) x=a/b]" << "- reduce_sum";
    QTest::newRow("a Flax method") << "jit(f)/Net/Net.encode/Net.embed/mul" << "- Net encode embed mul, named";
    QTest::newRow("unbalanced") << "jit(f/((/x" << "- jit(f/((/x";
    QTest::newRow("empty") << "" << "- ";
  }
  void readsOpNames() {
    QFETCH(QString, name);
    QFETCH(QString, read);
    const std::string text = name.toStdString();
    OpName parts = readOpName(text);
    parts.scopes.push_back(parts.operation);
    QCOMPARE(QString::fromStdString(absl::StrCat(std::string(1, "-FB"[static_cast<int>(parts.pass)]), " ",
                                                 absl::StrJoin(parts.scopes, " "), parts.isNamed ? ", named" : "")),
             read);
  }

  void foldsLayersAndCountsTrips() {
    const Costs costs = finalCosts(resultOf(layeredModel(5, true)));
    QCOMPARE(groupingsOf(costs), (std::vector{Grouping::Scope, Grouping::Source, Grouping::Kind}));
    const Flame bytes = flameOf(costs, Metric::Bytes, Grouping::Scope);
    QCOMPARE(bytes.amountOf(frameAt(bytes, "layer_# ×5/up/tanh")), 5 * 2 * 64 * 256 * 4.0);
    QCOMPARE(bytes.amountOf(frameAt(bytes, "head/loop ×7/sin")), 7 * 2 * 64 * 64 * 4.0);
    const Flame lines = flameOf(costs, Metric::Time, Grouping::Source);
    QCOMPARE(lines.frames[frameAt(lines, "model.py:4")].count, 5);
    QCOMPARE(lines.frames[frameAt(lines, "model.py:4")].kind, WorkKind::Product);
  }

  void goesByKindWithoutMetadata() {
    const Costs costs = finalCosts(resultOf(layeredModel(3, false)));
    QCOMPARE(groupingsOf(costs), std::vector{Grouping::Kind});
    const Flame flame = flameOf(costs, Metric::Time, Grouping::Kind);
    QCOMPARE(flame.frames[frameAt(flame, "matrix products/dot f32[64,256]")].count, 3);
    QVERIFY(frameAt(flame, "loop ×7 loop/elementwise") > 0);
  }

  void sharesAComputationAmongItsCalls() {
    const Result result = resultOf(R"hlo(HloModule f
inner {
  p = f32[256] parameter(0)
  ROOT s = f32[256] sine(p), metadata={op_name="sin"}
}
ENTRY main {
  x = f32[256] parameter(0)
  a = f32[256] call(x), to_apply=inner, metadata={op_name="jit(f)/jvp(one)/jit(inner)"}
  ROOT b = f32[256] call(a), to_apply=inner, metadata={op_name="jit(f)/transpose(jvp(two))/jit(inner)"}
})hlo");
    const Flame flame = flameOf(costsOf(result, 0).value(), Metric::Bytes, Grouping::Scope);
    QCOMPARE(flame.amountOf(frameAt(flame, "forward/one/inner")), 2048.0);
    QCOMPARE(flame.amountOf(frameAt(flame, "backward/two/inner")), 2048.0);
    QCOMPARE(flame.amountOf(0), 4096.0);
  }

  void countsAFusionAtItsProduct() {
    const Costs costs = costsOf(resultOf(R"hlo(HloModule f
both {
  a = f32[64,64] parameter(0)
  d = f32[64,64] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="jit(f)/mix/dot" source_file="m.py" source_line=1}
  ROOT n = f32[64,64] negate(d), metadata={op_name="jit(f)/flip/neg" source_file="m.py" source_line=2}
}
ENTRY main {
  x = f32[64,64] parameter(0)
  ROOT k = f32[64,64] fusion(x), kind=kOutput, calls=both, metadata={op_name="jit(f)/flip/neg" source_file="m.py" source_line=2}
})hlo"),
                                0)
                            .value();
    QCOMPARE(costs.lineOf(chargeOf(costs, "k")), "m.py:1");
  }

  void saysWhatItLeavesOut() {
    const Costs costs = finalCosts(resultOf(R"hlo(HloModule f
ENTRY main {
  x = f32[256] parameter(0)
  s = f32[256] sine(x)
  ROOT c = f32[256] custom-call(s), custom_call_target="mystery"
})hlo"));
    QVERIFY(describeTotal(costs, Metric::Time).starts_with("at least "));
    QVERIFY(absl::StrContains(costs.caveats(Metric::Time), "1 kernel (mystery)"));
    QCOMPARE(chargeOf(costs, "c").amounts.format(Metric::Time), "no estimate");
  }

  void advisesBesideAGpuLibrary() {
    const auto workspace = Workspace::open({"text", R"hlo(HloModule f
ENTRY main {
  x = f32[1024,1024] parameter(0)
  ROOT c = f32[1024,1024] custom-call(x), custom_call_target="mystery"
})hlo"});
    const Result result = workspace.value()->run({.options = {.target = "h100"}}).value();
    QCOMPARE(topAdvice(result, advice::findingsOf(result)).basis, "in Fusescope's plan, which may not be XLA's");
  }

  void addsUpToTheProfile() {
    const Result result = Workspace::open({fixturePath("profile/floor.xplane.pb")}).value()->run({}).value();
    const Costs costs = finalCosts(result);
    QVERIFY(isAbout(flameOf(costs, Metric::Time, Grouping::Source).amountOf(0),
                    result.profile->perRun(result.profile->seconds)));
    QCOMPARE(costs.basis(Metric::Time), "measured by XLA's profiler");
    const auto slowest =
        std::ranges::max_element(result.profile->times, {}, [](const auto& each) { return each.second.selfSeconds; });
    QCOMPARE(costliestKernels(costs).hotspots.front().id, slowest->first);
  }

  void listsOneOfWhatRepeats() {
    const Result result = resultOf(layeredModel(6, true));
    const Costs costs = finalCosts(result);
    const std::vector<Hotspot> kernels = costliestKernels(costs).hotspots;
    const auto up = std::ranges::find(kernels, "net/model.py:2", &Hotspot::source);
    QCOMPARE(std::ranges::count(kernels, "net/model.py:2", &Hotspot::source), 1);
    QVERIFY2(up->text.starts_with("dot f32[64,256] in layer_0/up. With 5 like it: "), up->text.c_str());
    QCOMPARE(costs.module()[up->neighbour].name, "bent0");
    const std::vector<HotspotList> others = otherHotspots(costs, result);
    QVERIFY(std::ranges::count(others, "Costliest missed fusions", &HotspotList::title) == 1);
    QCOMPARE(others.back().hotspots.front().figure, "64.0 KiB");
  }

  void namesAKernelAfterMostOfItsWork() {
    const Module module = parseOrDie(R"(HloModule m
body {
  x = f32[64] parameter(0)
  small = f32[64] negate(x)
  ROOT wide = f32[512,64] broadcast(small), dimensions={1}
}
ENTRY e {
  x = f32[64] parameter(0)
  ROOT kernel = f32[512,64] fusion(x), kind=kLoop, calls=body
})");
    QCOMPARE(mainWorkOf(module, idOf(module, "kernel")).name, "wide");
  }

  void framesTileTheirParents() {
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      const Result result = resultOf(randomModule(seed, {.controlFlow = true}).text);
      for (const int step : {0, result.trace.size() - 1}) {
        const Costs costs = costsOf(result, step).value();
        const double estimate = estimateModule(costs.module(), result.options.device().value()).rankingSeconds;
        QVERIFY2(isAbout(costs.total(Metric::Time).seconds, estimate), qPrintable(QString::number(seed)));
        for (const Metric metric : {Metric::Time, Metric::Bytes, Metric::Memory}) {
          const Flame flame = flameOf(costs, metric, Grouping::Kind);
          std::vector<double> filled(flame.frames.size());
          for (int frame = 1; frame < std::ssize(flame.frames); ++frame) {
            const int parent = flame.frames[frame].parent;
            QVERIFY(isAbout(flame.frames[frame].start, flame.frames[parent].start + filled[parent]));
            filled[parent] += flame.amountOf(frame);
          }
          for (int frame = 0; frame < std::ssize(flame.frames); ++frame)
            QVERIFY(flame.frames[frame].isLeaf || isAbout(filled[frame], flame.amountOf(frame)));
        }
      }
      const MemoryReport& memory = *result.trace.last().memory;
      QCOMPARE(finalCosts(result).total(Metric::Memory).bytes, static_cast<double>(memory.liveBytes[memory.peak]));
    }
  }
};

FUSESCOPE_SUITE(TestFlame);

}  // namespace fusescope::testing

#include "flame_test.moc"
