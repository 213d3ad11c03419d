#include <QTemporaryDir>

#include <absl/strings/str_replace.h>

#include "engine/base/whole_file.h"
#include "engine/compare/verification.h"
#include "engine/hlo/printer.h"
#include "engine/kernel/kernel_list.h"
#include "engine/pipeline/pipeline.h"
#include "engine/trace/fusion_replay.h"
#include "engine/workspace/rows.h"
#include "opened.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"
#include "tests/support/suite.h"

namespace fusescope::testing {
namespace {

constexpr const char* kGpuDump = "import/gpu_h100.tar.xz";
constexpr const char* kCpuDump = "import/ledger_scan_dump.tar.xz";

// The pass of the first step that two runs do not share.
std::string firstRerun(const Trace& first, const Trace& second) {
  const auto place = std::ranges::mismatch(first.steps, second.steps).in2;
  return place == second.steps.end() ? "" : (*place)->pass;
}

}  // namespace

class TestWorkspace : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void decidesTargetAndEngine_data() {
    QTest::addColumn<QString>("file");
    QTest::addColumn<Request>("request");
    QTest::addColumn<QString>("decided");
    QTest::addColumn<QString>("note");
    const auto row = [](const char* name, const char* file, const Request& request, const char* decided,
                        const char* note = "") { QTest::newRow(name) << file << request << decided << note; };
    row("text", "field/column_moments.hlo", {}, "fusescope cpu");
    row("compiled", "diff/regression_old.hlo", {}, "dump cpu");
    row("a dump", kGpuDump, {}, "dump h100");
    row("threads", kCpuDump, {{.settings = {{"threads", "1"}, {"cpu_count", "2"}}}}, "dump cpu");
    row("another GPU", kGpuDump, {{"a100"}}, "dump a100", "XLA's plan for h100, with estimates for a100");
    row("another kind", kCpuDump, {{"h100"}}, "fusescope h100", "another kind of device");
    row("a limit", kGpuDump, {{.settings = {{"operand_limit", "9"}}}}, "fusescope h100", "not XLA's");
    row("a snapshot", kGpuDump, {.from = "final"}, "fusescope h100", "snapshot 'final'");
    row("a run", kGpuDump, {.backend = ""}, "fusescope host", "a run needs them");
    row("a simulated run", "field/column_moments.hlo", {.backend = "gpu-sim"}, "fusescope h100");
    row("passes", "field/column_moments.hlo", {{.passes = {{"dce"}}}}, "fusescope cpu",
        "implies copy_operand_limit=none, partitioning=xla, revision=2021, and with that revision budgets=2021");
  }
  void decidesTargetAndEngine() {
    QFETCH(const QString, file);
    QFETCH(const Request, request);
    QFETCH(const QString, decided);
    QFETCH(const QString, note);
    const absl::StatusOr<Result> result = openFixture(file.toStdString())->start(request);
    VERIFY_OK(result);
    QCOMPARE(absl::StrCat(engineName(result->engineUsed), " ", result->options.target.name).c_str(), decided);
    const QString notes = QString::fromStdString(notesOf(*result));
    QVERIFY2(note.isEmpty() ? !notes.contains("passes") : notes.contains(note), qPrintable(notes));
  }

  void replaysFromTheEssentialSnapshots() {
    for (const auto& [dump, replays] : {std::pair(kCpuDump, 1), std::pair(kGpuDump, 2)}) {
      const auto workspace = openFixture(dump);
      const Result result = workspace->run({.snapshots = essentialSnapshots(workspace->source().modules[0])}).value();
      QVERIFY(result.trace.size() < 20);
      QCOMPARE(std::ranges::count_if(result.trace.steps, [](const auto& step) { return replayOf(*step); }), replays);
    }
  }

  void refusesXlasPassesWithOurOptions() {
    QVERIFY(!openFixture(kCpuDump)->start({{.heuristic = "stitch", .engine = Engine::Dump}}).ok());
    QVERIFY(!openExample("softmax")->start({{.engine = Engine::Dump}}).ok());
  }

  void rerunsOnlyWhatAChangeAffects() {
    const auto workspace = openExample("softmax");
    const Trace plain = workspace->run({}).value().trace;
    const auto rerun = [&](const Options& options) {
      return firstRerun(plain, workspace->run({options}).value().trace);
    };
    QCOMPARE(rerun({}), "");
    QCOMPARE(rerun({.settings = {{"threads", "1"}}}), "");
    QCOMPARE(rerun({.settings = {{"scheduler", "list"}}}), "cpu-parallel-tasks");
    QCOMPARE(rerun({.settings = {{"duplication_limit", "2"}}}), "classic-fusion");
    QCOMPARE(rerun({.overrides = {{"sub.7", "exp.1"}}}), "classic-fusion");
    QCOMPARE(rerun({"h100"}), "priority-fusion");
  }

