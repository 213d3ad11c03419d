#include "engine/runtime/simulator/simulator.h"

#include <QRegularExpression>

#include "kernels.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

// Breaks a statement if it is of the right kind, and says whether it did.
using Sabotage = bool (*)(gpu::Launch&, ir::Statement&);

bool sabotageFirst(gpu::Launch& launch, ir::Block& block, Sabotage sabotage) {
  return std::ranges::any_of(block, [&](ir::Statement& statement) {
    auto* loop = std::get_if<ir::For>(&statement.is);
    return sabotage(launch, statement) || (loop != nullptr && sabotageFirst(launch, loop->body, sabotage));
  });
}

bool removeBarrier(gpu::Launch& /*launch*/, ir::Statement& statement) {
  if (!std::holds_alternative<ir::Barrier>(statement.is)) return false;
  statement.is = ir::Compute{};
  return true;
}

// The one at the end of a loop's body, which keeps the next trip from overwriting what this one reads.
bool removeClosingBarrier(gpu::Launch& launch, ir::Statement& statement) {
  auto* loop = std::get_if<ir::For>(&statement.is);
  return loop != nullptr && removeBarrier(launch, loop->body.back());
}

// Only threads from `First` on run the statement.
template <int First>
void restrictTo(gpu::Launch& launch, ir::Statement& statement) {
  IndexPool& indices = launch.code.indices;
  const Index trips = indices.clamp(indices.affine(indices.of(launch.thread), 1, 1 - First), {0, 1});
  statement.is = ir::For{{indices.addVariable({0, 0}), indices.constant(0), trips}, {statement}};
}

template <int First>
bool addBarrier(gpu::Launch& launch, ir::Statement& statement) {
  auto* threads = std::get_if<ir::For>(&statement.is);
  if (threads == nullptr) return false;
  restrictTo<First>(launch, *threads->body.insert(threads->body.begin(), {ir::Barrier{}}));
  return true;
}

ir::Store* storeTo(gpu::Launch& launch, ir::Statement& statement, ir::Buffer::Kind kind) {
  auto* store = std::get_if<ir::Store>(&statement.is);
  return store != nullptr && !store->writes.empty() && launch.code[store->writes[0].buffer].kind == kind ? store
                                                                                                         : nullptr;
}

template <ir::Buffer::Kind Kind, int By>
bool shiftWrites(gpu::Launch& launch, ir::Statement& statement) {
  ir::Store* store = storeTo(launch, statement, Kind);
  if (store == nullptr) return false;
  for (ir::Write& write : store->writes) write.address = launch.code.indices.affine(write.address, 1, By);
  return true;
}

bool skipSharedWrite(gpu::Launch& launch, ir::Statement& statement) {
  if (storeTo(launch, statement, ir::Buffer::Kind::TaskScratch) == nullptr) return false;
  restrictTo<1>(launch, statement);
  return true;
}

bool extendLoop(gpu::Launch& launch, ir::Statement& statement) {
  auto* loop = std::get_if<ir::For>(&statement.is);
  if (loop == nullptr || loop->loop.variable == launch.thread) return false;
  loop->loop.end = launch.code.indices.affine(loop->loop.end, 1, 1);
  return true;
}

// Runs the first launch on arrays that start `misalignment` bytes late.
absl::Status launchOnce(const gpu::Kernel& kernel, int misalignment = 0) {
  ASSIGN_OR_RETURN(const std::unique_ptr<GpuDevice> device, makeSimulator());
  ASSIGN_OR_RETURN(const int number, device->load(kernel));
  std::vector<GpuDevice::Address> arguments;
  for (const ir::BufferId buffer : kernel.launches[0].arguments) {
    ASSIGN_OR_RETURN(arguments.emplace_back(),
                     device->allocate(kernel.launches[0].code[buffer].bytes() + misalignment));
    arguments.back() += misalignment;
  }
  // A fault must leave the simulator fit to say the same again.
  const absl::Status first = device->launch(number, arguments);
  return device->launch(number, arguments) == first ? first : absl::UnknownError("the second launch differs");
}

}  // namespace
}  // namespace fusescope

