#include <QTextStream>
#include <algorithm>
#include <set>

#include "engine/hlo/printer.h"
#include "engine/trace/copy_log.h"
#include "engine/trace/memory_report.h"
#include "planned_run.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using namespace testing;

constexpr RandomModuleOptions kEverything{.controlFlow = true, .inPlaceUpdates = true};

// The seeds of each row, unless FUSESCOPE_RANDOM_MODULES asks for more.
int seedCount() { return std::max(16, qEnvironmentVariableIntValue("FUSESCOPE_RANDOM_MODULES")); }

std::string faultInReport(const Step& step) {
  const std::vector<MemoryReport::Block>& blocks = step.memory->blocks;
  for (auto a = blocks.begin(); a != blocks.end(); ++a) {
    for (auto b = blocks.begin(); b != a; ++b) {
      const bool meetInMemory = a->slice.allocation == b->slice.allocation &&
                                std::max(a->slice.offset, b->slice.offset) <
                                    std::min(a->slice.offset + a->slice.size, b->slice.offset + b->slice.size);
      if (meetInMemory && a->begin < b->end && b->begin < a->end) {
        return absl::StrCat(step.module[a->instruction].name, " overlaps ", step.module[b->instruction].name);
      }
    }
  }
  if (step.buffers->tempBytes < step.buffers->tempLowerBoundBytes) return "the plan is below its lower bound";
  if (std::ranges::max(step.memory->liveTempBytes) != step.buffers->tempLowerBoundBytes) {
    return "the lower bound is not the top of the curve";
  }
  return "";
}

class TestRandomPlans : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void keepValuesWhenDeadBuffersArePoisoned_data() {
    QTest::addColumn<Options>("options");
    QTest::addColumn<bool>("scheduled");
    QTest::addColumn<int>("firstSeed");
    int seed = 0;
    const auto addRow = [&](const std::string& name, const Options& options, bool scheduled = false) {
      QTest::newRow(name.c_str()) << options << scheduled << (seed += 100'000);
    };
    for (const std::string assigner : {"heap", "colouring"}) {
      addRow(assigner + ", fused", {.settings = {{"buffers", assigner}}});
      addRow(assigner + ", in the order of the text", unfused(assigner), true);
      for (const std::string scheduler : {"list", "depth-first", "post-order"}) {
        Options options = unfused(assigner);
        options.settings["scheduler"] = scheduler;
        addRow(absl::StrCat(assigner, ", ", scheduler), options);
      }
    }
    addRow("multi-output fusions", {.target = "h100", .heuristic = "classic"});
    addRow("priority fusions", {.target = "h100"});
  }
  void keepValuesWhenDeadBuffersArePoisoned() {
    QFETCH(const Options, options);
    QFETCH(const bool, scheduled);
    QFETCH(const int, firstSeed);
    for (int seed = firstSeed; seed < firstSeed + seedCount(); ++seed) {
      const RandomModule random = randomModule(seed, kEverything);
      Module module = parseOrDie(random.text);
      module.header.isScheduled = scheduled;
      const Trace trace = planOrDie(module, options);
      const std::string fault =
          faultInReport(trace.last()) + faultInPlan(trace, random.arguments, !options.passes || seed % 8 == 0);
      if (fault.empty()) continue;
      QTextStream(stderr) << printModule(trace.last().module).c_str();
      QFAIL(absl::StrCat("seed ", seed, ": ", fault).c_str());
    }
  }

  void explainEveryCopyAndNeedNoMore() {
    std::set<CopyRecord::Site> sites;
    for (int seed = 0; seed < 4 * seedCount(); ++seed) {
      const Trace trace = planOrDie(parseOrDie(randomModule(seed, kEverything).text), unfused());
      const Step& step = trace[trace.find("copy-insertion")];
      for (const CopyRecord& copy : step.copies->copies) {
        sites.insert(copy.site);
        const QString cause = QString::fromStdString(describeCause(step.module, copy));
        QVERIFY2(cause.contains(", but ") || cause.contains("change places"), qPrintable(cause));
        QVERIFY2(!cause.contains("is gone"), qPrintable(cause));
      }
      // Printed and read back, the result is a scheduled module that needs nothing.
      const Trace again = planOrDie(parseOrDie(printModule(trace.last().module)), unfused());
      QVERIFY2(!again[again.find("copy-insertion")].changed(), qPrintable(QString("seed %1").arg(seed)));
    }
    using enum CopyRecord::Site;
    for (const CopyRecord::Site site : {InPlace, LoopEntry, LoopBack, BranchResult, Output})
      QVERIFY(sites.contains(site));
  }
};

FUSESCOPE_SUITE(TestRandomPlans);

}  // namespace
}  // namespace fusescope

#include "random_test.moc"
