#include <algorithm>
#include <map>
#include <set>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "engine/export/exported_program.h"
#include "engine/runtime/npy.h"

namespace fusescope {
namespace {

absl::string_view templateNamed(absl::string_view name) {
  static const std::map<absl::string_view, absl::string_view> kTemplates = {
#include "host_program.inc"
  };
  return kTemplates.at(name);
}

// A token is nowhere, and is never read.
std::string placeOf(const BufferSlice& slice) {
  return absl::StrCat("{", std::max(0, slice.allocation), ", ", slice.offset, "}");
}

std::string tableOf(absl::string_view declaration, const std::vector<std::string>& rows, const char* unused = "{0}") {
  std::string text = absl::StrCat("\nstatic const ", declaration, "[] = {\n");
  for (const std::string& row : rows) absl::StrAppend(&text, "  ", row, ",\n");
  return absl::StrCat(text, "  ", unused, "};\n");
}

std::string portTable(const std::string& name, const std::vector<ExportedProgram::Array>& arrays) {
  std::string numbers = "\n";
  std::vector<std::string> rows;
  for (const ExportedProgram::Array& array : arrays) {
    const Shape& shape = array.shape;
    const std::string list = absl::StrCat(name, "_", rows.size());
    Dims both = shape.dims;
    for (const std::int64_t stride : shape.strides()) both.push_back(stride);
    both.push_back(0);
    absl::StrAppend(&numbers, "static const int64_t ", list, "[] = {", absl::StrJoin(both, ", "), "};\n");
    rows.push_back(absl::StrCat("{{\"", typeName(shape.type), "\", \"", npyType(shape.type), "\", ", shape.rank(), ", ",
                                list, ", ", list, " + ", shape.rank(), ", ", shape.byteSize(), "}, ",
                                placeOf(array.slice), ", \"", array.isMissingConstant ? "the elided constant " : "",
                                safeFileName(array.name), "\"}"));
  }
  return numbers + tableOf("Port " + name, rows, "{.name = NULL}");
}

class HostWriter {
 public:
  explicit HostWriter(const ExportedProgram& program) : program_(program) {
    for (const ExportedProgram::Kernel& kernel : program.kernels) {
      firstLaunches_.push_back(launches_.size());
      for (const ExportedProgram::Launch& launch : kernel.launches) {
        launches_.push_back(absl::StrCat("{", functionOf(kernel, launch), ", ", launch.tasks, ", ", launch.threads,
                                         ", ", arguments_.size(), ", ", launch.arguments.size(), "}"));
        std::ranges::transform(launch.arguments, std::back_inserter(arguments_), placeOf);
      }
    }
  }

  std::string tables() const {
    std::vector<std::string> allocations;
    allocations.reserve(program_.memory.size());
    for (const ExportedProgram::Memory& memory : program_.memory) {
      allocations.push_back(absl::StrCat("{", memory.bytes, ", ", memory.initial, "}"));
    }
    const std::string functions =
        program_.gpu ? absl::StrCat(declarations_, tableOf("struct { const char *ptx, *entry; } functions", functions_))
                     : absl::StrCat("static const int64_t shared_scratch_bytes = ", program_.sharedScratchBytes,
                                    ", task_scratch_bytes = ", program_.taskScratchBytes, ";\n",
                                    "typedef void Stage(void* const* arrays, void* shared_scratch, void* task_scratch, "
                                    "int64_t task);\n",
                                    declarations_, "\nstatic Stage* const functions[] = {",
                                    absl::StrJoin(functions_, ", "), functions_.empty() ? "" : ", ", "NULL};\n");
    return absl::StrCat("/* The plan, as in manifest.json. */\nEMBED(constants, \"constants.bin\");\n", functions,
                        tableOf("Allocation allocations", allocations), portTable("arguments", program_.arguments),
                        portTable("results", program_.results), tableOf("Place launch_arguments", arguments_),
                        tableOf("Launch launches", launches_));
  }

  std::string steps(const std::vector<Thunk>& thunks, const std::string& indent = "") const {
    std::string text;
    for (const Thunk& thunk : thunks) {
      absl::StrAppend(&text,
                      thunk.kind == Thunk::Kind::Kernel ? kernelStep(thunk.call, indent) : controlStep(thunk, indent));
    }
    return text;
  }

  const std::string& codeFiles() const { return codeFiles_; }

