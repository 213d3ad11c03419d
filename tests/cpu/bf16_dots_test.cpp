// Code for AMD's Zen 4, whose dots of bf16 use vdpbf16ps. Where the processor lacks only that, a handler of SIGILL does
// what Intel's manual says of it.
#ifdef __x86_64__
#include <cpuid.h>
#include <ucontext.h>
#endif

#include <bit>
#include <cmath>
#include <csignal>
#include <cstring>

#include "engine/codegen/cpu/compiler.h"
#include "engine/codegen/cpu/kernel_builder.h"
#include "engine/hlo/compare_literals.h"
#include "engine/runtime/arguments.h"
#include "engine/runtime/interpreter/interpreter.h"
#include "host_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

#ifdef __x86_64__
using Lanes = std::array<std::uint32_t, 16>;

// The vector registers in a signal's frame, which XSAVE keeps in four components.
class SavedVectors {
 public:
  explicit SavedVectors(ucontext_t& context) : area_(reinterpret_cast<std::byte*>(context.uc_mcontext.fpregs)) {
    auto& present = *reinterpret_cast<std::uint64_t*>(area_ + 512);
    for (const unsigned component : {1, 2, 6, 7}) {
      if ((present >> component & 1U) == 0) std::memset(area_ + kPlaces[component].offset, 0, kPlaces[component].bytes);
      present |= 1U << component;
    }
  }

  std::uint32_t& lane(unsigned vector, unsigned number) const {
    const auto in = [&](unsigned component) {
      return reinterpret_cast<std::uint32_t*>(area_ + kPlaces[component].offset);
    };
    if (vector >= 16) return in(7)[16 * (vector - 16) + number];
    return number < 8 ? in(1 + number / 4)[4 * vector + number % 4] : in(6)[8 * vector + number - 8];
  }

 private:
  struct Place {
    unsigned bytes, offset;
  };
  static inline const std::array<Place, 8> kPlaces = [] {
    std::array<Place, 8> places = {{{}, {256, 160}}};
    unsigned unused = 0;
    for (const unsigned i : {2, 6, 7}) __get_cpuid_count(0xd, i, &places[i].bytes, &places[i].offset, &unused, &unused);
    return places;
  }();

  std::byte* area_;
};

// EVEX.512.F3.0F38.W0 52 /r, with no mask.
void doVdpbf16ps(int /*signal*/, siginfo_t* /*info*/, void* given) {
  auto& context = *static_cast<ucontext_t*>(given);
  greg_t* general = context.uc_mcontext.gregs;
  const auto* code = std::bit_cast<const std::uint8_t*>(general[REG_RIP]);
  if (code[0] != 0x62 || (code[1] & 7U) != 2 || (code[2] & 0x83U) != 2 || (code[3] & 0xe7U) != 0x40 || code[4] != 0x52)
    std::abort();
  const auto inverted = [&](int byte, unsigned bit) { return ~code[byte] >> bit & 1U; };
  const unsigned sums = (code[5] >> 3U & 7U) | inverted(1, 7) << 3U | inverted(1, 4) << 4U;
  const unsigned left = (~code[2] >> 3U & 15U) | inverted(3, 3) << 4U;
  const unsigned mode = code[5] >> 6U;
  const bool broadcasts = (code[3] & 0x10U) != 0;
  unsigned base = code[5] & 7U;
  const std::uint8_t* next = code + 6;
  const SavedVectors vectors(context);
  Lanes right{};
  if (mode == 3) {
    for (unsigned i = 0; i < 16; ++i) right[i] = vectors.lane(base | inverted(1, 5) << 3U | inverted(1, 6) << 4U, i);
  } else {
    constexpr std::array kNumbered = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    greg_t address = 0;
    if (base == 4) {
      const unsigned index = (*next >> 3U & 7U) | inverted(1, 6) << 3U;
      if (index != 4) address = general[kNumbered[index]] << (*next >> 6U);
      base = *next++ & 7U;
    }
    if (mode == 0 && base == 5) std::abort();
    address += general[kNumbered[base | inverted(1, 5) << 3U]];
    if (mode == 1) address += static_cast<std::int8_t>(*next++) * (broadcasts ? 4 : 64);
    std::int32_t far = 0;
    if (mode == 2) std::memcpy(&far, std::exchange(next, next + 4), 4);
    for (unsigned i = 0; i < 16; ++i) right[i] = std::bit_cast<const std::uint32_t*>(address + far)[broadcasts ? 0 : i];
  }
  for (unsigned i = 0; i < 16; ++i) {
    const auto real = [](std::uint32_t bits) { return std::bit_cast<float>(bits); };
    const std::uint32_t pair = vectors.lane(left, i);
    const float upper = std::fma(real(pair & 0xffff0000U), real(right[i] & 0xffff0000U), real(vectors.lane(sums, i)));
    vectors.lane(sums, i) = std::bit_cast<std::uint32_t>(std::fma(real(pair << 16U), real(right[i] << 16U), upper));
  }
  general[REG_RIP] += next - code;
}
#endif

std::string assemblyOf(const Module& module, const char* processor) {
  cpu::Compiler compiler = *cpu::Compiler::create(processor);
  const ir::Kernel kernel = *cpu::buildKernel(module, module.rootOf(module.entry), {compiler.unit(), 1});
  return compiler.list({"dot", &kernel})->assembly;
}

}  // namespace

class TestBf16Dots : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void multipliesInPairs_data() {
    QTest::addColumn<QString>("body");
    QTest::newRow("even") << "a = bf16[24,64] parameter(0) b = bf16[64,64] parameter(1) "
                             "ROOT r = f32[24,64] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    QTest::newRow("odd, and transposed") << "a = bf16[37,13] parameter(0) b = bf16[45,37] parameter(1) "
                                            "ROOT r = dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={1}";
    QTest::newRow("several passes")
        << "a = bf16[5,2301] parameter(0) b = bf16[2301,20] parameter(1) "
           "ROOT r = f32[5,20] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    QTest::newRow("a convolution") << "a = bf16[2,7,8,5] parameter(0) b = bf16[3,3,5,24] parameter(1) ROOT r = "
                                      "convolution(a, b), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f";
  }

  void multipliesInPairs() {
#ifdef __x86_64__
    QFETCH(const QString, body);
    const Module module = testing::parseOrDie(testing::moduleWith(body.toStdString()));
    QVERIFY(assemblyOf(module, "znver4").find("vdpbf16ps") != std::string::npos);
    QVERIFY(assemblyOf(module, "sapphirerapids").find("vdpbf16ps") == std::string::npos);
    if (!__builtin_cpu_supports("avx512vbmi2")) return;

    struct sigaction handler = {};
    struct sigaction former = {};
    handler.sa_sigaction = doVdpbf16ps;
    handler.sa_flags = SA_SIGINFO;
    sigaction(SIGILL, &handler, &former);
    const std::vector<Literal> arguments = seededArguments(module, 1);
    const auto run = testing::runOnHost(module, arguments, {.heuristic = "stitch"}, "znver4");
    sigaction(SIGILL, &former, nullptr);
    QVERIFY(run.ok());
    QCOMPARE(difference(*interpret(module, arguments), run->result).c_str(), "");
#else
    QSKIP("The instruction is x86-64's.");
#endif
  }
};

FUSESCOPE_SUITE(TestBf16Dots);

}  // namespace fusescope

#include "bf16_dots_test.moc"