Q_DECLARE_METATYPE(fusescope::Sabotage)

namespace fusescope {

class TestSimulator : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void catches_data();
  void catches();
  void catchesMisalignedVector();
};

void TestSimulator::catches_data() {
  QTest::addColumn<QString>("body");
  QTest::addColumn<Sabotage>("sabotage");
  QTest::addColumn<QString>("message");
  using Kind = ir::Buffer::Kind;
  const auto row = [](const char* name, const char* body, Sabotage sabotage, const char* message) {
    QTest::newRow(name) << body << sabotage << message;
  };
  const char* loop = "x = f32[301] parameter(0) r = negate(x)";
  const char* rows =
      "x = f32[3,2048] parameter(0) r = f32[3] reduce(x, f32[] constant(0)), dimensions={1}, to_apply=plus";
  const char* columns =
      "x = f32[64,64] parameter(0) r = f32[64] reduce(x, f32[] constant(0)), dimensions={0}, to_apply=plus";
  const char* transpose = "x = f32[45,70] parameter(0) r = f32[70,45] transpose(x), dimensions={1,0}";
  const char* product =
      "x = f32[16,48] parameter(0) r = f32[16,16] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}";
  row("no barrier between warps", rows, removeBarrier,
      "in block 0: thread 1 reads element 1 of the shared array .* not yet written");
  row("no barrier in a transpose", transpose, removeBarrier,
      "thread 0 reads element 4 of the shared array .* not yet written");
  row("no barrier before a tile is reused", product, removeClosingBarrier,
      "the shared array .* with no barrier in between");
  row("a thread misses a barrier", loop, addBarrier<1>,
      "not all threads reach the same point: thread 0 has ended, but thread 1 waits at a barrier");
  row("a warp misses a barrier", loop, addBarrier<32>, "thread 0 has ended, but thread 32 waits at a barrier");
  row("a thread waits where others shuffle", rows, addBarrier<1>,
      "thread 0 waits at a shuffle .*, but thread 1 waits at a barrier");
  row("a write one past the end", loop, shiftWrites<Kind::Result, 1>,
      "in block 2: thread 44 writes element 301 of result 0, which is out of bounds for its 301");
  row("a write one before the start", loop, shiftWrites<Kind::Result, -1>,
      "thread 0 writes element -1 of result 0, which is out of bounds");
  row("one past a shared array", rows, shiftWrites<Kind::TaskScratch, 1>,
      "writes element 8 of the shared array at byte 0, which is out of bounds");
  row("a loop one trip too long", columns, extendLoop,
      "reads element 4096 of operand 0, which is out of bounds for its 4096");
  row("a hole in a tile", transpose, skipSharedWrite,
      "thread 0 reads element 0 of the shared array at byte 0, which is not yet written");
}

void TestSimulator::catches() {
  QFETCH(QString, body);
  QFETCH(Sabotage, sabotage);
  QFETCH(QString, message);
  gpu::Kernel kernel = testing::rootKernel(testing::fusionOf(body.toStdString()));
  VERIFY_OK(launchOnce(kernel));
  gpu::Launch& launch = kernel.launches[0];
  QVERIFY(sabotageFirst(launch, launch.code.stages[0].body, sabotage));
  const std::string fault(launchOnce(kernel).message());
  QVERIFY2(QString::fromStdString(fault).contains(QRegularExpression(message)), fault.c_str());
}

void TestSimulator::catchesMisalignedVector() {
  const gpu::Kernel kernel = testing::rootKernel(testing::fusionOf("x = f32[4096] parameter(0) r = negate(x)"));
  QVERIFY(QString(std::string(launchOnce(kernel, 4).message()).c_str()).endsWith("misaligned for 16 bytes"));
}

FUSESCOPE_SUITE(TestSimulator);

}  // namespace fusescope

#include "simulator_test.moc"
