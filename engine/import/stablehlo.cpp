#include "engine/import/stablehlo.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "engine/system/child_process.h"

namespace fusescope {
namespace {

constexpr int kRefused = 3;
constexpr absl::string_view kAdvice =
    "Choose a Python that has jaxlib, or have JAX print HLO: print(jax.jit(f).lower(*args).as_text(dialect=\"hlo\"))";

// The first line keeps files in the current folder from standing in for modules.
constexpr const char* kScript = R"(
import sys; sys.path[:] = [each for each in sys.path if each]
import re
from jaxlib import _jax
program = sys.stdin.buffer.read()
if not program.startswith(b"ML\xefR"):
    program = re.sub(r"(?m)^```.*", "", program.decode("utf-8-sig", "replace").replace("\xa0", " "))
try:
    computation = _jax.mlir.mlir_module_to_xla_computation(program, use_tuple_args=False, return_tuple=False)
except RuntimeError as error:
    print(" ".join(str(error).split())[:500], file=sys.stderr)
    sys.exit(3)
sys.stdout.buffer.write(computation.as_serialized_hlo_module_proto())
)";

}  // namespace

bool isMlirBytecode(absl::string_view bytes) { return absl::StartsWith(bytes, "ML\xefR"); }

bool isStableHlo(absl::string_view bytes) {
  if (isMlirBytecode(bytes)) return true;
  if (!absl::StrContains(bytes, "tensor<") || absl::StrContains(bytes, "HloModule")) return false;
  // XLA's own test files are HLO with MLIR in their comments.
  return absl::c_any_of(absl::StrSplit(bytes, '\n'), [](absl::string_view line) {
    return absl::StrContains(line.substr(0, line.find("//")), "func.func ");
  });
}

absl::StatusOr<std::string> stableHloToProto(absl::string_view bytes, const std::string& python,
                                             const std::stop_token& stop) {
  absl::StatusOr<ChildResult> result = runChild({.command = {python, "-c", kScript}, .input = bytes, .stop = stop});
  if (absl::IsCancelled(result.status())) return result.status();
  if (result.ok() && result->exitCode == 0) return std::move(result->output);

  absl::string_view cause =
      result.ok() ? absl::StripTrailingAsciiWhitespace(result->errors) : result.status().message();
  cause.remove_prefix(cause.rfind('\n') + 1);
  if (result.ok() && result->exitCode == kRefused) return badInput("jaxlib cannot convert this StableHLO: ", cause);
  return badInput("it is StableHLO, and ", python, " could not convert it (", cause.empty() ? "no message" : cause,
                  "). ", kAdvice);
}

}  // namespace fusescope
