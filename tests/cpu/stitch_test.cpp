#include <random>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "engine/fusion/budgets.h"
#include "engine/hlo/printer.h"
#include "engine/kernel/cost/time_model.h"
#include "engine/kernel/kernel_list.h"
#include "engine/trace/fusion_log.h"
#include "host_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using testing::moduleWith;

// Writes programs on arrays large enough to be tiled. Every value stays near 1 in size, so errors do not grow.
class TiledProgram {
 public:
  explicit TiledProgram(int seed) : random_(seed) {
    constexpr std::array<std::array<std::int64_t, 3>, 8> kSizes = {{{3, 131, 150},
                                                                    {4, 96, 128},
                                                                    {37, 41, 43},
                                                                    {1, 700, 100},
                                                                    {16, 4, 1000},
                                                                    {300, 64, 3},
                                                                    {900, 3, 2},
                                                                    {2, 1500, 9}}};
    const auto& sizes = kSizes[below(kSizes.size())];
    parameter(Dims(sizes.begin(), sizes.end()));
    for (int step = 0; step < 7; ++step)
      grow(values_[values_.size() - 1 - below(std::min<std::size_t>(values_.size(), 3))]);
    results_.push_back(values_.back().name);
  }

  std::string body() const { return absl::StrCat(text_, "ROOT result = tuple(", absl::StrJoin(results_, ", "), ")"); }

 private:
  struct Array {
    std::string name;
    Dims dims;
  };

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  template <class... Parts>
  std::string add(const Dims& dims, const Parts&... parts) {
    std::string name = absl::StrCat("v", count_++);
    absl::StrAppend(&text_, name, " = f32[", absl::StrJoin(dims, ","), "] ", parts..., "\n");
    return name;
  }

  template <class... Parts>
  void keep(const Dims& dims, const Parts&... parts) {
    values_.push_back({add(dims, parts...), dims});
  }

  std::string parameter(const Dims& dims) {
    std::string name = add(dims, "parameter(", parameters_++, ")");
    if (values_.empty()) values_.push_back({name, dims});
    return name;
  }

  std::string scaled(const Dims& dims, const std::string& name, double factor) {
    return add(dims, "multiply(", name, ", ", add(dims, "broadcast(f32[] constant(", factor, ")), dimensions={}"), ")");
  }

  std::string slice(const Array& x, std::int64_t d, std::int64_t start, std::int64_t length) {
    std::vector<std::string> ranges;
    ranges.reserve(3);
    for (std::int64_t i = 0; i < 3; ++i)
      ranges.push_back(i == d ? absl::StrCat("[", start, ":", start + length, "]")
                              : absl::StrCat("[0:", x.dims[i], "]"));
    Dims dims = x.dims;
    dims[d] = length;
    return add(dims, "slice(", x.name, "), slice={", absl::StrJoin(ranges, ","), "}");
  }

  void reduce(const Array& x, bool spreads) {
    const std::int64_t mask = below(3) == 0 ? 1 + below(7) : 4;
    std::array<Dims, 2> parts;
    Dims kept;
    for (std::int64_t d = 0; d < 3; ++d) {
      parts[(mask >> d) & 1].push_back(d);
      if (((mask >> d) & 1) == 0) kept.push_back(x.dims[d]);
    }
    const bool sums = below(2) == 0;
    std::string total = add(kept, "reduce(", add(x.dims, "abs(", x.name, ")"), ", zero), dimensions={",
                            absl::StrJoin(parts[1], ","), "}, to_apply=", sums ? "add" : "max");
    if (sums && (spreads || below(2) == 0))
      total = scaled(kept, total, static_cast<double>(product(kept)) / static_cast<double>(product(x.dims)));
    if (!spreads || below(3) == 0) results_.push_back(total);
    if (spreads)
      keep(x.dims, "subtract(", x.name, ", ",
           add(x.dims, "broadcast(", total, "), dimensions={", absl::StrJoin(parts[0], ","), "}"), ")");
  }

  void stencil(const Array& x, std::int64_t d) {
    const Array costly = {add(x.dims, "sine(", x.name, ")"), x.dims};
    Dims inner = x.dims;
    inner[d] -= 2;
    std::vector<std::string> padding(3, "0_0");
    padding[d] = "1_1";
    const std::string first = slice(costly, d, 0, inner[d]);
    const std::string sum = add(inner, "subtract(", first, ", ", slice(costly, d, 2, inner[d]), ")");
    keep(x.dims, "pad(", sum, ", zero), padding=", absl::StrJoin(padding, "x"));
  }

