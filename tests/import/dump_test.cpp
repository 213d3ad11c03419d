#include <QDir>
#include <QProcess>
#include <QTemporaryDir>
#include <fstream>

#include <absl/strings/match.h>

#include "engine/hlo/printer.h"
#include "engine/hlo/verifier.h"
#include "engine/import/dump/dump_files.h"
#include "engine/import/dump/matching.h"
#include "engine/import/dump/reports.h"
#include "engine/import/proto/module_text.h"
#include "engine/kernel/kernel_list.h"
#include "tests/support/modules.h"
#include "tests/support/paths.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using testing::idOf;
using testing::parseOrDie;

std::shared_ptr<const Source> openOrDie(const std::string& path) {
  const auto source = openSource(path);
  if (!source.ok()) qFatal("%s", source.status().ToString().c_str());
  return *source;
}

// Without regard to the order of computations.
QStringList linesOf(const Module& module) {
  QStringList lines = QString::fromStdString(printModule(module, {.literalElementLimit = 10})).split('\n');
  lines.sort();
  return lines;
}

}  // namespace

class TestDump : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void initTestCase();
  void listsModulesLargestFirst();
  void opensTheUsersFunctionBeforeJaxsOwn();
  void readsFileNames_data();
  void readsFileNames();
  void stepsEqualTheirFiles();
  void protosEqualTexts();
  void findsProtoInWrappers();
  void readsShardedProto();
  void keepsOnlyTheLatestRun();
  void knowsWherePassesWereNotDumped();
  void takesConstantsFromProto();
  void readsLaunches();
  void countsSharedMemoryInPtx();
  void readsBuffers();
  void replaysStepLog();
  void followsInstructionToItsKernel();
  void tellsGuessesFromNames();
  void leavesOutDamagedSnapshot();
  void refusesDamagedArchive();

 private:
  QTemporaryDir unpacked_;
  std::shared_ptr<const Source> small_, gpu_;
  Trace trace_;
};

void TestDump::initTestCase() {
  const std::string small = testing::fixturePath("import/small.tar.xz");
  QCOMPARE(QProcess::execute("tar", {"xf", QString::fromStdString(small), "-C", unpacked_.path()}), 0);
  small_ = openOrDie(small);
  gpu_ = openOrDie(testing::fixturePath("import/gpu_h100.tar.xz"));
  trace_ = gpu_->loadTrace(0, {}).value();
}

void TestDump::listsModulesLargestFirst() {
  const auto folder = openOrDie(unpacked_.path().toStdString());
  QCOMPARE(small_->modules.size(), 5);
  QVERIFY(std::ranges::is_sorted(small_->modules, std::greater(), &SourceModule::bytes));
  QVERIFY(std::ranges::equal(small_->modules, folder->modules, {}, &SourceModule::name, &SourceModule::name));
  QCOMPARE(small_->modules[0].target, "cpu");
  QCOMPARE(trace_.target, "h100");
  QCOMPARE(trace_.size(), 101);
  QCOMPARE(trace_[65].pass, "priority-fusion");
  QCOMPARE(trace_[65].dump->pipeline, "fusion");
  QCOMPARE(gpu_->modules[0].findSnapshot("64").value_or(-1), 65);
  QCOMPARE(gpu_->modules[0].findSnapshot("final").value_or(-1), 100);
}

void TestDump::opensTheUsersFunctionBeforeJaxsOwn() {
  const QTemporaryDir folder;
  const auto dump = [&](const std::string& module, const std::string& innermost, int size) {
    std::ofstream(folder.path().toStdString() + "/" + module + ".before_optimizations.txt")
        << "HloModule m\n\nFunctionNames\n1 \"<module>\"\n2 \"" << innermost << "\"\n\nFileLocations\n"
        << std::string(size, ' ');
    return openOrDie(folder.path().toStdString())->modules.front().name;
  };
  QCOMPARE(dump("module_1.jit__normal", "main", 900), "module_1.jit__normal");
  QCOMPARE(dump("module_2.jit__lambda", "main.<locals>.<lambda>", 100), "module_2.jit__lambda");
  QCOMPARE(dump("module_3.jit__step", "Trainer._step", 200), "module_3.jit__step");
}

