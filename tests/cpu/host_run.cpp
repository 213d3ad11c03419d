#include "host_run.h"

#include "engine/hlo/compare_literals.h"
#include "engine/hlo/verifier.h"
#include "engine/runtime/arguments.h"
#include "engine/runtime/interpreter/interpreter.h"
#include "tests/support/modules.h"

namespace fusescope::testing {

absl::StatusOr<HostRun> runOnHost(const Module& module, absl::Span<const Literal> arguments, const Options& options,
                                  const std::string& processor) {
  ASSIGN_OR_RETURN(const Trace passes, runPipeline(module, options));
  ASSIGN_OR_RETURN(const Trace trace, withBuffers(passes, options));
  CpuOptions cpu = cpuOptionsOf(options);
  cpu.processor = processor;
  ASSIGN_OR_RETURN(const auto executable, makeCpuExecutable(trace.last().module, trace.last().buffers, cpu));
  RETURN_IF_ERROR(executable->setArguments(arguments));
  RETURN_IF_ERROR(executable->run());
  executable->restoreArguments();
  RETURN_IF_ERROR(executable->run());
  return HostRun{trace.last().module, executable->result(), executable->interpretedOps()};
}

std::string checkAgainstInterpreter(const std::string& text, const Options& options) {
  const Module module = parseOrDie(text);
  if (const absl::Status sound = verify(module); !sound.ok()) return sound.ToString();
  const std::vector<Literal> arguments = seededArguments(module, 1);
  const absl::StatusOr<Literal> expected = interpret(module, arguments);
  const absl::StatusOr<HostRun> run = runOnHost(module, arguments, options);
  if (!expected.ok() || !run.ok()) return (run.ok() ? expected.status() : run.status()).ToString();
  return run->interpretedOps > 0 ? "part of it was interpreted" : difference(*expected, run->result);
}

std::string moduleWith(const std::string& body) {
  return absl::StrCat(R"(HloModule test
add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] add(a, b) }
max { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] maximum(a, b) }
ge { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = pred[] compare(a, b), direction=GE }
byKey { a = s32[] parameter(0) b = s32[] parameter(1) c = f32[] parameter(2) d = f32[] parameter(3)
  ROOT r = pred[] compare(a, b), direction=LT }
argmax { a = f32[] parameter(0) i = s32[] parameter(1) b = f32[] parameter(2) j = s32[] parameter(3)
  wins = pred[] compare(a, b), direction=GT
  ROOT r = (f32[], s32[]) tuple(f32[] select(wins, a, b), s32[] select(wins, i, j)) }
ENTRY main {
zero = f32[] constant(0)
lowest = f32[] constant(-inf)
)",
                      body, "\n}\n");
}

}  // namespace fusescope::testing
