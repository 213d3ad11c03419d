#include <algorithm>
#include <functional>
#include <random>

#include "engine/analysis/sharing.h"
#include "engine/passes/memory/heap.h"
#include "engine/passes/memory/plan_checker.h"
#include "engine/passes/memory/scheduling.h"
#include "engine/passes/parallel/xla_tasks.h"
#include "engine/trace/memory_report.h"
#include "planned_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using namespace testing;

constexpr const char* kSmallProgram = R"(HloModule m, is_scheduled=true
ENTRY main {
  p = f32[64] parameter(0)
  zero = s32[] constant(0)
  a = f32[64] negate(p)
  b = f32[64] reverse(a), dimensions={0}
  c = f32[64] multiply(b, a)
  piece = f32[2] slice(a), slice={[0:2]}
  u = f32[64] dynamic-update-slice(c, piece, zero)
  head = f32[2] slice(u), slice={[0:2]}
  tail = f32[2] slice(u), slice={[62:64]}
  ROOT r = (f32[2], f32[2]) tuple(head, tail)
})";

// Best fit by a plain scan, for items in the order given.
std::int64_t scannedHeapBytes(const std::vector<HeapItem>& items, std::int64_t alignment) {
  std::vector<std::int64_t> offsets;
  std::int64_t top = 0;
  for (const HeapItem& item : items) {
    std::vector<std::pair<std::int64_t, std::int64_t>> taken;
    for (std::size_t other = 0; other < offsets.size(); ++other) {
      if (items[other].spans[0].begin < item.spans[0].end && item.spans[0].begin < items[other].spans[0].end) {
        taken.emplace_back(offsets[other], offsets[other] + items[other].bytes);
      }
    }
    std::ranges::sort(taken);
    taken.emplace_back(top, 0);
    std::int64_t from = 0;
    std::optional<std::pair<std::int64_t, std::int64_t>> best;  // Room, then offset.
    for (const auto& [begin, end] : taken) {
      if (begin - from >= item.bytes && (!best || begin - from < best->first)) best = {begin - from, from};
      from = std::max(from, (end + alignment - 1) / alignment * alignment);
    }
    top = std::max(top, offsets.emplace_back(best ? best->second : from) + item.bytes);
  }
  return top;
}