  // As on a staggered grid: results that are one shorter, which a later stencil reads too.
  void stagger(const Array& x, std::int64_t d) {
    const Array costly = {add(x.dims, "sine(", x.name, ")"), x.dims};
    Dims between = x.dims;
    --between[d];
    const std::string first = slice(costly, d, 0, between[d]);
    keep(between, "subtract(", first, ", ", slice(costly, d, 1, between[d]), ")");
    results_.insert(results_.end(), {costly.name, values_.back().name});
  }

  void multiply(const Array& x) {
    const std::int64_t columns = std::min<std::int64_t>(5 + below(90), 2 * x.dims[2]);
    const bool batched = below(2) == 0;
    const Dims dims = {x.dims[0], x.dims[1], columns};
    const std::string weights = parameter(batched ? Dims{x.dims[0], columns, x.dims[2]} : Dims{x.dims[2], columns});
    const std::string sums =
        add(dims, "dot(", x.name, ", ", weights, "), lhs_contracting_dims={2}, ",
            batched ? "rhs_contracting_dims={2}, lhs_batch_dims={0}, rhs_batch_dims={0}" : "rhs_contracting_dims={0}");
    values_.push_back({scaled(dims, sums, 1 / std::sqrt(static_cast<double>(x.dims[2]))), dims});
  }

  void grow(const Array x) {  // NOLINT(performance-unnecessary-value-param): values_ grows under it.
    const std::int64_t d = below(3);
    const std::int64_t choice = below(13);
    if (choice < 4) {
      reduce(x, choice < 3);
    } else if (choice == 4 && x.dims[d] > 2) {
      stencil(x, d);
    } else if (choice > 10 && x.dims[d] > 2) {
      stagger(x, d);
    } else if (choice == 5) {
      multiply(x);
    } else if (choice == 6) {
      const Dims order = below(2) == 0 ? Dims{1, 0, 2} : Dims{0, 2, 1};
      keep({x.dims[order[0]], x.dims[order[1]], x.dims[order[2]]}, "transpose(", x.name, "), dimensions={",
           absl::StrJoin(order, ","), "}");
    } else if (choice == 7) {
      keep(d == 0 ? Dims{1, x.dims[0] * x.dims[1], x.dims[2]} : Dims{x.dims[1], x.dims[0], x.dims[2]}, "reshape(",
           x.name, ")");
    } else if (choice == 8 && x.dims[d] > 1) {
      const std::int64_t cut = 1 + below(x.dims[d] - 1);
      const std::string tail = slice(x, d, cut, x.dims[d] - cut);
      keep(x.dims, "concatenate(", tail, ", ", slice(x, d, 0, cut), "), dimensions={", d, "}");
    } else {
      const auto other = std::ranges::find(values_, x.dims, &Array::dims)->name;
      keep(x.dims, "tanh(", add(x.dims, "add(", x.name, ", ", other, ")"), ")");
      if (choice == 9) results_.push_back(values_.back().name);
    }
  }

  std::mt19937 random_;
  std::string text_;
  std::vector<Array> values_;
  std::vector<std::string> results_;
  int count_ = 0, parameters_ = 0;
};

// `$` stands for the shape of x.
std::string on(const std::string& shape, const std::string& body) {
  return moduleWith(absl::StrReplaceAll("x = $ parameter(0) " + body, {{"$", shape}}));
}

const std::string kSoftmax =
    on("f32[210,517]",
       "m = f32[210] reduce(x, lowest), dimensions={1}, to_apply=max b = $ broadcast(m), dimensions={0} e = $ "
       "exponential($ subtract(x, b)) s = f32[210] reduce(e, zero), dimensions={1}, to_apply=add t = $ broadcast(s), "
       "dimensions={0} ROOT r = divide(e, t)");
const std::string kSiblings =
    on("f32[300,300]",
       "a = f32[300] reduce(x, zero), dimensions={0}, to_apply=add b = f32[300] reduce(x, lowest), dimensions={1}, "
       "to_apply=max c = f32[300] reduce($ abs(x), zero), dimensions={0}, to_apply=add d = f32[] reduce(x, lowest), "
       "dimensions={0,1}, to_apply=max ROOT r = tuple(a, b, c, d)");

bool refusedFor(const Trace& trace, Reason reason) {
  return std::ranges::any_of(trace[trace.find("stitch-fusion")].fusion->decisions,
                             [&](const Decision& decision) { return decision.verdict.reason == reason; });
}

}  // namespace

