#include "engine/runtime/arguments.h"
#include "engine/runtime/interpreter/interpreter.h"
#include "host_run.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"
#include "tests/support/recorded_cases.h"
#include "tests/support/suite.h"

namespace fusescope {

using testing::HostRun;
using testing::moduleWith;
using testing::runOnHost;

class TestCpuValues : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void agreesWithXla_data() { testing::addRecordedCases(); }
  void agreesWithXla();
  void agreesOnRandomModules();
  void runsLargeKernels_data();
  void runsLargeKernels();
  void runsOnOlderProcessors();
  void threadsChangeNoBit();
  void countsWhatIsInterpreted();
  void sharesEqualKernels();
};

void TestCpuValues::agreesWithXla() {
  QFETCH(QString, name);
  const testing::RecordedCase recorded = testing::loadRecordedCase(name.toStdString());
  for (const char* heuristic : {"classic", "stitch"}) {
    const absl::StatusOr<HostRun> run = runOnHost(recorded.module, recorded.arguments, {.heuristic = heuristic});
    VERIFY_OK(run);
    QCOMPARE(difference(recorded.expected, run->result).c_str(), "");
  }
}

// FUSESCOPE_SEEDS asks for a longer run.
void TestCpuValues::agreesOnRandomModules() {
  const int seeds = std::max(24, qEnvironmentVariableIntValue("FUSESCOPE_SEEDS"));
  for (int seed = 0; seed < seeds; ++seed) {
    const testing::RandomModule random =
        testing::randomModule(seed, {.controlFlow = seed % 2 == 1, .inPlaceUpdates = seed % 3 == 1});
    const Module module = testing::parseOrDie(random.text);
    const absl::StatusOr<Literal> expected = interpret(module, random.arguments);
    VERIFY_OK(expected);
    for (const char* heuristic : {seed % 4 == 0 ? "none" : seed % 4 == 1 ? "priority" : "classic", "stitch"}) {
      const absl::StatusOr<HostRun> run = runOnHost(module, random.arguments, {.heuristic = heuristic});
      const std::string fault =
          run.ok() ? difference(*expected, run->result, testing::randomModuleTolerance) : run.status().ToString();
      QVERIFY2(fault.empty(),
               absl::StrCat("seed ", seed, " under ", heuristic, ": ", fault, "\n", random.text).c_str());
    }
  }
}

