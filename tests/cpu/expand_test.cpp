// What `stitch` writes anew for the CPU, on seeded shapes, against the interpreter.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "engine/hlo/printer.h"
#include "engine/kernel/cost/time_model.h"
#include "engine/kernel/kernel_list.h"
#include "host_run.h"
#include "tests/support/draw.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using testing::arrayOf;
using testing::Draw;

std::string randomTransform(Draw& draw) {
  Dims lengths = {draw.oneOf({1, 2, 7, 12, 16, 17, 26, 33, 64, 100, 210, 256, 1000, 2048, 4096, 6000})};
  while (lengths.size() < 3 && product(lengths) < 300 && draw.coin()) lengths.push_back(draw.oneOf({3, 8, 19, 20}));
  Dims dims = lengths;
  dims.insert(dims.begin(), product(lengths) > 2048 ? draw.oneOf({1, 3}) : draw.oneOf({1, 5, 16, 37}));
  const bool wide = draw.oneOf({false, false, true});
  const std::string type = draw.oneOf({"FFT", "IFFT", "RFFT", "IRFFT"});
  if (type == "IRFFT") dims.back() = dims.back() / 2 + 1;
  const char* element = type == "RFFT" ? (wide ? "f64" : "f32") : wide ? "c128" : "c64";
  return absl::StrCat("x = ", arrayOf(element, dims), " parameter(0) ROOT r = fft(x), fft_type=", type,
                      ", fft_length={", absl::StrJoin(lengths, ","), "}");
}

std::string randomSort(Draw& draw) {
  Dims dims = {draw.oneOf({1, 3}), draw.oneOf({17, 31, 32, 100, 513, 2048, 5000})};
  if (draw.oneOf({false, false, true})) {
    return absl::StrCat("x = ", arrayOf(draw.oneOf({"f32", "bf16", "s32"}), dims),
                        " parameter(0) ROOT r = topk(x), k=", dims[1] / 3, ", largest=", draw.flag());
  }
  const int along = draw.oneOf({0, 1});
  if (along == 0) std::ranges::reverse(dims);
  return absl::StrCat("k = ", arrayOf("s32", dims), " parameter(0) v = ", arrayOf("f32", dims),
                      " parameter(1) ROOT r = sort(k, v), dimensions={", along, "}, is_stable=true, to_apply=byKey");
}