class TestStitch : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void makesOnePass_data();
  void makesOnePass();
  void saysWhyNot_data();
  void saysWhyNot();
  void keepsToSharedMemory();
  void agreesOnTiledPrograms();
  void isRatedNoSlowerThanNoFusion();
  void takesInWhatFollowsAReductionOnAGpu();
};

void TestStitch::makesOnePass_data() {
  QTest::addColumn<QString>("text");
  const auto row = [](const char* name, const std::string& text) {
    QTest::newRow(name) << QString::fromStdString(text);
  };
  row("softmax", kSoftmax);
  row("row, column and total reductions", kSiblings);
  row("a costly value under a stencil", on("f32[400,300]",
                                           "e = $ sine(x) a = f32[398,300] slice(e), slice={[0:398],[0:300]} b = "
                                           "f32[398,300] slice(e), slice={[2:400],[0:300]} ROOT r = subtract(a, b)"));
  row("a stencil written with a scatter",
      on("f32[300,300]",
         "a = f32[298,298] slice(x), slice={[0:298],[1:299]} b = f32[298,298] slice(x), slice={[2:300],[1:299]} ROOT r "
         "= $ scatter(x, s32[2] constant({1,1}), f32[298,298] subtract(a, b)), update_window_dims={0,1}, "
         "inserted_window_dims={}, scatter_dims_to_operand_dims={0,1}, index_vector_dim=0, to_apply=add"));
  row("results of a staggered grid",
      on("f32[300,260]",
         "e = $ sine(x) a = f32[299,260] slice(e), slice={[0:299],[0:260]} b = f32[299,260] slice(e), "
         "slice={[1:300],[0:260]} c = f32[300,259] slice(e), slice={[0:300],[0:259]} d = f32[300,259] slice(e), "
         "slice={[0:300],[1:260]} ROOT r = tuple(e, f32[299,260] subtract(a, b), f32[300,259] subtract(c, d))"));
  row("an array with its own transpose",
      on("f32[1100,1100]",
         "t = $ transpose(x), dimensions={1,0} ROOT r = f32[1100] reduce($ add(x, t), lowest), dimensions={1}, "
         "to_apply=max"));
  for (const int terms : {3, 7}) {
    row(terms == 3 ? "part of a vector at a short stride" : "part of a vector at a long stride",
        on(absl::StrCat("f32[3,", terms, "]"),
           absl::StrCat("w = f32[13,", terms, "] parameter(1) ROOT r = f32[3,13] dot(x, w), lhs_contracting_dims={1}, ",
                        "rhs_contracting_dims={1}")));
  }
  row("one element scattered into each row",
      on("f32[300,90]",
         "i = s32[300,1] parameter(1) u = f32[300] parameter(2) z = $ broadcast(f32[90] parameter(3)), dimensions={1} "
         "s = $ scatter(z, "
         "i, u), update_window_dims={}, inserted_window_dims={1}, scatter_dims_to_operand_dims={1}, "
         "input_batching_dims={0}, scatter_indices_batching_dims={0}, index_vector_dim=1, to_apply=add ROOT r = add(s, "
         "x)"));
  row("a dot's epilogue", on("f32[150,200]",
                             "w = f32[200,200] parameter(1) d = $ dot(x, w), lhs_contracting_dims={1}, "
                             "rhs_contracting_dims={0} ROOT r = add($ abs(d), x)"));
  row("attention",
      on("f32[4,130,24]",
         "s = f32[4,130,130] dot(x, x), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, "
         "rhs_contracting_dims={2} e = f32[4,130,130] abs(s) t = f32[4,130] reduce(e, zero), dimensions={2}, "
         "to_apply=add b = f32[4,130,130] broadcast(t), dimensions={0,1} p = divide(e, b) ROOT r = $ dot(p, x), "
         "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}"));
}

void TestStitch::makesOnePass() {
  QFETCH(QString, text);
  const Options options{.heuristic = "stitch"};
  const absl::StatusOr<Trace> trace = runPipeline(testing::parseOrDie(text.toStdString()), options);
  VERIFY_OK(trace);
  const absl::StatusOr<CpuReport> report = reportCpuKernels(trace->last().module, options);
  VERIFY_OK(report);
  QVERIFY2(report->kernels.size() == 1, printModule(trace->last().module).c_str());
  const KernelPlan& plan = report->kernels.front().plan;
  const auto isPass = [](const KernelPlan::Stage& stage) { return stage.purpose != "combine partial results"; };
  QVERIFY2(std::ranges::count_if(plan.stages, isPass) == 1, toString(plan).c_str());
  QCOMPARE(testing::checkAgainstInterpreter(text.toStdString(), options).c_str(), "");
}