// Sizes are large enough for several tasks and tiles, and fit no vector evenly.
void TestCpuValues::runsLargeKernels_data() {
  QTest::addColumn<QString>("body");
  const auto row = [](const char* name, const char* body) { QTest::newRow(name) << body; };
  row("transpose", "x = f32[301,3,203] parameter(0) ROOT r = f32[203,3,301] transpose(x), dimensions={2,1,0}");
  row("layout copy", "x = bf16[333,515]{1,0} parameter(0) ROOT r = bf16[333,515]{0,1} copy(x)");
  row("one narrowed lane is left over",
      "x = bf16[9,80] parameter(0) y = bf16[9,65] parameter(1) z = bf16[9,65] parameter(2) n = s32[] constant(0) ROOT "
      "r "
      "= bf16[9,80] dynamic-update-slice(x, bf16[9,65] subtract(y, z), n, n)");
  row("strided and reversed",
      "x = f32[3001,99] parameter(0) s = f32[3001,33] slice(x), slice={[0:3001],[0:99:3]} t = f32[3001,33] reverse(s), "
      "dimensions={1} ROOT r = add(s, t)");
  row("total",
      "x = f32[300001] parameter(0) ROOT r = f32[] reduce(f32[300001] abs(x), zero), dimensions={0}, to_apply=add");
  row("columns",
      "x = f32[3,1001,131] parameter(0) ROOT r = f32[3,131] reduce(x, lowest), dimensions={1}, to_apply=max");
  row("argmax of rows and of all",
      "x = f32[67,2001] parameter(0) i = s32[67,2001] iota(), iota_dimension=1 n = s32[] constant(0) a = (f32[67], "
      "s32[67]) reduce(x, i, lowest, n), dimensions={1}, to_apply=argmax b = (f32[], s32[]) reduce(x, i, lowest, n), "
      "dimensions={0,1}, to_apply=argmax ROOT r = tuple(a, b)");
  row("pooling and its gradient",
      "x = f32[3,41,41,19] parameter(0) p = f32[3,21,21,19] reduce-window(x, lowest), window={size=1x3x3x1 "
      "stride=1x2x2x1 pad=0_0x1_1x1_1x0_0}, to_apply=max ROOT r = f32[3,41,41,19] select-and-scatter(x, p, zero), "
      "window={size=1x3x3x1 stride=1x2x2x1 pad=0_0x1_1x1_1x0_0}, select=ge, scatter=add");
  row("embedding and its gradient",
      "t = f32[90,301] parameter(0) i = s32[700,1] parameter(1) g = f32[700,301] gather(t, i), offset_dims={1}, "
      "collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,301} ROOT r = f32[90,301] "
      "scatter(t, i, g), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
      "index_vector_dim=1, to_apply=add");
  row("stable sort",
      "k = s32[1237,5] parameter(0) v = f32[1237,5] parameter(1) ROOT r = (s32[1237,5], f32[1237,5]) sort(k, v), "
      "dimensions={0}, is_stable=true, to_apply=byKey");
  row("top few and top many",
      "x = f32[9,1500] parameter(0) a = (f32[9,7], s32[9,7]) topk(x), k=7, largest=true b = (f32[9,700], s32[9,700]) "
      "topk(x), k=700, largest=false ROOT r = tuple(a, b)");
  row("dot",
      "a = f32[131,1103] parameter(0) b = f32[1103,139] parameter(1) ROOT r = f32[131,139] dot(a, b), "
      "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  row("dot of transposes",
      "a = f32[300,277] parameter(0) b = f32[133,300] parameter(1) ROOT r = f32[277,133]{0,1} dot(a, b), "
      "lhs_contracting_dims={0}, rhs_contracting_dims={1}");
  row("batched dot of many dimensions",
      "a = f64[7,3,5,11,6] parameter(0) b = f64[6,13,3,5,7] parameter(1) ROOT r = f64[3,7,11,13,7] dot(a, b), "
      "lhs_batch_dims={1}, rhs_batch_dims={2}, lhs_contracting_dims={2,4}, rhs_contracting_dims={3,0}");
  row("tall bf16 dot",
      "a = bf16[2501,40] parameter(0) b = bf16[40,70] parameter(1) ROOT r = bf16[2501,70] dot(a, b), "
      "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  row("integer dot",
      "a = s32[45,77] parameter(0) b = s32[77,53] parameter(1) ROOT r = s32[45,53] dot(a, b), "
      "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  row("convolution",
      "x = f32[3,21,23,9] parameter(0) w = f32[3,3,9,35] parameter(1) ROOT r = f32[3,11,23,35] convolution(x, w), "
      "window={size=3x3 stride=2x1 pad=1_1x1_1}, dim_labels=b01f_01io->b01f");
  row("dilated convolution, features first",
      "x = f32[2,7,15,15] parameter(0) w = f32[9,7,2,3] parameter(1) ROOT r = f32[2,9,28,11] convolution(x, w), "
      "window={size=2x3 lhs_dilate=2x1 rhs_dilate=1x2}, dim_labels=bf01_oi01->bf01");
  row("update in place",
      "x = f32[700,500] parameter(0) u = f32[301,401] parameter(1) i = s32[] parameter(2) ROOT r = f32[700,500] "
      "dynamic-update-slice(x, f32[301,401] tanh(u), i, i)");
}

void TestCpuValues::runsLargeKernels() {
  QFETCH(QString, body);
  for (const char* heuristic : {"classic", "stitch"}) {
    QCOMPARE(testing::checkAgainstInterpreter(moduleWith(body.toStdString()), {.heuristic = heuristic}).c_str(), "");
  }
}