void TestDump::readsFileNames_data() {
  QTest::addColumn<QString>("names");
  QTest::addColumn<QString>("expected");
  QTest::newRow("dots everywhere") << "module_0001.f.1234.0007.a.b.after_c.1.before_d.txt"
                                   << "module_0001.f.1234: a.b/c.1 cpu;";
  QTest::newRow("numeric order") << "module_1.f.10000.p.after_b.txt module_1.f.9999.p.after_a.txt"
                                 << "module_1.f: p/a p/b cpu;";
  QTest::newRow("timestamp") << "17.module_0002.f.sm_8.0_gpu_after_optimizations.hlo.pb.gz"
                             << "17.module_0002.f: /final a100;";
  QTest::newRow("name left out") << "module_3.f.before_optimizations.txt module_3.0000.p.after_a.before_b.txt"
                                 << "module_3.f: /input p/a cpu;";
  QTest::newRow("two runs") << "module_3.f.after_optimizations.txt module_3.g.after_optimizations.txt"
                            << "module_3.f: /final cpu;module_3.g: /final cpu;";
  QTest::newRow("reports only") << "module_3.f.1234.after_spmd_partitioner.txt module_3.f.thunk_sequence.txt module_."
                                << "";
}

void TestDump::readsFileNames() {
  QFETCH(QString, names);
  QFETCH(QString, expected);
  std::vector<StoredFile> files;
  for (const QString& name : names.split(' ')) files.push_back({name.toStdString()});
  std::string found;
  for (const dump::ModuleFiles& each : dump::groupFiles(files)) {
    absl::StrAppend(&found, each.module.name, ":");
    for (const DumpSnapshot& step : each.module.snapshots) absl::StrAppend(&found, " ", step.pipeline, "/", step.pass);
    absl::StrAppend(&found, " ", each.module.target, ";");
  }
  QCOMPARE(found.c_str(), expected);
}

void TestDump::stepsEqualTheirFiles() {
  for (int i = 0; i < trace_.size(); ++i) {
    const Step& step = trace_[i];
    QVERIFY(step.dump->problems.empty());
    VERIFY_OK(verify(step.module));
    QCOMPARE(linesOf(step.module), linesOf(gpu_->load(0, i).module.value()));
    for (const auto [from, to] : step.provenance.links)
      QVERIFY(trace_[i - 1].module.contains(from) && step.module.contains(to));
  }
  QVERIFY(trace_[60].module.sharesInstruction(trace_[10].module, idOf(trace_.input(), "x.1")));
}

void TestDump::protosEqualTexts() {
  const QFileInfoList protos = QDir(unpacked_.filePath("small")).entryInfoList({"*.hlo.pb"});
  QVERIFY(protos.size() > 100);
  for (const QFileInfo& proto : protos) {
    const auto lines = [](const QString& path) {
      // The header's key for the layouts holds the text's own comments and spacing.
      Module module = openOrDie(path.toStdString())->load(0, 0).module.value();
      module.header.others.clear();
      return linesOf(module);
    };
    QCOMPARE(lines(proto.filePath()), lines(proto.filePath().replace(".hlo.pb", ".txt")));
  }
}

void TestDump::findsProtoInWrappers() {
  std::string bytes = testing::readFixture("import/module_proto.pb");
  const std::string text = printModule(testing::loadFixture("import/as_text.hlo"), {.metadata = false});
  QVERIFY(!protoToText(bytes.substr(0, bytes.size() / 2)).ok());
  for (int wrappers = 0; wrappers < 3; ++wrappers) {
    QCOMPARE(printModule(parseOrDie(protoToText(bytes).value()), {.metadata = false}), text);
    bytes.insert(0, {'\n', static_cast<char>(bytes.size() % 128 + 128), static_cast<char>(bytes.size() / 128)});
  }
}

