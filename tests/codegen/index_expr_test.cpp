#include "engine/analysis/index_expr.h"

#include <random>

#include "tests/support/suite.h"

namespace fusescope {

class TestIndexExpr : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void reshapesCancel() {
    IndexPool pool;
    const Dims dims = {4, 6, 10};
    Indices index;
    for (const std::int64_t size : dims) index.push_back(pool.of(pool.addVariable({0, size - 1})));
    const Index position = pool.linearize(index, rowMajorStrides(dims));
    QVERIFY(pool.delinearize(position, dims) == index);
    const Dims other = {5, 3, 16};
    QVERIFY(pool.linearize(pool.delinearize(position, other), rowMajorStrides(other)) == position);
  }

  // Each expression is followed by plain arithmetic at every point of a small grid.
  void simplifyingKeepsValuesAndRanges() {
    constexpr std::int64_t kSide = 12;
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
    const auto below = [&](std::size_t limit) { return static_cast<std::int64_t>(random() % limit); };
    for (int trial = 0; trial < 100; ++trial) {
      IndexPool pool;
      std::vector<Index> made = {pool.of(pool.addVariable({0, kSide - 1})), pool.of(pool.addVariable({0, kSide - 1}))};
      std::vector<Dims> values(2);
      for (std::int64_t point = 0; point < kSide * kSide; ++point) {
        values[0].push_back(point / kSide);
        values[1].push_back(point % kSide);
      }
      for (int step = 0; step < 12; ++step) {
        const std::int64_t a = below(made.size());
        const std::int64_t b = below(made.size());
        const std::int64_t n = 1 + below(12);
        const std::int64_t kind = below(5);
        const std::array choices = {pool.add(made[a], made[b], n), pool.affine(made[a], -1, n),
                                    pool.floorDiv(made[a], n), pool.mod(made[a], n), pool.clamp(made[a], {-n, n})};
        made.push_back(choices[kind]);
        Dims next;
        for (std::int64_t point = 0; point < kSide * kSide; ++point) {
          const std::int64_t x = values[a][point];
          const std::array expected = {x + n * values[b][point], n - x, floorDivide(x, n), x - n * floorDivide(x, n),
                                       std::clamp(x, -n, n)};
          next.push_back(expected[kind]);
          QCOMPARE(pool.evaluate(made.back(), {point / kSide, point % kSide}), next.back());
          QVERIFY((Range{next.back(), next.back()}.within(pool[made.back()].range)));
        }
        values.push_back(next);
      }
    }
  }
};

FUSESCOPE_SUITE(TestIndexExpr);

}  // namespace fusescope

#include "index_expr_test.moc"