constexpr const char* kMixedWork =
    "x = f32[203,517] parameter(0) w = f32[517,37] parameter(1) e = f32[203,517] exponential(x) s = f32[203] reduce(e, "
    "zero), dimensions={1}, to_apply=add b = f32[203,517] broadcast(s), dimensions={0} p = divide(e, b) c = f32[517] "
    "reduce(p, zero), dimensions={0}, to_apply=add d = f32[203,37] dot(p, w), lhs_contracting_dims={1}, "
    "rhs_contracting_dims={0} h = f16[203,37] convert(d) ROOT r = tuple(c, f16[203,37] sine(h))";

void TestCpuValues::runsOnOlderProcessors() {
#ifdef __x86_64__
  const Module module = testing::parseOrDie(moduleWith(kMixedWork));
  const std::vector<Literal> arguments = seededArguments(module, 1);
  const Literal expected = *interpret(module, arguments);
  for (const char* processor : {"x86-64", __builtin_cpu_supports("x86-64-v3") ? "x86-64-v3" : "x86-64-v2"}) {
    const absl::StatusOr<HostRun> run = runOnHost(module, arguments, {.heuristic = "stitch"}, processor);
    VERIFY_OK(run);
    QCOMPARE(difference(expected, run->result).c_str(), "");
  }
#else
  QSKIP("Only x86-64 has vector units of several widths.");
#endif
}

void TestCpuValues::threadsChangeNoBit() {
  const Module module = testing::parseOrDie(moduleWith(kMixedWork));
  const std::vector<Literal> arguments = seededArguments(module, 1);
  for (const std::string partitioning : {"xla", "fusescope"}) {
    std::optional<Literal> first;
    for (const char* threads : {"1", "2", "7"}) {
      Options options{.settings = {{"partitioning", partitioning}, {"threads", threads}}};
      if (partitioning == "xla") options.settings["max_parallelism"] = threads;
      const absl::StatusOr<HostRun> run = runOnHost(module, arguments, options);
      VERIFY_OK(run);
      if (!first) first = run->result;
      QVERIFY2(run->result == *first, absl::StrCat(partitioning, " on ", threads, " threads").c_str());
    }
  }
}

void TestCpuValues::countsWhatIsInterpreted() {
  const Module module = testing::parseOrDie(moduleWith(
      "x = f32[3,8]{0,1} parameter(0) z = c64[3,8] complex(x, x) y = f32[3,8] abs(z) ROOT r = f32[3,8] tanh(y)"));
  const std::vector<Literal> arguments = seededArguments(module, 1);
  const absl::StatusOr<HostRun> run = runOnHost(module, arguments, {.heuristic = "none"});
  VERIFY_OK(run);
  QCOMPARE(run->interpretedOps, 2);
  QCOMPARE(difference(*interpret(module, arguments), run->result).c_str(), "");

  const absl::StatusOr<KernelCode> interpreted = generateKernelCode({.module = module}, testing::idOf(module, "z"), {});
  QCOMPARE(interpreted->note.c_str(), "The interpreter runs it, because no code is generated for c64.");
  const absl::StatusOr<KernelCode> generated = generateKernelCode({.module = module}, testing::idOf(module, "r"), {});
  QVERIFY(generated->llvmIr.find("define void @kernel_stage0") != std::string::npos);
  QVERIFY(generated->assembly.find("kernel_stage0:") != std::string::npos);
}

void TestCpuValues::sharesEqualKernels() {
  const Module module =
      testing::parseOrDie(moduleWith("x = f32[40] parameter(0) a = tanh(x) b = tanh(a) c = sine(b) ROOT d = tanh(c)"));
  const absl::StatusOr<CpuReport> report = reportCpuKernels(module, {});
  VERIFY_OK(report);
  std::vector<int> routines;
  for (const CpuReport::Kernel& kernel : report->kernels) routines.push_back(kernel.routine);
  QCOMPARE(routines, (std::vector{0, 0, 1, 0}));
}

FUSESCOPE_SUITE(TestCpuValues);

}  // namespace fusescope

#include "values_test.moc"