  void givesTheSamePlanWithSharedSteps() {
    const std::vector<Options> all = {{},
                                      {"h100"},
                                      {"a100", "classic"},
                                      {"h100", "stitch"},
                                      {.heuristic = "stitch"},
                                      {.heuristic = "stitch", .settings = {{"cpu_count", "2"}}},
                                      {.settings = {{"partitioning", "xla"}}},
                                      {.settings = {{"may_duplicate", "false"}}},
                                      {.settings = {{"scheduler", "post-order"}}},
                                      {.passes = {{"inline-calls", "classic-fusion"}}}};
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      const auto workspace = openText(randomModule(seed, {.controlFlow = true, .inPlaceUpdates = true}).text);
      std::vector<Result> held;
      for (const Options& options : all) {
        const Trace& shared = held.emplace_back(workspace->run({options}).value()).trace;
        QCOMPARE(printModule(shared.last().module), printModule(runPipeline(shared.input(), options)->last().module));
      }
    }
  }

  void publishesTheFusedGraphFirst() {
    Trace early;
    const Result whole =
        openExample("softmax")->run({}, {.afterFusion = [&](const Trace& trace) { early = trace; }}).value();
    QVERIFY(findStep(early, kFuses) > 0 && findStep(early, kPlansMemory) < 0);
    QCOMPARE(firstRerun(early, whole.trace), "cpu-parallel-tasks");
  }

  void warnsOfARefusedOverride() {
    const Options options{"h100", {}, {}, {{"shared_memory_limit", "20000"}}, {{"moment1", "moment2", true}}};
    const Result result = openExample("column_moments")->run({options}).value();
    QCOMPARE(result.notes.at(0).kind, Note::Kind::Warning);
    QVERIFY(result.notes[0].text.starts_with("--force moment1:moment2 was refused"));
  }

  void compilesAndSavesTheDumpThatItShowed() {
    const QTemporaryDir folder;
    const auto dump = [&](const std::string& opcode) {
      const std::string text = "HloModule f\nENTRY e { x = f32[8] parameter(0)  ROOT y = f32[8] " + opcode + "(x) }";
      return writeFiles(folder.path().toStdString(), {{"module_0001.f.before_optimizations.txt", text},
                                                      {"module_0001.f.cpu_after_optimizations.txt", text}});
    };
    const auto opcodeOf = [](const Result& result) {
      return result.trace.input().rootOf(result.trace.input().entry).opcode;
    };
    VERIFY_OK(dump("sine"));
    const auto workspace = Workspace::open({folder.path().toStdString()}).value();
    QCOMPARE(opcodeOf(workspace->run({}).value()), Opcode::Sine);
    VERIFY_OK(dump("tanh"));
    QCOMPARE(opcodeOf(workspace->run({{.heuristic = "stitch"}}).value()), Opcode::Sine);
    QCOMPARE(opcodeOf(openText(workspace->saveSession({}).value())->run({}).value()), Opcode::Sine);
  }

  void readsADeviceFileOnce() {
    const QTemporaryDir folder;
    const std::string path = folder.filePath("lab.json").toStdString();
    VERIFY_OK(writeFile(path, R"({"like": "a100", "title": "Lab"})"));
    const Result first = openExample("softmax")->run({{path}}).value();
    std::filesystem::remove(path);
    QCOMPARE(first.workspace->run(first).value().options.device()->title, "Lab");
  }

  void addsNoCopyToACompiledModuleInSilence() {
    const std::string text = readFixture("xla/window_update.hlo");
    const Result same = openText(text)->run({}).value();
    QCOMPARE(listKernels(same.trace.last().module).size(), 1);
    QCOMPARE(notesOf(same), "");
    QVERIFY(verifyPlan(same.trace, same.options, {"cpu"})->agrees());
    const Result shifted = openText(absl::StrReplaceAll(text, {{"constant(1)", "constant(2)"}}))->run({}).value();
    QCOMPARE(listKernels(shifted.trace.last().module).size(), 2);
    QVERIFY(absl::StrContains(notesOf(shifted), "is not in the module"));
  }

  void ratesAPlanWhateverMachineCutIt() {
    const auto rated = [](const char* config) {
      const std::string text =
          absl::StrCat("HloModule m, is_scheduled=true\nENTRY e { x = f32[4096,4096] parameter(0)\n",
                       "ROOT y = f32[4096,4096] tanh(x)", config, " }");
      return rate(configurationOf(openText(text)->run({}).value())).figures.estimatedSeconds->value;
    };
    QCOMPARE(rated(R"(, backend_config={"outer_dimension_partitions":["2"]})"), rated(""));
    QCOMPARE(Options({.settings = {{"cpu_count", "2"}}}).device()->title, "2-core CPU");
  }

  void ratesXlasRowAsOurs() {
    const auto workspace = openFixture(kCpuDump);
    const auto rated = [&](const char* cores) {
      const Result result = workspace->start({{.settings = {{"cpu_count", cores}}}}).value();
      const ComparisonRow theirs = rate(xlasRow(result, {}).value());
      const Result kept = workspace->run({result.options, {}, "final"}).value();
      return std::pair(theirs.figures.estimatedSeconds->value,
                       rate(configurationOf(kept)).figures.estimatedSeconds->value);
    };
    const auto [few, fewAsOurs] = rated("1");
    QCOMPARE(few, fewAsOurs);
    QVERIFY(few > rated("16").first);
  }
};

FUSESCOPE_SUITE(TestWorkspace);

}  // namespace fusescope::testing

#include "workspace_test.moc"
