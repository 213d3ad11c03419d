#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "host_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using Limits = std::numeric_limits<float>;
using Exact = double (*)(double, double);

constexpr std::int64_t kSamples = 1 << 18;
constexpr std::array kEdges = {0.0F,
                               -0.0F,
                               1.0F,
                               -1.0F,
                               0.5F,
                               2.0F,
                               -2.0F,
                               3.0F,
                               -3.0F,
                               88.7F,
                               88.8F,
                               -87.3F,
                               Limits::min(),
                               Limits::denorm_min(),
                               Limits::max(),
                               Limits::lowest(),
                               Limits::infinity(),
                               -Limits::infinity(),
                               Limits::quiet_NaN()};

// Every pair of edge values, then floats of every size and floats of everyday size in turn.
std::vector<Literal> samples() {
  std::vector<Literal> arguments(2, Literal(Shape::array(ElementType::F32, {kSamples})));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  const auto edges = std::ssize(kEdges);
  for (std::int64_t i = 0; i < kSamples; ++i) {
    for (int slot = 0; slot < 2; ++slot) {
      const double everyday = (static_cast<double>(random()) / 0x1p31 - 1) * (i % 4 == 1 ? 4 : 100);
      if (i < edges * edges) {
        arguments[slot].setReal(i, kEdges[slot == 0 ? i % edges : i / edges]);
      } else if (i % 2 == 0 && slot == 0) {
        arguments[slot].setBits(i, random());
      } else {
        arguments[slot].setReal(i, slot == 1 && i % 8 == 3 ? std::round(everyday) : everyday);
      }
    }
  }
  return arguments;
}

// Results too small to be normal may be 0.
double ulpsBetween(double exact, float actual) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (exact == 0) return std::bit_cast<std::uint32_t>(rounded) == std::bit_cast<std::uint32_t>(actual) ? 0 : HUGE_VAL;
  if (std::isinf(rounded) || std::isinf(actual)) return rounded == actual ? 0 : HUGE_VAL;
  if (std::abs(exact) < Limits::min() && actual == 0) return 0;
  return std::abs(actual - exact) / std::ldexp(1.0, std::max(std::ilogb(exact), Limits::min_exponent - 1) - 23);
}

struct Function {
  const char* name;
  const char* expression;
  Exact exact;
  double ulps;  // As docs/execution.md states it.
  double constant = 0;
};

const std::array<Function, 14> kFunctions = {{
    {"exp", "exponential(x)", [](double x, double) { return std::exp(x); }, 1.5},
    {"expm1", "exponential-minus-one(x)", [](double x, double) { return std::expm1(x); }, 2},
    {"log", "log(x)", [](double x, double) { return std::log(x); }, 1.5},
    {"log1p", "log-plus-one(x)", [](double x, double) { return std::log1p(x); }, 2},
    {"logistic", "logistic(x)", [](double x, double) { return 1 / (1 + std::exp(-x)); }, 3},
    {"tanh", "tanh(x)", [](double x, double) { return std::tanh(x); }, 6},
    {"erf", "erf(x)", [](double x, double) { return std::erf(x); }, 7},
    {"sin", "sine(x)", [](double x, double) { return std::sin(x); }, 2},
    {"cos", "cosine(x)", [](double x, double) { return std::cos(x); }, 2},
    {"rsqrt", "rsqrt(x)", [](double x, double) { return 1 / std::sqrt(x); }, 1.5},
    {"pow", "power(x, y)", [](double x, double y) { return std::pow(x, y); }, 1},
    {"pow 0.5", "power(x, c)", [](double x, double) { return std::pow(x, 0.5); }, 3, 0.5},
    {"pow -1.5", "power(x, c)", [](double x, double) { return std::pow(x, -1.5); }, 6, -1.5},
    {"pow 3", "power(x, c)", [](double x, double) { return std::pow(x, 3); }, 3, 3},
}};

}  // namespace

class TestCpuMath : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void staysWithinItsError_data() {
    QTest::addColumn<int>("number");
    for (int number = 0; number < std::ssize(kFunctions); ++number) QTest::newRow(kFunctions[number].name) << number;
  }

  void staysWithinItsError() {
    QFETCH(int, number);
    const Function& function = kFunctions[number];
    const QString body =
        QString(
            "x = %1 parameter(0) y = %1 parameter(1) c = %1 broadcast(f32[] constant(%2)), dimensions={} ROOT r = %1 "
            "%3")
            .arg(QString("f32[%1]").arg(kSamples), QString::number(function.constant), function.expression);
    const Module module = testing::parseOrDie(testing::moduleWith(body.toStdString()));
    std::vector<std::string> processors = {""};
#ifdef __x86_64__
    processors.emplace_back("x86-64");  // It has no fused multiply-add.
#endif
    for (const std::string& processor : processors) {
      const absl::StatusOr<testing::HostRun> run = testing::runOnHost(module, arguments_, {}, processor);
      VERIFY_OK(run);
      double worst = 0;
      std::int64_t where = 0;
      for (std::int64_t i = 0; i < kSamples; ++i) {
        const double ulps = ulpsBetween(function.exact(arguments_[0].real(i), arguments_[1].real(i)),
                                        static_cast<float>(run->result.real(i)));
        if (ulps > worst) std::tie(worst, where) = std::pair(ulps, i);
      }
      QVERIFY2(worst <= function.ulps, absl::StrCat(worst, " ulps at ", arguments_[0].real(where), ", ",
                                                    arguments_[1].real(where), " ", processor)
                                           .c_str());
    }
  }

 private:
  std::vector<Literal> arguments_ = samples();
};

FUSESCOPE_SUITE(TestCpuMath);

}  // namespace fusescope

#include "math_test.moc"
