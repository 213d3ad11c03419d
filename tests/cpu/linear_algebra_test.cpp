// LAPACK's routines as `stitch` writes them, against the interpreter and on matrices that trouble their methods.
#include <cmath>

#include <absl/strings/str_replace.h>

#include "engine/hlo/printer.h"
#include "engine/runtime/interpreter/interpreter.h"
#include "host_run.h"
#include "tests/support/draw.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

struct Kind {
  const char *type, *real, *prefix;
  bool isComplex() const { return type[0] == 'c'; }
};
constexpr Kind kSingle = {"f32", "f32", "s"};
constexpr Kind kDouble = {"f64", "f64", "d"};
constexpr Kind kComplex = {"c64", "f32", "c"};
constexpr Kind kDoubleComplex = {"c128", "f64", "z"};

// Writes a batch of matrices in seeded shapes through one routine.
class RandomCall {
 public:
  explicit RandomCall(int seed) : draw_(seed) {}

  std::string cholesky() {
    if (draw_.coin()) return absl::StrCat(dominant(), "ROOT r = cholesky(a), lower=", draw_.flag());
    return dominant() + call("potrf", {matrices(size_, size_) + "{1,2,0}", status()}, "a", letter("uplo", {'L', 'U'}));
  }

  std::string solve() {
    const bool left = draw_.coin();
    const std::string b = left ? matrices(size_, other_) : matrices(other_, size_);
    std::string text = absl::StrCat(dominant(), "b = ", b, " parameter(1) ");
    if (draw_.coin()) {
      absl::StrAppend(&text, "ROOT r = triangular-solve(a, b), left_side=", left ? "true" : "false",
                      ", lower=", draw_.flag());
      absl::StrAppend(&text, ", unit_diagonal=", draw_.flag());
      return absl::StrCat(text, ", transpose_a=", draw_.oneOf({"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}));
    }
    const std::array settings = {letter("diag", {'N', 'U'}), letter("side", {left ? 'L' : 'R'}),
                                 letter("trans_x", {'N', 'T', 'C'}), letter("uplo", {'L', 'U'})};
    return text + call("trsm", {b + "{1,2,0}"}, "a, b", absl::StrJoin(settings, ", "));
  }

  std::string lu() {
    const std::string a = oblong();
    return a + call("getrf", {matrices(size_, other_) + "{1,2,0}", rows("s32", steps()), status()}, "a");
  }

  std::string tridiagonalSolve() {
    const std::string a = oblong();
    const std::string band = rows(kind_.type, size_);
    return absl::StrCat(a, "l = ", band, " parameter(1) d = ", band, " parameter(2) u = ", band, " parameter(3) ",
                        call("gtsv", {band, band, band, matrices(size_, other_), status()}, "l, d, u, a"));
  }

  std::string qr() {
    const std::string a = oblong();
    return a + call("geqrf", {matrices(size_, other_) + "{1,2,0}", rows(kind_.type, steps())}, "a");
  }

  // Small weights keep the product small, though it is not orthogonal.
  std::string qrBasis() {
    std::tie(other_, size_) = std::minmax({size_, other_});
    const std::string a = oblong();
    const std::string weights = rows(kind_.type, draw_.oneOf({other_, (other_ + 1) / 2}));
    return absl::StrCat(a, "p = ", weights, " parameter(1) c = ", kind_.type, "[] convert(f32[] constant(0.01)) ",
                        "s = ", weights, " broadcast(c), dimensions={} w = multiply(p, s) ",
                        call(kind_.isComplex() ? "ungqr" : "orgqr", {matrices(size_, other_)}, "a, w"));
  }

  std::string eigenvalues() {
    other_ = size_;
    const std::string a = oblong();
    return a + call(kind_.isComplex() ? "heevd" : "syevd",
                    {matrices(size_, size_) + "{1,2,0}", rows(kind_.real, size_), status()}, "a",
                    "mode = 86 : ui8, " + letter("uplo", {'L', 'U'}));
  }

  std::string singularValues() {
    const std::string a = oblong();
    const bool full = draw_.coin();
    return a + call("gesdd",
                    {matrices(size_, other_), rows(kind_.real, steps()), matrices(size_, full ? size_ : steps()),
                     matrices(full ? other_ : steps(), other_), status()},
                    "a", letter("mode", {full ? 'A' : 'S'}));
  }

 private:
  std::int64_t steps() const { return std::min(size_, other_); }
  std::string matrices(std::int64_t height, std::int64_t width) const {
    return testing::arrayOf(kind_.type, {batch_, height, width});
  }
  std::string rows(const char* type, std::int64_t length) const { return testing::arrayOf(type, {batch_, length}); }
  std::string status() const { return testing::arrayOf("s32", {batch_}); }
  std::string letter(const char* key, std::initializer_list<char> letters) {
    return absl::StrCat(key, " = ", +draw_.oneOf(letters), " : ui8");
  }
  std::string call(const char* name, const std::vector<std::string>& results, const char* operands,
                   const std::string& settings = "") const {
    return absl::StrCat("ROOT r = ", results.size() == 1 ? results[0] : "(" + absl::StrJoin(results, ", ") + ")",
                        " custom-call(", operands, "), custom_call_target=\"lapack_", kind_.prefix, name,
                        "_ffi\", backend_config={", settings, "}");
  }

  // In doubles, so that no rounding decides a pivot or a sign.
  std::string oblong() {
    kind_ = kind_.isComplex() ? kDoubleComplex : kDouble;
    return absl::StrCat("a = ", matrices(size_, other_), " parameter(0) ");
  }

  // Its diagonal outweighs the rest, so both triangles are positive definite.
  std::string dominant() const {
    return absl::StrReplaceAll(
        "x = $ parameter(0) i = s32# iota(), iota_dimension=1 j = s32# iota(), iota_dimension=2 "
        "on = compare(i, j), direction=EQ one = @# broadcast(@[] constant(1)), dimensions={} "
        "share = @# broadcast(@[] constant(%)), dimensions={} off = multiply(x, $ convert(share)) "
        "a = $ select(on, $ convert(@# add(one, @# abs(x))), off) ",
        {{"$", matrices(size_, size_)},
         {"#", testing::arrayOf("", {batch_, size_, size_})},
         {"@", kind_.real},
         {"%", absl::StrCat(0.2 / static_cast<double>(size_))}});
  }

  testing::Draw draw_;
  Kind kind_ = draw_.oneOf({kSingle, kDouble, kSingle, kDouble, kComplex, kDoubleComplex});
  std::int64_t size_ = draw_.oneOf({1, 2, 3, 6, 20, 33, 70});
  std::int64_t other_ = draw_.oneOf<std::int64_t>({1, 5, 40, size_});
  std::int64_t batch_ = std::max(size_, other_) < 10 ? draw_.oneOf({1, 100}) : draw_.oneOf({1, 2});
};

struct Routine {
  const char* name;
  std::string (RandomCall::*body)();
  int seeds;
};
const std::array<Routine, 8> kRoutines = {{{"potrf", &RandomCall::cholesky, 10},
                                           {"trsm", &RandomCall::solve, 12},
                                           {"getrf", &RandomCall::lu, 8},
                                           {"gtsv", &RandomCall::tridiagonalSolve, 8},
                                           {"geqrf", &RandomCall::qr, 8},
                                           {"orgqr", &RandomCall::qrBasis, 6},
                                           {"syevd", &RandomCall::eigenvalues, 8},
                                           {"gesdd", &RandomCall::singularValues, 8}}};

constexpr int kTroubleSize = 53;

// Symmetric matrices with equal, close, zero and graded eigenvalues, and at both ends of the type's range.
Literal troublesomeMatrices(ElementType type) {
  const double nearlyLargest = type == ElementType::F32 ? 1e38 : 5e307;
  const double huge = type == ElementType::F32 ? 1e30 : 1e250;
  const std::vector<std::function<double(int, int)>> formulas = {
      [](int, int) { return 0; },
      [](int, int) { return 0.1; },
      [](int i, int j) { return i == j; },
      [](int i, int j) { return (i == j) + 1e-7 * std::cos(i * j); },
      [](int i, int j) { return 1.0 / (1 + i + j); },
      [](int i, int j) { return i == j ? std::abs(i - kTroubleSize / 2) : static_cast<int>(std::abs(i - j) == 1); },
      [](int i, int j) { return std::cos(i * j) * std::pow(0.5, i + j); },
      [&](int i, int j) { return i < 3 && j < 3 ? nearlyLargest : 0; },
      [&](int i, int j) { return std::cos(i * j) / huge; }};
  Literal all(Shape::array(type, {std::ssize(formulas), kTroubleSize, kTroubleSize}));
  for (int at = 0; at < all.size(); ++at)
    all.setReal(at, formulas[at / kTroubleSize / kTroubleSize](at / kTroubleSize % kTroubleSize, at % kTroubleSize));
  return all;
}

// Of a = u diag(values) v', against the largest value, and of u'u = v'v = 1.
double errorOfDecomposition(const Literal& a, const Literal& u, const Literal& values, const Literal& v,
                            bool isTransposed) {
  constexpr int n = kTroubleSize;
  double worst = 0;
  for (int at = 0; at < a.size(); ++at) {
    const int matrix = at / n / n;
    const auto ofU = [&](int row, int k) { return u.real((matrix * n + row) * n + k); };
    const auto ofV = [&](int row, int k) {
      return v.real(matrix * n * n + (isTransposed ? k * n + row : row * n + k));
    };
    const int i = at / n % n;
    const int j = at % n;
    std::array<double, 3> gaps = {a.real(at), i == j ? 1.0 : 0.0, i == j ? 1.0 : 0.0};
    double largest = 1e-300;
    for (int k = 0; k < n; ++k) {
      largest = std::max(largest, std::abs(values.real(matrix * n + k)));
      gaps[0] -= ofU(i, k) * values.real(matrix * n + k) * ofV(j, k);
      gaps[1] -= ofU(k, i) * ofU(k, j);
      gaps[2] -= ofV(k, i) * ofV(k, j);
    }
    gaps[0] /= largest;
    for (const double gap : gaps) worst = std::max(worst, std::isnan(gap) ? HUGE_VAL : std::abs(gap));
  }
  return worst;
}

std::string faultOfCall(const std::string& body) {
  return testing::checkAgainstInterpreter(testing::moduleWith(body), {.heuristic = "stitch"});
}

}  // namespace

class TestLinearAlgebra : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void agreesOnRandomShapes_data() {
    QTest::addColumn<int>("number");
    for (int number = 0; number < std::ssize(kRoutines); ++number) QTest::newRow(kRoutines[number].name) << number;
  }

  void agreesOnRandomShapes() {
    QFETCH(const int, number);
    for (int seed = 0; seed < testing::seedsOr(kRoutines[number].seeds); ++seed) {
      const std::string body = (RandomCall(1000 * number + seed).*kRoutines[number].body)();
      const std::string fault = faultOfCall(body);
      QVERIFY2(fault.empty(), absl::StrCat("seed ", seed, ": ", fault, "\n", body).c_str());
    }
  }

  void decomposesWithinItsBound_data() {
    QTest::addColumn<bool>("isDouble");
    QTest::addColumn<bool>("isSvd");
    QTest::newRow("ssyevd") << false << false;
    QTest::newRow("dsyevd") << true << false;
    QTest::newRow("sgesdd") << false << true;
    QTest::newRow("dgesdd") << true << true;
  }

  // docs/execution.md states the bound.
  void decomposesWithinItsBound() {
    QFETCH(const bool, isDouble);
    QFETCH(const bool, isSvd);
    const std::vector<Literal> a = {troublesomeMatrices(isDouble ? ElementType::F64 : ElementType::F32)};
    const Kind kind = isDouble ? kDouble : kSingle;
    const Module module = testing::parseOrDie(testing::moduleWith(absl::StrReplaceAll(
        "a = $M parameter(0) ROOT r = ($M, $V, $Ms32[9]) custom-call(a), custom_call_target=\"lapack_$N_ffi\", "
        "backend_config={mode = $L : ui8, uplo = 76 : ui8}",
        {{"$Ms32", isSvd ? absl::StrCat(toString(a[0].shape()), ", ", toString(a[0].shape()), ", s32") : "s32"},
         {"$M", toString(a[0].shape())},
         {"$V", testing::arrayOf(kind.type, {9, kTroubleSize})},
         {"$N", absl::StrCat(kind.prefix, isSvd ? "gesdd" : "syevd")},
         {"$L", isSvd ? "83" : "86"}})));
    const auto run = testing::runOnHost(module, a, {.heuristic = "stitch"});
    VERIFY_OK(run);
    for (const Literal& result : {run->result, *interpret(module, a)}) {
      const auto& parts = result.elements();
      const double error = errorOfDecomposition(a[0], parts[isSvd ? 2 : 0], parts[1], parts[isSvd ? 3 : 0], isSvd);
      QVERIFY2(error <= 4 * kTroubleSize * (isDouble ? 0x1p-52 : 0x1p-23), absl::StrCat(error).c_str());
    }
  }

  void failsAsLapackDoes_data() {
    QTest::addColumn<QString>("body");
    QTest::newRow("a matrix that is not definite") << "x = f32[2,40,40] parameter(0) ROOT r = cholesky(x), lower=true";
    QTest::newRow("a singular matrix")
        << "x = f32[5,5] broadcast(f32[] constant(2)), dimensions={} ROOT r = (f32[5,5], s32[5], s32[]) "
           "custom-call(x), custom_call_target=\"lapack_sgetrf_ffi\"";
    QTest::newRow("a singular band")
        << "d = f32[2] constant({1, 1}) b = f32[2,1] parameter(0) c = (f32[2], f32[2], f32[2], f32[2,1], s32[]) "
           "custom-call(d, d, d, b), custom_call_target=\"lapack_sgtsv_ffi\" ROOT r = get-tuple-element(c), index=4";
    QTest::newRow("a NaN") << "x = f32[3,3] constant({{1, 0, 0}, {nan, 2, 0}, {3, 4, 5}}) ROOT r = (f32[3,3], f32[3], "
                              "s32[]) custom-call(x), custom_call_target=\"lapack_ssyevd_ffi\", "
                              "backend_config={mode = 86 : ui8, uplo = 76 : ui8}";
  }

  void failsAsLapackDoes() {
    QFETCH(const QString, body);
    QCOMPARE(faultOfCall(body.toStdString()).c_str(), "");
  }

  void findsZerosOfADiagonal() {
    const Module module = testing::parseOrDie(testing::moduleWith(
        "x = f64[3,3] constant({{0, 0, 0}, {0, 1, 0}, {0, 0, 0}}) ROOT r = (f64[3,3], f64[3], s32[]) custom-call(x), "
        "custom_call_target=\"lapack_dsyevd_ffi\", backend_config={mode = 86 : ui8, uplo = 76 : ui8}"));
    const Literal values = testing::runOnHost(module, {}, {.heuristic = "stitch"})->result.elements()[1];
    QVERIFY(values.real(0) == 0 && values.real(1) == 0 && values.real(2) == 1);
  }

  void computesNoVectorsThatNothingReads() {
    const Module module = testing::parseOrDie(testing::moduleWith(
        "x = f32[40,40] parameter(0) c = (f32[40,40], f32[40], s32[]) custom-call(x), "
        "custom_call_target=\"lapack_ssyevd_ffi\", backend_config={mode = 86 : ui8, uplo = 76 : ui8} "
        "ROOT r = get-tuple-element(c), index=1, frontend_attributes={num_batch_dims=\"0\"}"));
    const std::string text = printModule(runPipeline(module, {.heuristic = "stitch"})->last().module);
    QVERIFY(text.find(" sign(") == std::string::npos);
  }

  void refusesACallOfOtherShapes() {
    const std::string fault = faultOfCall(
        "x = f32[5,5] parameter(0) ROOT r = (f32[5,5], s32[4], s32[]) custom-call(x), "
        "custom_call_target=\"lapack_sgetrf_ffi\"");
    QVERIFY2(fault.find("is code outside the module") != std::string::npos, fault.c_str());
  }
};

FUSESCOPE_SUITE(TestLinearAlgebra);

}  // namespace fusescope

#include "linear_algebra_test.moc"