 private:
  int functionOf(const ExportedProgram::Kernel& kernel, const ExportedProgram::Launch& launch) {
    const auto [known, isNew] = functionNumbers_.try_emplace(launch.symbol, static_cast<int>(functions_.size()));
    if (!isNew) return known->second;
    const std::string file = absl::StrCat("kernels/", kernel.codeStem, program_.gpu ? ".ptx" : ".o");
    const bool isNewFile = files_.insert(file).second;
    if (isNewFile) absl::StrAppend(&codeFiles_, "\n  ", file);
    if (program_.gpu) {
      if (isNewFile) absl::StrAppend(&declarations_, "EMBED(ptx_", files_.size(), ", \"", file, "\");\n");
      functions_.push_back(absl::StrCat("{ptx_", files_.size(), ", \"", launch.symbol, "\"}"));
    } else {
      absl::StrAppend(&declarations_, "Stage ", launch.symbol, ";\n");
      functions_.push_back(launch.symbol);
    }
    return known->second;
  }

  std::string kernelStep(int call, const std::string& indent) const {
    const ExportedProgram::Kernel& kernel = program_.kernels[call];
    std::string text;
    for (const auto& [from, to] : kernel.copies) {
      absl::StrAppend(&text, indent, "copy(m, (Place)", placeOf(from), ", (Place)", placeOf(to), ", ", to.size, ");\n");
    }
    for (std::size_t i = 0; i < kernel.launches.size(); ++i) {
      absl::StrAppend(&text, indent, "launch(m, ", firstLaunches_[call] + i, "); /* ", kernel.stem, " */\n");
    }
    return text;
  }

  std::string controlStep(const Thunk& thunk, const std::string& indent) const {
    const std::string inner = indent + "  ";
    const std::string selector =
        absl::StrCat("selector(m, (Place)", placeOf(thunk.selector), ", ", thunk.selector.size, ")");
    if (thunk.kind == Thunk::Kind::While) {
      return absl::StrCat(indent, "for (;;) {\n", steps(thunk.bodies[0], inner), inner, "if (!", selector, ") break;\n",
                          steps(thunk.bodies[1], inner), indent, "}\n");
    }
    // True picks the first branch.
    std::string text = absl::StrCat(indent, "switch (", selector, thunk.selector.size == 1 ? " ? 0 : 1" : "", ") {\n");
    for (std::size_t branch = 0; branch < thunk.bodies.size(); ++branch) {
      absl::StrAppend(&text, indent, branch + 1 == thunk.bodies.size() ? "default" : absl::StrCat("case ", branch),
                      ":\n", steps(thunk.bodies[branch], inner), inner, "break;\n");
    }
    return absl::StrCat(text, indent, "}\n");
  }

  const ExportedProgram& program_;
  std::vector<std::size_t> firstLaunches_;  // By kernel.
  std::vector<std::string> launches_, arguments_, functions_;
  std::map<std::string, int> functionNumbers_;
  std::set<std::string> files_;
  std::string declarations_, codeFiles_;
};

}  // namespace

std::vector<FileContent> hostProgramOf(const ExportedProgram& program) {
  const HostWriter writer(program);
  const std::string link = absl::StrCat("target_link_libraries(", program.symbol, "_kernels PRIVATE ");
  const std::string libraries =
      program.gpu ? absl::StrCat("find_package(CUDAToolkit REQUIRED)\n", link, "CUDA::cuda_driver)")
                  : absl::StrCat("find_package(OpenMP)\n", link, "m $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C>)");
  const auto filled = [&](const std::string& name) {
    return absl::StrReplaceAll(templateNamed(name + ".in"),
                               {{"@NAME@", program.symbol},
                                {"@ARGUMENT_COUNT@", absl::StrCat(program.arguments.size())},
                                {"@RESULT_COUNT@", absl::StrCat(program.results.size())},
                                {"@CODE_FILES@", writer.codeFiles()},
                                {"@LIBRARIES@", libraries}});
  };
  std::vector<FileContent> files = {{"device.h", filled(program.gpu ? "gpu_device.h" : "cpu_device.h")},
                                    {"tables.h", writer.tables()},
                                    {"steps.h", writer.steps(program.plan.thunks)}};
  for (const char* name : {"module.h", "module.c", "main.c", "CMakeLists.txt"}) files.push_back({name, filled(name)});
  return files;
}

}  // namespace fusescope