void TestDump::readsShardedProto() {
  const Module module = parseOrDie(protoToText(testing::readFixture("import/sharded.pb")).value());
  QCOMPARE(module[idOf(module, "p")].attributes.text(Attr::ParameterReplication), "{true}");
  // As jaxlib 0.10.2 prints them.
  for (const auto& [name, groups] : {std::pair("r0", "mesh['x'=2,'y'=4] {'y'}"),
                                     {"r1", "mesh['x'=2,'y'=4], device_ids=([4,2]T(1,0)) {'x','y'}"},
                                     {"r2", "mesh['x'=2,'y'=2], device_ids=(0,3,1,2) {'x'}"},
                                     {"r3", "mesh['x'=8] {'x':(2)2}"}}) {
    QCOMPARE(module[idOf(module, name)].attributes.text(Attr::ReplicaGroups), groups);
  }
}

void TestDump::keepsOnlyTheLatestRun() {
  const auto passesWith = [](double stepTime, double finalTime = 101) {
    const std::vector<StoredFile> files{{"module_0000.m.0000.p.after_a.before_b.txt", 1, stepTime},
                                        {"module_0000.m.before_optimizations.txt", 1, 100},
                                        {"module_0000.m.cpu_after_optimizations.txt", 1, finalTime}};
    const dump::ModuleFiles module = dump::groupFiles(files).front();
    return std::pair(module.snapshots.size(), module.note.empty());
  };
  QCOMPARE(passesWith(100.5), std::pair(std::size_t{3}, true));
  QCOMPARE(passesWith(99), std::pair(std::size_t{3}, true));       // As copying leaves it.
  QCOMPARE(passesWith(92, 108), std::pair(std::size_t{3}, true));  // Over a slow link.
  QCOMPARE(passesWith(40, 41), std::pair(std::size_t{3}, true));   // The input was edited.
  QCOMPARE(passesWith(40), std::pair(std::size_t{2}, false));
  const std::vector<StoredFile> mixed{{"module_0000.m.0000.p.after_a.before_b.txt"},
                                      {"module_0000.m.0000.p.after_c.before_d.txt"}};
  QVERIFY(absl::StrContains(dump::groupFiles(mixed).front().note, "several runs"));
}

void TestDump::knowsWherePassesWereNotDumped() {
  std::vector<StoredFile> files;
  for (const char* name : {"before_optimizations", "0000.p.after_a.before_fusion", "0001.p.after_fusion.before_b",
                           "0002.p.after_c.before_copy", "0003.copy.after_adding", "0004.p.after_copy.before_d",
                           "cpu_after_optimizations"})
    files.push_back({absl::StrCat("module_0000.m.", name, ".txt")});
  const dump::ModuleFiles filtered = dump::groupFiles(files).front();
  std::string gaps;
  for (const DumpSnapshot& each : filtered.module.snapshots) gaps += each.followsGap ? '?' : '-';
  QCOMPARE(gaps, "-?-?--?");
  QVERIFY(std::ranges::none_of(gpu_->modules[0].snapshots, &DumpSnapshot::followsGap));
}

void TestDump::takesConstantsFromProto() {
  const int module = small_->findModule("softmax").value();
  const auto isElided = [](const Module& of) { return absl::StrContains(printModule(of), "{...}"); };
  QVERIFY(isElided(small_->loadTrace(module, {{0}})->input()));
  QVERIFY(!isElided(small_->load(module, 0).module.value()));
}