// With many equal keys, so that the order of ties counts.
std::string randomEndOfSort(Draw& draw) {
  const std::int64_t length = draw.oneOf({200, 1001});
  const auto start = draw.oneOf<std::int64_t>({0, 2, length - 5, length - 3, 50});
  return absl::StrReplaceAll(
      R"(k = s32[2,3,#N] parameter(0) v = f32[2,3,#N] parameter(1)
      s = sort(k, v), dimensions={2}, is_stable=true, to_apply={ a = s32[] parameter(0) b = s32[] parameter(1)
        c = f32[] parameter(2) d = f32[] parameter(3) three = s32[] constant(3) p = divide(a, three) q = divide(b, three)
        r = compare(p, q), direction=#D }
      keys = get-tuple-element(s), index=0 values = get-tuple-element(s), index=1
      turned = reverse(values), dimensions={#R} some = slice(turned), slice={[0:2], [1:3], [#S]}
      few = slice(keys), slice={[0:2], [0:3], [#S]} ROOT r = tuple(some#F))",
      {{"#N", absl::StrCat(length)},
       {"#D", draw.oneOf({"LT", "GT"})},
       {"#R", draw.oneOf({"0", "2"})},
       {"#F", draw.oneOf({"", "", ", few"})},
       {"#S", absl::StrCat(start, ":", start + 3)}});
}

std::string randomTransposedConvolution(Draw& draw) {
  const auto pair = [&](std::initializer_list<const char*> choices) {
    const char* first = draw.oneOf(choices);
    return absl::StrCat(first, "x", draw.oneOf(choices));
  };
  const std::int64_t height = draw.oneOf({1, 2, 3, 4, 5, 6});
  const std::int64_t groups = draw.oneOf({1, 1, 2});
  std::string window = absl::StrCat("size=", height, "x3 pad=", pair({"0_0", "2_1", "-1_3", "4_-1"}));
  absl::StrAppend(&window, " lhs_dilate=", pair({"1", "2", "2", "3"}));
  absl::StrAppend(&window, " stride=", pair({"1", "1", "1", "2"}));
  absl::StrAppend(&window, " rhs_reversal=", pair({"0", "1"}));
  return absl::StrCat("x = f32[2,7,6,8] parameter(0) w = ", arrayOf("f32", {height, 3, 8 / groups, 6}),
                      " parameter(1) ROOT r = convolution(x, w), window={", window,
                      "}, dim_labels=b01f_01io->b01f, feature_group_count=", groups);
}

std::string randomComplexProduct(Draw& draw) {
  const char* use =
      draw.oneOf({"c64[5] reduce(x, one), dimensions={1}", "reduce-window(x, one), window={size=1x#N pad=0_0x#M_0}",
                  "scatter(x, s32[5,1] parameter(1), x), update_window_dims={1}, inserted_window_dims={0}, "
                  "scatter_dims_to_operand_dims={0}, index_vector_dim=1"});
  const std::int64_t length = draw.oneOf({3, 40, 100});
  return absl::StrReplaceAll(
      absl::StrCat("p = c64[5,#N] parameter(0) x = sign(p) one = c64[] constant((1, 0)) ROOT r = ", use,
                   ", to_apply={ a = c64[] parameter(0) b = c64[] parameter(1) s = multiply(a, b) }"),
      {{"#N", absl::StrCat(length)}, {"#M", absl::StrCat(length - 1)}});
}

std::string randomIntegerDot(Draw& draw) {
  const std::int64_t rows = draw.oneOf({5, 24, 101});
  const std::int64_t columns = draw.oneOf({9, 64, 150});
  const std::int64_t depth = draw.oneOf({97, 128, 2301});
  const auto anyBits = [&](int number, DimSpan dims) {
    const char* type = draw.oneOf({"s8", "s8", "u8", "s16", "u16"});
    return absl::StrReplaceAll(
        "p@ = s32# parameter(@) q@ = multiply(p@, p@) c@ = multiply(q@, p@) v@ = $# convert(c@) ",
        {{"@", absl::StrCat(number)}, {"#", arrayOf("", dims)}, {"$", type}});
  };
  const bool transposed = draw.coin();
  const std::string left = anyBits(0, {rows, depth});
  return absl::StrCat(left, anyBits(1, transposed ? Dims{columns, depth} : Dims{depth, columns}),
                      "ROOT r = ", arrayOf("s32", {rows, columns}),
                      " dot(v0, v1), lhs_contracting_dims={1}, rhs_contracting_dims={", transposed ? 1 : 0, "}");
}

std::string randomScatterAdd(Draw& draw) {
  const std::int64_t count = draw.oneOf({500, 20'000, 35'007});
  const std::int64_t width = draw.oneOf({1, 3, 9});
  return absl::StrCat("t = ", arrayOf("f32", {draw.oneOf({60, 200}), width}),
                      " parameter(0) i = ", arrayOf("s32", {count, 1}),
                      " parameter(1) u = ", arrayOf("f32", {count, width}),
                      " parameter(2) w = tanh(u) ROOT r = scatter(t, i, w), update_window_dims={1}, "
                      "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add");
}

// Its state has a short last dimension, and arrives as a transpose.
std::string randomLoop(Draw& draw) {
  const std::int64_t rows = draw.oneOf({200, 333, 50'000});
  const std::int64_t width = draw.oneOf({2, 3, 4, 9});
  return absl::StrReplaceAll(
      R"(x = @[#W,#R] parameter(0) t = $S{0,1} transpose(x), dimensions={1,0} first = tuple(s32[] constant(0), t, t)
      last = (s32[], $S, $S{0,1}) while(first),
        condition={ s = (s32[], $S, $S) parameter(0) i = get-tuple-element(s), index=0
                    more = compare(i, s32[] constant(#T)), direction=LT },
        body={ s = (s32[], $S, $S) parameter(0) i = get-tuple-element(s), index=0 v = get-tuple-element(s), index=1
               fixed = get-tuple-element(s), index=2 turned = reverse(v), dimensions={1} e = exponential(fixed)
               w = $S add($S negate(turned), e) j = add(i, s32[] constant(1)) next = tuple(j, w, fixed) }
      ROOT r = $S get-tuple-element(last), index=1)",
      {{"$S", arrayOf(rows < 300 ? "c64" : "f32", {rows, width})},
       {"@", rows < 300 ? "c64" : "f32"},
       {"#W", absl::StrCat(width)},
       {"#R", absl::StrCat(rows)},
       {"#T", absl::StrCat(draw.oneOf({0, 3, 7, 13}))}});
}

// A recurrent layer, whose weights are the same on every trip.
std::string randomRecurrence(Draw& draw) {
  return absl::StrReplaceAll(
      R"(x = $X parameter(0) given = $W parameter(1) first = tuple(s32[] constant(0), x, given)
      ROOT r = (s32[], $X, $W) while(first),
        condition={ s = (s32[], $X, $W) parameter(0) i = get-tuple-element(s), index=0
                    more = compare(i, s32[] constant(#T)), direction=LT },
        body={ s = (s32[], $X, $W) parameter(0) i = get-tuple-element(s), index=0 v = get-tuple-element(s), index=1
               w = get-tuple-element(s), index=2 c = $W broadcast(f32[] constant(0.03)), dimensions={}
               small = multiply(w, c) d = dot(v, small), lhs_contracting_dims={1}, rhs_contracting_dims={#D}
               j = add(i, s32[] constant(1)) next = tuple(j, $X cosine(d), w) })",
      {{"$X", absl::StrCat("f32[", draw.oneOf({1, 7, 40}), ",#N]")},
       {"$W", "f32[#N,#N]"},
       {"#D", draw.oneOf({"0", "1"})},
       {"#T", draw.oneOf({"2", "6", "7"})}});
}

std::string randomRecurrenceOfAnyWidth(Draw& draw) {
  const std::string body = randomRecurrence(draw);
  return absl::StrReplaceAll(body, {{"#N", draw.oneOf({"50", "128", "320"})}});
}

// So small that its trips run in one function, and more of them than one call of that takes.
std::string randomTinyLoop(Draw& draw) {
  const std::string width = draw.oneOf({"1", "3", "13", "64", "65"});
  return absl::StrReplaceAll(
      R"(x = s32[3] parameter(0) all = s32[700,3] parameter(1) first = tuple(s32[] constant(0), x, all)
      ROOT r = $S while(first),
        condition={ s = $S parameter(0) i = get-tuple-element(s), index=0
                    more = compare(s32[] multiply(i, i), s32[] constant(#T)), direction=LT },
        body={ s = $S parameter(0) i = get-tuple-element(s), index=0 v = get-tuple-element(s), index=1
               kept = get-tuple-element(s), index=2 turned = reverse(v), dimensions={0} o = s32[] constant(0)
               row = dynamic-slice(kept, i, o), dynamic_slice_sizes={1,3} w = add(turned, s32[3] reshape(row))
               more = dynamic-update-slice(kept, s32[1,3] reshape(v), i, o) j = add(i, s32[] constant(1))
               next = tuple(j, w, more) })",
      {{"$S", absl::StrCat("(s32[], s32[", width, "], s32[700,", width, "])")},
       {"3]", width + "]"},
       {"3}", width + "}"},
       {"#T", draw.oneOf({"0", "1", "65536", "65537", "400000"})}});
}

std::string randomConvolutions(Draw& draw) {
  const std::int64_t in = draw.oneOf({3, 8, 20});
  const std::int64_t out = draw.oneOf({2, 16, 35});
  const std::int64_t size = draw.oneOf({7, 12, 30});
  return absl::StrCat("x = ", arrayOf("f32", {2, in, size, size + 1}),
                      " parameter(0) w = ", arrayOf("f32", {out, in, 3, 3}),
                      " parameter(1) h = convolution(x, w), window={size=3x3 pad=1_1x1_1 ",
                      draw.oneOf({"", "stride=2x2", "lhs_dilate=2x2"}), "}, dim_labels=bf01_oi01->bf01 a = abs(h) ",
                      "ROOT r = convolution(a, w), window={size=3x3}, dim_labels=bf01_io01->bf01");
}

// The counter's low half is about to wrap.
std::string randomBits(Draw& draw) {
  const std::string state = draw.oneOf({"u64[2]", "u64[3]"});
  return absl::StrCat("x = ", state, " parameter(0) s = not(x) ROOT r = (", state, ", ",
                      arrayOf(draw.oneOf({"u8", "u32", "s32", "u64"}), draw.oneOf({Dims{}, Dims{7, 3}, Dims{50, 40}})),
                      ") rng-bit-generator(s), algorithm=", draw.oneOf({"rng_default", "rng_philox"}));
}

struct Family {
  const char* name;
  std::string (*body)(Draw&);
  int seeds;
};
const std::array<Family, 12> kFamilies = {{{"transforms", randomTransform, 30},
                                           {"ends of sorts", randomEndOfSort, 14},
                                           {"transposed convolutions", randomTransposedConvolution, 30},
                                           {"complex products", randomComplexProduct, 8},
                                           {"sorts", randomSort, 12},
                                           {"integer dots", randomIntegerDot, 10},
                                           {"scatter-adds", randomScatterAdd, 8},
                                           {"loops", randomLoop, 12},
                                           {"recurrences", randomRecurrenceOfAnyWidth, 12},
                                           {"tiny loops", randomTinyLoop, 16},
                                           {"convolutions", randomConvolutions, 8},
                                           {"random bits", randomBits, 6}}};

Module stitched(const std::string& body, const char* target = "cpu") {
  const Options options{.target = target, .heuristic = "stitch"};
  return runPipeline(testing::parseOrDie(testing::moduleWith(body)), options)->last().module;
}

}  // namespace

class TestExpand : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void agreesOnRandomShapes_data() {
    QTest::addColumn<int>("number");
    for (int number = 0; number < std::ssize(kFamilies); ++number) QTest::newRow(kFamilies[number].name) << number;
  }

  void agreesOnRandomShapes() {
    QFETCH(const int, number);
    const Family& family = kFamilies[number];
    for (int seed = 0; seed < testing::seedsOr(family.seeds); ++seed) {
      Draw draw(seed);
      const std::string body = family.body(draw);
      const std::string fault = testing::checkAgainstInterpreter(testing::moduleWith(body), {.heuristic = "stitch"});
      QVERIFY2(fault.empty(), absl::StrCat("seed ", seed, ": ", fault, "\n", body).c_str());
    }
  }

  void hasCodeFor_data() {
    QTest::addColumn<QString>("body");
    const QString operands = "x = c64[40,30] parameter(0) y = c64[40,30] parameter(1) ";
    for (const char* expression : {"multiply(x, y)",
                                   "divide(x, y)",
                                   "power(x, y)",
                                   "abs(x)",
                                   "sign(x)",
                                   "exponential(x)",
                                   "log(x)",
                                   "sqrt(x)",
                                   "rsqrt(x)",
                                   "sine(x)",
                                   "cosine(x)",
                                   "tanh(x)",
                                   "tan(x)",
                                   "logistic(x)",
                                   "exponential-minus-one(x)",
                                   "log-plus-one(x)",
                                   "c128[40,30] convert(x)",
                                   "compare(x, y), direction=NE",
                                   "concatenate(x, y), dimensions={1}",
                                   "pad(x, c64[] constant((1, -2))), padding=1_0_1x0_2",
                                   "dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}"})
      QTest::newRow(expression) << operands + "ROOT r = " + expression;
    QTest::newRow("a complex sum") << operands +
                                          "ROOT r = c64[40] reduce(x, c64[] constant((0, 0))), dimensions={1}, "
                                          "to_apply={ a = c64[] parameter(0) b = c64[] parameter(1) s = add(a, b) }";
    QTest::newRow("an infinite divisor") << "x = c64[4] parameter(0) y = c64[4] broadcast(c64[] constant((inf, "
                                            "-inf))), dimensions={} ROOT r = divide(x, y)";
    QTest::newRow("complex copies") << operands +
                                           "z = c64[2,3] broadcast(c64[] constant((0, 0))), dimensions={} "
                                           "s = add(x, y) ROOT r = tuple(x, z, s, s, c64[] constant((1, 2)))";
    QTest::newRow("a scaled transpose")
        << "a = f32[32,90] parameter(0) b = f32[32,10] parameter(1) t = f32[90,32]{0,1} transpose(a), dimensions={1,0} "
           "c = f32[90,32] broadcast(f32[] constant(0.1)), dimensions={} s = f32[90,32] multiply(t, c) "
           "ROOT r = dot(s, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    QTest::newRow("terms in another order")
        << "a = f32[3,20,17] parameter(0) b = f32[3,17,30] parameter(1) "
           "ROOT r = dot(a, b), lhs_contracting_dims={2,0}, rhs_contracting_dims={1,0}";
    QTest::newRow("the transpose of a dot")
        << "a = f32[3,20,9,4] parameter(0) b = f32[20,3,30] parameter(1) d = dot(a, b), lhs_batch_dims={0}, "
           "rhs_batch_dims={1}, lhs_contracting_dims={1}, rhs_contracting_dims={0} ROOT r = transpose(d), "
           "dimensions={0,3,1,2}";
  }

  void hasCodeFor() {
    QFETCH(const QString, body);
    QCOMPARE(testing::checkAgainstInterpreter(testing::moduleWith(body.toStdString()), {.heuristic = "stitch"}).c_str(),
             "");
  }

  void computesInNarrowTypes_data() {
    QTest::addColumn<QString>("type");
    for (const char* type : {"f8e5m2", "f8e4m3fn", "f8e4m3b11fnuz", "f8e5m2fnuz", "f8e4m3fnuz", "f8e4m3", "f8e3m4",
                             "f4e2m1fn", "s4", "u4", "s2"})
      QTest::newRow(type) << type;
  }

  // Every bf16 goes in, and every pair of codes meets. The results are widened, so that they must be equal.
  void computesInNarrowTypes() {
    QFETCH(const QString, type);
    const std::string body = absl::StrReplaceAll(
        "all = u16[65536] iota(), iota_dimension=0 h = bf16[256,256] bitcast-convert(u16[256,256] reshape(all)) "
        "x = $ convert(h) i = u8[256,256] iota(), iota_dimension=0 j = u8[256,256] iota(), iota_dimension=1 "
        "a = $ bitcast-convert(# convert(i)) b = $ bitcast-convert(# convert(j)) "
        "ROOT r = tuple(f64[256,256] convert(x), f64[256,256] convert($ add(a, b)), "
        "f64[256,256] convert($ multiply(a, b)), f64[256,256] convert($ maximum(a, b)), a)",
        {{"$", type.toStdString() + "[256,256]"},
         {"#", absl::StrCat("u", type.toStdString().substr(1, 1), "[256,256]")}});
    QCOMPARE(testing::checkAgainstInterpreter(testing::moduleWith(body), {.heuristic = "stitch"}).c_str(), "");
  }

  void estimatesATransform() {
    const Module module = stitched("x = f32[64,256] parameter(0) ROOT r = fft(x), fft_type=RFFT, fft_length={256}");
    QVERIFY(estimateModule(module, *findBuiltInDevice("cpu")).total.complete);
  }

  void sortsOnlyWhatIsRead_data() {
    QTest::addColumn<QString>("second");
    QTest::addColumn<int>("sorts");
    QTest::newRow("by one key") << "negate(b)" << 0;
    QTest::newRow("by two formulas") << "abs(b)" << 1;
  }

  void sortsOnlyWhatIsRead() {
    QFETCH(const QString, second);
    QFETCH(const int, sorts);
    const Module module = stitched(absl::StrCat(
        "x = s32[4,999] parameter(0) s = sort(x), dimensions={1}, to_apply={ a = s32[] parameter(0) "
        "b = s32[] parameter(1) p = negate(a) q = ",
        second.toStdString(), " r = compare(p, q), direction=LT } ROOT r = slice(s), slice={[0:4], [0:5]}"));
    QCOMPARE(QString::fromStdString(printModule(module)).count(" sort("), sorts);
  }

  // A transpose that starts a loop's state once had the whole array copied on every trip.
  void copiesNoLayoutInALoop() {
    const Module module = stitched(R"(
        x = f32[40,50,60] parameter(0) t = f32[50,40,60]{2,0,1} transpose(x), dimensions={1,0,2}
        first = tuple(s32[] constant(0), t)
        ROOT r = (s32[], f32[50,40,60]{2,0,1}) while(first),
          condition={ s = (s32[], f32[50,40,60]) parameter(0) i = get-tuple-element(s), index=0
                      more = compare(i, s32[] constant(50)), direction=LT },
          body={ s = (s32[], f32[50,40,60]) parameter(0) i = get-tuple-element(s), index=0
                 v = get-tuple-element(s), index=1 j = add(i, s32[] constant(1)) next = tuple(j, v) })");
    for (const InstrId id : listKernels(module))
      QVERIFY2(module[id].parent == module.entry || module[id].shape.isScalar(), printModule(module).c_str());
  }
};

FUSESCOPE_SUITE(TestExpand);

}  // namespace fusescope

#include "expand_test.moc"
