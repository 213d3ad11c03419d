#include "engine/hlo/compare_literals.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

namespace fusescope {
namespace {

double upperQuartile(const Literal& array) {
  std::vector<double> magnitudes;
  for (std::int64_t i = 0, size = array.size(); i < size; ++i) {
    const double magnitude = std::abs(array.complex(i));
    if (std::isfinite(magnitude) && magnitude > 0) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 1e-3;
  const auto quartile = magnitudes.begin() + (std::ssize(magnitudes) - 1) * 3 / 4;
  std::ranges::nth_element(magnitudes, quartile);
  return *quartile;
}

std::string arrayDifference(const Literal& expected, const Literal& actual, Tolerance tolerance) {
  const bool isInexact = isFloat(expected.type()) || isComplex(expected.type());
  const double scale = isInexact && tolerance.relative > 0 ? upperQuartile(expected) : 0;
  const auto isClose = [&](double want, double got) {
    if (!std::isfinite(want)) return want == got || (std::isnan(want) && std::isnan(got));
    return std::abs(got - want) <= std::max(tolerance.absolute, tolerance.relative * std::max(std::abs(want), scale));
  };
  for (std::int64_t i = 0, size = expected.size(); i < size; ++i) {
    const std::complex<double> want = expected.complex(i);
    const std::complex<double> got = actual.complex(i);
    if (isInexact ? isClose(want.real(), got.real()) && isClose(want.imag(), got.imag())
                  : expected.bits(i) == actual.bits(i)) {
      continue;
    }
    return absl::StrCat("element ", i, " is ", elementToString(actual, i), ", not ", elementToString(expected, i));
  }
  return "";
}

}  // namespace

Tolerance usualTolerance(ElementType type) {
  switch (componentType(type)) {
    case ElementType::F64:
      return {.relative = 1e-10};
    case ElementType::F32:
      return {.relative = 1e-4};
    case ElementType::F16:
      return {.relative = 5e-3};
    case ElementType::BF16:
      return {.relative = 4e-2};
    default:
      return {.relative = std::ldexp(1.0, -typeInfo(type).mantissaBits)};
  }
}

std::string difference(const Literal& expected, const Literal& actual,
                       absl::FunctionRef<Tolerance(ElementType)> tolerances) {
  if (!compatible(expected.shape(), actual.shape())) {
    return absl::StrCat("the shape is ", toString(actual.shape()), ", not ", toString(expected.shape()));
  }
  const std::vector<const Literal*> wanted = expected.leaves();
  const std::vector<const Literal*> found = actual.leaves();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (*wanted[i] == *found[i]) continue;
    const std::string problem = arrayDifference(*wanted[i], *found[i], tolerances(wanted[i]->type()));
    if (!problem.empty()) return absl::StrCat("output ", i, " (", toString(wanted[i]->shape()), "): ", problem);
  }
  return "";
}

}  // namespace fusescope