void TestDump::readsLaunches() {
  const Step& last = trace_.last();
  QCOMPARE(last.dump->thunks.size(), 15);
  QCOMPARE(listKernels(last.module).size(), 15);
  for (const InstrId kernel : listKernels(last.module)) QVERIFY(last.dump->thunkOf(kernel) != nullptr);
  const DumpThunk& gemm = *last.dump->thunkOf(idOf(last.module, "gemm_fusion_dot.9"));
  QCOMPARE(gemm.grid[0], 1536);
  QCOMPARE(gemm.threads[0], 64);
  QCOMPARE(gemm.sharedBytes(), 1024);
  QVERIFY(absl::StrContains(*gemm.ptx, ".entry gemm_fusion_dot_9("));
  QCOMPARE(last.dump->thunkOf(idOf(last.module, "input_transpose_fusion"))->sharedBytes(), 4224);
  QCOMPARE(last.dump->thunkOf(idOf(last.module, "custom-call.3"))->kind, "kCublasLtMatmul");
}

void TestDump::countsSharedMemoryInPtx() {
  std::vector<DumpThunk> thunks = {{.kernel = "a"}, {.kernel = "b"}, {.kernel = "c"}};
  dump::attachPtx(
      ".shared .align 4 .b8 tile[100];\n.visible .entry a(\n) {\n\t.shared .align 1 .b8 flag[1];\n"
      "\tmov.u64 %rd1, tile;\n}\n.visible .entry b(\n) {\n\t.shared .f32 x;\n\tld.shared.f32 %f1, [x];\n}\n",
      thunks);
  QCOMPARE(thunks[0].staticSharedBytes, 104);
  QCOMPARE(thunks[1].staticSharedBytes, 4);
  QVERIFY(!thunks[2].staticSharedBytes && !absl::StrContains(*thunks[0].ptx, "entry b"));
}

void TestDump::readsBuffers() {
  const Step& gpu = trace_.last();
  QCOMPARE(gpu.dump->totalBytes, 36309640);
  QCOMPARE(gpu.buffers->tempBytes, 35389968);
  QCOMPARE(gpu.buffers->slice(idOf(gpu.module, "get-tuple-element.3")).offset, 33685504);
  const Trace loop = small_->loadTrace(small_->findModule("running_sum").value(), {}).value();
  QCOMPARE(loop.last().dump->totalBytes, 788);
  QCOMPARE(loop.last().buffers->tempBytes, 260);
  const auto& blocks = gpu.memory->blocks;
  QVERIFY(blocks.size() > 25);
  for (const MemoryReport::Block& a : blocks) {
    const auto overlaps = [&](const MemoryReport::Block& b) {
      return a.slice.allocation == b.slice.allocation && a.begin < b.end && b.begin < a.end &&
             a.slice.offset < b.slice.offset + b.slice.size && b.slice.offset < a.slice.offset + a.slice.size;
    };
    QCOMPARE(std::ranges::count_if(blocks, overlaps), 1);
  }
  QVERIFY(absl::StrContains(dump::readBuffers("allocation 0: size 4:", gpu.module).status().message(), "cut short"));
  QVERIFY(!dump::readBuffers("allocation 0: size 4:\n value: <1 x.1 @0> (size=8,offset=0): f32[2]", gpu.module).ok());
}