void TestStitch::saysWhyNot_data() {
  QTest::addColumn<QString>("text");
  QTest::addColumn<int>("reason");
  QTest::addColumn<QString>("sizeLimit");
  const auto row = [](const char* name, const std::string& text, Reason reason, const char* sizeLimit = "300") {
    QTest::newRow(name) << QString::fromStdString(text) << static_cast<int>(reason) << sizeLimit;
  };
  row("columns are complete only after the last row",
      on("f32[2000,2000]",
         "s = f32[2000] reduce(x, zero), dimensions={0}, to_apply=add b = $ broadcast(s), dimensions={1} ROOT r = "
         "divide(x, b)"),
      Reason::CrossesMemory);
  row("too many instructions", kSoftmax, Reason::StitchSize, "4");
  row("a type without code", on("f32[64]", "a = $ convert(f8e8m0fnu[64] convert(x)) ROOT r = $ tanh(a)"),
      Reason::NoGeneratedCode);
}

void TestStitch::saysWhyNot() {
  QFETCH(QString, text);
  QFETCH(int, reason);
  QFETCH(QString, sizeLimit);
  const absl::StatusOr<Trace> trace =
      runPipeline(testing::parseOrDie(text.toStdString()),
                  {.heuristic = "stitch", .settings = {{"stitch_size_limit", sizeLimit.toStdString()}}});
  VERIFY_OK(trace);
  QVERIFY(refusedFor(*trace, static_cast<Reason>(reason)));
  QVERIFY(listKernels(trace->last().module).size() > 1);
}

void TestStitch::keepsToSharedMemory() {
  const Module module = testing::parseOrDie(kSiblings);
  for (const std::int64_t limit : {49152, 20000}) {
    const absl::StatusOr<Trace> trace = runPipeline(
        module,
        {.target = "h100", .heuristic = "stitch", .settings = {{"shared_memory_limit", std::to_string(limit)}}});
    VERIFY_OK(trace);
    const Module& fused = trace->last().module;
    QCOMPARE(listKernels(fused).size() == 1, limit == 49152);
    QCOMPARE(refusedFor(*trace, Reason::SharedMemory), limit == 20000);
    for (const InstrId kernel : listKernels(fused))
      QVERIFY(budgetUse(fused, bodyOf(fused, kernel), RuleRevision::Today).sharedMemoryBytes <= limit);
  }
}

// FUSESCOPE_SEEDS asks for a longer run.
void TestStitch::agreesOnTiledPrograms() {
  const int seeds = std::max(24, qEnvironmentVariableIntValue("FUSESCOPE_SEEDS"));
  for (int seed = 0; seed < seeds; ++seed) {
    const std::string text = moduleWith(TiledProgram(seed).body());
    Options options{.heuristic = seed % 4 == 3 ? "priority" : "stitch",
                    .settings = {{"cpu_count", seed % 3 == 0 ? "5" : "16"}}};
    if (seed % 5 == 4) options.settings["partitioning"] = "xla";
    const std::string fault = testing::checkAgainstInterpreter(text, options);
    QVERIFY2(fault.empty(), absl::StrCat("seed ", seed, ": ", fault, "\n", text).c_str());
  }
}

void TestStitch::isRatedNoSlowerThanNoFusion() {
  const int seeds = std::max(40, qEnvironmentVariableIntValue("FUSESCOPE_SEEDS"));
  for (int seed = 0; seed < seeds; ++seed) {
    const std::string text = moduleWith(TiledProgram(seed).body());
    const auto secondsUnder = [&](const char* heuristic) {
      const Options options{.target = seed % 2 == 0 ? "h100" : "cpu", .heuristic = heuristic};
      return estimateModule(runPipeline(testing::parseOrDie(text), options)->last().module, *options.device())
          .rankingSeconds;
    };
    QVERIFY2(secondsUnder("stitch") <= secondsUnder("none"), absl::StrCat("seed ", seed, "\n", text).c_str());
  }
}

void TestStitch::takesInWhatFollowsAReductionOnAGpu() {
  const std::string text = on("f32[4096,1024]",
                              "s = f32[4096] reduce($ multiply(x, x), zero), dimensions={1}, to_apply=add "
                              "ROOT r = rsqrt(f32[4096] add(s, f32[4096] parameter(1)))");
  const absl::StatusOr<Trace> trace = runPipeline(testing::parseOrDie(text), {.target = "h100", .heuristic = "stitch"});
  VERIFY_OK(trace);
  QCOMPARE(listKernels(trace->last().module).size(), 1);
}

FUSESCOPE_SUITE(TestStitch);

}  // namespace fusescope

#include "stitch_test.moc"