class TestAssignment : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void checkerFindsEachKindOfFault_data() {
    QTest::addColumn<QStringList>("moved");
    QTest::addColumn<QString>("onto");
    QTest::addColumn<int>("shift");
    QTest::addColumn<QString>("fault");
    QTest::newRow("live values overlap") << QStringList{"c", "u"} << "a" << 0 << "c overwrites a, which piece still";
    QTest::newRow("they overlap in part") << QStringList{"piece"} << "c" << 64 << "piece overwrites c";
    QTest::newRow("a kernel reads its own output") << QStringList{"b"} << "a" << 0 << "b reads a while overwriting it";
    QTest::newRow("an update is not in place") << QStringList{"u"} << "a" << 0 << "u must share a slice";
    QTest::newRow("misaligned") << QStringList{"piece"} << "a" << 4 << "piece is not aligned";
    QTest::newRow("outside") << QStringList{"a"} << "a" << 4096 << "a does not lie inside";
    QTest::newRow("a parameter is written") << QStringList{"a"} << "p" << 0 << "a writes to a constant or an undonated";
    QTest::newRow("two outputs meet") << QStringList{"tail"} << "head" << 0 << "r must share a slice with its source";
  }
  void checkerFindsEachKindOfFault() {
    QFETCH(const QStringList, moved);
    QFETCH(const QString, onto);
    QFETCH(const int, shift);
    QFETCH(const QString, fault);
    const Trace trace = planOrDie(parseOrDie(kSmallProgram), unfused());
    const Module& module = trace.last().module;
    BufferPlan plan = *trace.last().buffers;
    VERIFY_OK(checkBufferPlan(module, plan, 64));
    const BufferSlice target = plan.slice(idOf(module, onto.toStdString()));
    for (const QString& name : moved) {
      BufferSlice& slice = plan.slices[indexOf(idOf(module, name.toStdString()))][0];
      slice = {target.allocation, target.offset + shift, slice.size};
    }
    const QString said = QString::fromStdString(checkBufferPlan(module, plan, 64).ToString());
    QVERIFY2(said.contains(fault), qPrintable(said));
  }

  void checkerRefusesOneValueAsTwoOutputs() {
    const Module module = parseOrDie(
        "HloModule m\nENTRY main {\np = f32[] parameter(0)\nx = f32[] negate(p)\nROOT r = (f32[], f32[]) tuple(x, "
        "x)\n}");
    const BufferSlice output{1, 0, 4};
    const BufferPlan plan{{{Allocation::Kind::Parameter, 4, idOf(module, "p")}, {Allocation::Kind::Output, 4}},
                          {{{0, 0, 4}}, {output}, {output, output}}};
    QCOMPARE(std::string(checkBufferPlan(module, plan, 64).message()),
             "the buffer plan is unsound: two outputs have one slice");
  }

  void reportsLifetimesAndTheBound() {
    const Trace trace = planOrDie(parseOrDie(kSmallProgram), unfused());
    const Step& step = trace.last();
    const auto slice = [&](const char* name) { return step.buffers->slice(idOf(step.module, name)); };
    QCOMPARE(slice("c"), slice("b"));
    QCOMPARE(slice("u"), slice("c"));
    QCOMPARE(step.buffers->tempLowerBoundBytes, 512);
    QCOMPARE(step.buffers->tempBytes, 512);
    QCOMPARE(step.memory->timeline[step.memory->peak].instruction, idOf(step.module, "piece"));
    const auto block =
        std::ranges::find(step.memory->blocks, idOf(step.module, "a"), &MemoryReport::Block::instruction);
    QCOMPARE(block->lastUser, idOf(step.module, "piece"));
    QCOMPARE(std::pair(block->begin, block->end), std::pair(0, 4));
  }

  void heapAgreesWithAPlainScan() {
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 200; ++round) {
      std::vector<HeapItem> items(1 + random() % 40);
      for (HeapItem& item : items) {
        const int begin = static_cast<int>(random() % 50);
        item = {static_cast<std::int64_t>(1 + random() % 500), {{begin, begin + 1 + static_cast<int>(random() % 20)}}};
      }
      const auto length = [](const HeapItem& item) { return item.spans[0].end - item.spans[0].begin; };
      std::vector<HeapItem> bySize = items;
      std::vector<HeapItem> byLength = items;
      std::ranges::stable_sort(bySize, std::greater(),
                               [&](const HeapItem& x) { return std::pair(x.bytes, length(x)); });
      std::ranges::stable_sort(byLength, std::greater(),
                               [&](const HeapItem& x) { return std::pair(length(x), x.bytes); });
      QCOMPARE(packHeap(items, 16).bytes, std::min(scannedHeapBytes(bySize, 16), scannedHeapBytes(byLength, 16)));
    }
  }

  void keepsTheLeanestSchedule() {
    // In post-order `early` waits while the two wide arrays are live.
    const Module module = parseOrDie(R"(HloModule m
ENTRY main {
  p = f32[] parameter(0)
  early = f32[100] broadcast(p), dimensions={}
  wide = f32[1000] broadcast(p), dimensions={}
  turned = f32[1000] reverse(wide), dimensions={0}
  late = f32[1] slice(turned), slice={[0:1]}
  ROOT r = f32[101] concatenate(early, late), dimensions={0}
})");
    Editor edit(module);
    const absl::StatusOr<std::vector<ScheduleTrial>> trials = scheduleForMemory(edit);
    VERIFY_OK(trials);
    QCOMPARE((*trials)[static_cast<int>(Scheduler::DepthFirst)].maxLiveBytes, 8000);
    QCOMPARE((*trials)[static_cast<int>(Scheduler::PostOrder)].maxLiveBytes, 8400);
    QCOMPARE(std::ranges::find(*trials, true, &ScheduleTrial::chosen)->maxLiveBytes, 8000);
    QCOMPARE(edit.instructions(module.entry)[4], idOf(module, "early"));
  }

  void fusionSharesOnlyWhatItReadsInStep_data() {
    QTest::addColumn<QString>("body");
    QTest::addColumn<int>("must");
    QTest::addColumn<int>("may");
    const QString update = "\nROOT u = f32[8] dynamic-update-slice(x, new, i)";
    QTest::newRow("elementwise") << "y = f32[8] negate(x)\nROOT z = f32[8] add(x, y)" << 0 << 1;
    QTest::newRow("one path is not") << "y = f32[8] reverse(x), dimensions={0}\nROOT z = f32[8] add(x, y)" << 0 << 0;
    QTest::newRow("an update") << "new = f32[2] constant({1,2})" + update << 1 << 0;
    QTest::newRow("of what it replaces")
        << "old = f32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}\nnew = f32[2] negate(old)" + update << 1 << 0;
    QTest::newRow("of another part") << "new = f32[2] slice(x), slice={[0:2]}" + update << 0 << 0;
  }
  void fusionSharesOnlyWhatItReadsInStep() {
    QFETCH(const QString, body);
    QFETCH(const int, must);
    QFETCH(const int, may);
    const std::string parameters = "{\nx = f32[8] parameter(0)\ni = s32[] parameter(1)\n";
    const Module module =
        parseOrDie(absl::StrCat("HloModule m\nbody ", parameters, body.toStdString(), "\n}\nENTRY main ", parameters,
                                "ROOT f = f32[8] fusion(x, i), kind=kLoop, calls=body\n}"));
    const Sharing sharing = sharingOf(module, module.rootOf(module.entry));
    QCOMPARE(sharing.must.size(), must);
    QCOMPARE(sharing.may.size(), may);
  }

  void partitionsShapesAsXlaDoes() {
    const auto counts = [](const Dims& dims, int tasks) {
      return partitionCounts(Shape::array(ElementType::F32, dims), tasks);
    };
    QCOMPARE(counts({512, 9}, 4), Dims{4});
    QCOMPARE(counts({6, 9}, 8), Dims{6});
    QCOMPARE(counts({5, 5, 10, 9}, 64), (Dims{5, 4, 3}));
    QCOMPARE(counts({1'000'000}, 8), Dims());
    QCOMPARE(counts({8, 0}, 8), Dims());
  }
};

FUSESCOPE_SUITE(TestAssignment);

}  // namespace
}  // namespace fusescope

#include "assignment_test.moc"