void TestDump::replaysStepLog() {
  const Module& before = trace_[64].module;
  const FusionLog& log = *trace_[65].fusion;
  std::size_t grown = 0;
  for (const InstrId id : listKernels(trace_[65].module)) {
    grown += !before.contains(id) || !trace_[65].module.sharesInstruction(before, id);
  }
  QVERIFY(groupsAfter(log, log.decisions.size()).size() <= grown);
  const auto slice = std::ranges::find(log.decisions, idOf(before, "gemm_fusion_dot.9"), &Decision::producer);
  QCOMPARE(slice->verdict.reason, Reason::Unfusible);
  QVERIFY(absl::StrContains(describe(slice->verdict, before, slice->producer, slice->consumer),
                            "\"the producer is not fusible\""));

  const Module chain = parseOrDie("m { p = f32[] parameter(0) a = abs(p) b = negate(a) c = add(a, b) }");
  const FusionLog small = dump::readStepLog(R"(
      fusion_steps { update_priority { producer_name: "a" us_fused: 1 us_unfused: 3 } }
      fusion_steps { fusion { producer_name: "b" consumer_name: "c" fusion_name: "fusion.1" } }
      fusion_steps { update_priority { producer_name: "a" us_fused: 5 us_unfused: 4 } }
      fusion_steps { fusion { producer_name: "a" consumer_name: "fusion.1" fusion_name: "fusion.1" } })",
                                            chain)
                              .value();
  QCOMPARE(small.decisions.size(), 2);
  QCOMPARE(small.decisions[1].consumer, idOf(chain, "c"));
  QVERIFY(!small.decisions[1].producerRemains);
  QVERIFY(absl::StrContains(small.decisions[1].verdict.evidence->xlaWords, "saving of 1.00 us"));
}

void TestDump::followsInstructionToItsKernel() {
  const Module& last = trace_.last().module;
  for (const auto& [name, opcode] : {std::pair("tanh.1", Opcode::Tanh), std::pair("exp.1", Opcode::Exponential)}) {
    const std::vector<InstrId> heirs = trace_.follow(idOf(trace_.input(), name), 0, trace_.size() - 1);
    QCOMPARE(std::ranges::count(heirs, opcode, [&](InstrId id) { return last[id].opcode; }), 1);
  }
}

void TestDump::tellsGuessesFromNames() {
  const Module before = parseOrDie("m { p = f32[] parameter(0) a = abs(p) b = negate(a) c = add(b, p) }");
  const dump::Match match = dump::matchSnapshots(before, parseOrDie(R"(
      f { q = f32[] parameter(0) a = abs(q) other = negate(a) }
      m { p = f32[] parameter(0) fused = f32[] fusion(p), kind=kLoop, calls=f  k = copy(p) c = add(fused, k) })"));
  const auto link = [&](const char* from, const char* to) {
    const Provenance::Link wanted{idOf(before, from), idOf(match.module, to)};
    if (!std::ranges::binary_search(match.provenance.links, wanted)) return "none";
    return std::ranges::binary_search(match.guesses, wanted) ? "guess" : "name";
  };
  QCOMPARE(link("a", "a"), "name");
  QCOMPARE(link("b", "other"), "guess");
  QCOMPARE(link("b", "fused"), "guess");
  QCOMPARE(link("p", "k"), "guess");
  QCOMPARE(match.provenance.changed, std::vector{idOf(before, "c")});
}

void TestDump::leavesOutDamagedSnapshot() {
  const QTemporaryDir folder;
  for (const auto& [name, text] : {std::pair("before_optimizations", "m { p = f32[] parameter(0) }"),
                                   std::pair("0000.p.after_a.before_b", "m { p = f32[] param"),
                                   std::pair("cpu_after_optimizations", "m { q = f32[] parameter(0) }")}) {
    QFile file(folder.filePath(QString("module_0000.m.%1.txt").arg(name)));
    QVERIFY(file.open(QIODevice::WriteOnly) && file.write(text) > 0);
  }
  const Trace trace = openOrDie(folder.path().toStdString())->loadTrace(0, {}).value();
  QCOMPARE(trace.size(), 2);
  QCOMPARE(trace.last().dump->skipped, 1);
  QVERIFY(absl::StrContains(trace.last().dump->problems.at(0), "before_b.txt:1:"));
}

void TestDump::refusesDamagedArchive() {
  const std::string whole = testing::readFixture("import/small.tar.xz");
  const auto cut = openBytes({"cut", whole.substr(0, whole.size() / 2)});
  QVERIFY(absl::StrContains(cut.status().message(), "cannot be unpacked"));
}

FUSESCOPE_SUITE(TestDump);

}  // namespace fusescope

#include "dump_test.moc"
