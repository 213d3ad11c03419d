#include <cmath>
#include <limits>
#include <random>

#include "host_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using Real = long double;
using Exact = Real (*)(Real, Real);

constexpr std::int64_t kSamples = 1 << 18;

// Every pair of edge values, then numbers of every size and numbers of everyday size in turn.
template <class Float>
std::vector<Literal> samples(ElementType type) {
  using Limits = std::numeric_limits<Float>;
  const std::vector<double> edges = {0.0,
                                     -0.0,
                                     1,
                                     -1,
                                     0.5,
                                     2,
                                     -2,
                                     3,
                                     -3,
                                     88.7,
                                     88.8,
                                     -87.3,
                                     709.7,
                                     709.8,
                                     -708.3,
                                     Limits::min(),
                                     Limits::denorm_min(),
                                     Limits::max(),
                                     Limits::lowest(),
                                     HUGE_VAL,
                                     -HUGE_VAL,
                                     NAN};
  std::vector<Literal> arguments(2, Literal(Shape::array(type, {kSamples})));
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  const auto count = std::ssize(edges);
  for (std::int64_t i = 0; i < kSamples; ++i) {
    for (int slot = 0; slot < 2; ++slot) {
      const double everyday = (static_cast<double>(random()) / 0x1p63 - 1) * (i % 4 == 1 ? 4 : 100);
      if (i < count * count) {
        arguments[slot].setReal(i, edges[slot == 0 ? i % count : i / count]);
      } else if (i % 2 == 0 && (slot == 0 || i % 16 == 0)) {
        arguments[slot].setBits(i, random());
      } else {
        arguments[slot].setReal(i, slot == 1 && i % 8 == 3 ? std::round(everyday) : everyday);
      }
    }
  }
  return arguments;
}

// Results too small to be normal may be 0.
template <class Float>
double ulpsBetween(Real exact, Float actual) {
  using Limits = std::numeric_limits<Float>;
  const auto rounded = static_cast<Float>(exact);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (exact == 0) return actual == 0 && std::signbit(exact) == std::signbit(actual) ? 0 : HUGE_VAL;
  if (std::isinf(rounded) || std::isinf(actual)) return rounded == actual ? 0 : HUGE_VAL;
  if (std::abs(exact) < Limits::min() && actual == 0) return 0;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::abs(actual - exact) / std::ldexp(1.0L, exponent + 1 - Limits::digits));
}

struct Function {
  const char* name;
  const char* expression;
  Exact exact;
  double ulps, wideUlps;  // In f32 and f64, as docs/execution.md states them.
  double constant = 0;
};

const std::array<Function, 18> kFunctions = {{
    {"exp", "exponential(x)", [](Real x, Real) { return std::exp(x); }, 1.5, 1.5},
    {"expm1", "exponential-minus-one(x)", [](Real x, Real) { return std::expm1(x); }, 2, 2},
    {"log", "log(x)", [](Real x, Real) { return std::log(x); }, 1.5, 1.5},
    {"log1p", "log-plus-one(x)", [](Real x, Real) { return std::log1p(x); }, 2, 2},
    {"logistic", "logistic(x)", [](Real x, Real) { return 1 / (1 + std::exp(-x)); }, 3, 3},
    {"tanh", "tanh(x)", [](Real x, Real) { return std::tanh(x); }, 6, 3},
    {"erf", "erf(x)", [](Real x, Real) { return std::erf(x); }, 7, 2},
    {"sin", "sine(x)", [](Real x, Real) { return std::sin(x); }, 2, 2.5},
    {"cos", "cosine(x)", [](Real x, Real) { return std::cos(x); }, 2, 2.5},
    {"tan", "tan(x)", [](Real x, Real) { return std::tan(x); }, 4, 4},
    {"atan2", "atan2(x, y)", [](Real x, Real y) { return std::atan2(x, y); }, 3, 3},
    {"remainder", "remainder(x, y)", [](Real x, Real y) { return std::fmod(x, y); }, 0, 0},
    {"rsqrt", "rsqrt(x)", [](Real x, Real) { return 1 / std::sqrt(x); }, 1.5, 1.5},
    {"pow", "power(x, y)", [](Real x, Real y) { return std::pow(x, y); }, 1, 2.5},
    {"cbrt", "cbrt(x)", [](Real x, Real) { return std::cbrt(x); }, 1.5, 1.5},
    {"pow 0.5", "power(x, c)", [](Real x, Real) { return std::pow(x, 0.5L); }, 3, 3, 0.5},
    {"pow -1.5", "power(x, c)", [](Real x, Real) { return std::pow(x, -1.5L); }, 6, 6, -1.5},
    {"pow 3", "power(x, c)", [](Real x, Real) { return std::pow(x, 3.0L); }, 3, 3, 3},
}};

}  // namespace

class TestCpuMath : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void staysWithinItsError_data() {
    QTest::addColumn<int>("number");
    QTest::addColumn<bool>("wide");
    for (int number = 0; number < std::ssize(kFunctions); ++number) {
      const Function& function = kFunctions[number];
      QTest::addRow("f32 %s", function.name) << number << false;
      QTest::addRow("f64 %s", function.name) << number << true;
    }
  }

  void staysWithinItsError() {
    QFETCH(int, number);
    QFETCH(bool, wide);
    const std::vector<Literal>& arguments = wide ? doubles_ : floats_;
    const Function& function = kFunctions[number];
    const QString body =
        QString(
            "x = %1 parameter(0) y = %1 parameter(1) c = %1 broadcast(%4[] constant(%2)), dimensions={} ROOT r = %1 "
            "%3")
            .arg(QString(wide ? "f64[%1]" : "f32[%1]").arg(kSamples), QString::number(function.constant),
                 function.expression, wide ? "f64" : "f32");
    const Module module = testing::parseOrDie(testing::moduleWith(body.toStdString()));
    std::vector<Real> exact(kSamples);
    for (std::int64_t i = 0; i < kSamples; ++i) exact[i] = function.exact(arguments[0].real(i), arguments[1].real(i));
    std::vector<std::string> processors = {""};
#ifdef __x86_64__
    processors.emplace_back("x86-64");  // It has no fused multiply-add.
#endif
    for (const std::string& processor : processors) {
      const absl::StatusOr<testing::HostRun> run = testing::runOnHost(module, arguments, {}, processor);
      VERIFY_OK(run);
      double worst = 0;
      std::int64_t where = 0;
      for (std::int64_t i = 0; i < kSamples; ++i) {
        const double actual = run->result.real(i);
        const double ulps = wide ? ulpsBetween(exact[i], actual) : ulpsBetween(exact[i], static_cast<float>(actual));
        if (ulps > worst) std::tie(worst, where) = std::pair(ulps, i);
      }
      QVERIFY2(
          worst <= (wide ? function.wideUlps : function.ulps),
          absl::StrCat(worst, " ulps at ", arguments[0].real(where), ", ", arguments[1].real(where), " ", processor)
              .c_str());
    }
  }

 private:
  std::vector<Literal> floats_ = samples<float>(ElementType::F32), doubles_ = samples<double>(ElementType::F64);
};

FUSESCOPE_SUITE(TestCpuMath);

}  // namespace fusescope

#include "math_test.moc"
