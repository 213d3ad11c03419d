// What `stitch` does for a GPU only.
#include <absl/strings/str_replace.h>

#include "engine/hlo/compare_literals.h"
#include "engine/hlo/printer.h"
#include "engine/kernel/kernel_list.h"
#include "engine/pipeline/pipeline.h"
#include "engine/runtime/arguments.h"
#include "engine/runtime/interpreter/interpreter.h"
#include "kernels.h"
#include "tests/support/draw.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

Module entryOf(const std::string& body) {
  return testing::parseOrDie(absl::StrCat("HloModule m ENTRY e { ", body, " }"));
}

Module stitchedForGpu(const Module& module) {
  return runPipeline(module, {.target = "h100", .heuristic = "stitch"})->last().module;
}

// The plan must mean what the module does, and all of it must have code that computes that.
std::string faultOfPlan(const Module& module, const Module& planned) {
  const std::vector<Literal> arguments = seededArguments(module, 1);
  return difference(*interpret(module, arguments), *interpret(planned, arguments)) + testing::simulationFault(planned);
}

}  // namespace

class TestGpuStitch : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void fusesShortDots() {
    for (int seed = 0; seed < testing::seedsOr(12); ++seed) {
      testing::Draw draw(seed);
      const std::string body = absl::StrReplaceAll(
          "a = $[3,#K,#M,#J] parameter(0) b = $[#J,#N,3,#K] parameter(1) d = dot(a, b), lhs_batch_dims={0}, "
          "rhs_batch_dims={2}, lhs_contracting_dims={3,1}, rhs_contracting_dims={0,3} ROOT r = multiply(d, d)",
          {{"$", draw.oneOf({"f32", "f64", "c64"})},
           {"#K", draw.oneOf({"1", "2"})},
           {"#J", draw.oneOf({"1", "2"})},
           {"#M", draw.oneOf({"1", "3", "64"})},
           {"#N", draw.oneOf({"1", "2", "37"})}});
      const Module planned = stitchedForGpu(entryOf(body));
      QVERIFY2(printModule(planned).find(" dot(") == std::string::npos, body.c_str());
      const std::string fault = faultOfPlan(entryOf(body), planned);
      QVERIFY2(fault.empty(), absl::StrCat(fault, "\n", body).c_str());
    }
  }

  void startsAShortDotFromZero() {
    const Module module = entryOf(
        "p = f32[2,2] parameter(0) a = abs(p) z = f32[2,2] constant({{-0, -0}, {-0, -0}}) "
        "d = dot(a, z), lhs_contracting_dims={1}, rhs_contracting_dims={0} ROOT r = divide(a, d)");
    QCOMPARE(faultOfPlan(module, stitchedForGpu(module)).c_str(), "");
  }

  void copiesComplexArrays() {
    const Module module = entryOf("x = c128[30,7] parameter(0) s = multiply(x, x) ROOT r = tuple(x, s, s)");
    QCOMPARE(faultOfPlan(module, stitchedForGpu(module)).c_str(), "");
  }

  void hasCodeForRandomBits() {
    const Module module =
        entryOf("s = u64[2] parameter(0) ROOT r = (u64[2], u32[70]) rng-bit-generator(s), algorithm=rng_philox");
    QCOMPARE(faultOfPlan(module, stitchedForGpu(module)).c_str(), "");
  }

  // A thread keeps no tile, so each further step in a kernel multiplies what it loads.
  void keepsLongChainsOfStencilsApart() {
    constexpr int kSteps = 12;
    std::string body = "x0 = f32[1024,1024] parameter(0) z = f32[] constant(0) ";
    for (int step = 0; step < kSteps; ++step) {
      body += absl::StrReplaceAll(
          "u# = pad(x#, z), padding=1_-1x0_0 d# = pad(x#, z), padding=-1_1x0_0 l# = pad(x#, z), padding=0_0x1_-1 "
          "r# = pad(x#, z), padding=0_0x-1_1 v# = add(u#, d#) h# = subtract(l#, r#) x@ = divide(v#, h#) ",
          {{"#", absl::StrCat(step)}, {"@", absl::StrCat(step + 1)}});
    }
    const std::size_t kernels = listKernels(stitchedForGpu(entryOf(body))).size();
    QVERIFY2(kernels >= kSteps / 3 && kernels <= kSteps, absl::StrCat(kernels).c_str());
  }

  void overwritesNoStateByCopying() {
    const Module module = entryOf(R"(x = f32[100,64] parameter(0) first = tuple(s32[] constant(0), x)
        ROOT r = (s32[], f32[100,64]) while(first),
          condition={ s = (s32[], f32[100,64]) parameter(0) i = get-tuple-element(s), index=0
                      more = compare(i, s32[] constant(7)), direction=LT },
          body={ s = (s32[], f32[100,64]) parameter(0) i = get-tuple-element(s), index=0
                 v = get-tuple-element(s), index=1 w = reverse(v), dimensions={0} u = subtract(v, w)
                 j = add(i, s32[] constant(1)) next = tuple(j, u) })");
    const Module planned = stitchedForGpu(module);
    for (const InstrId id : listKernels(planned))
      QVERIFY2(planned[id].parent == planned.entry || planned[id].opcode != Opcode::Copy, printModule(planned).c_str());
    QCOMPARE(faultOfPlan(module, planned).c_str(), "");
  }

  void sharesACostlySumAmongBlocks() {
    std::string body = "x0 = f32[5000] parameter(0) ";
    for (int i = 0; i < 16; ++i) absl::StrAppend(&body, "x", i + 1, " = cosine(x", i, ") ");
    const Module module =
        testing::fusionOf(body + "r = f32[] reduce(x16, f32[] constant(0)), dimensions={0}, to_apply=plus");
    QVERIFY(testing::rootKernel(module).launches.front().blocks() > 1);
    QCOMPARE(testing::simulationFault(module).c_str(), "");
  }
};

FUSESCOPE_SUITE(TestGpuStitch);

}  // namespace fusescope

#include "stitch_test.moc"
