#include "engine/import/input.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "engine/hlo/limits.h"
#include "engine/hlo/parser.h"
#include "engine/hlo/verifier.h"

namespace fusescope {

absl::StatusOr<Input> readInput(const std::string& path) {
  const bool isStandardInput = path == "-";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
      isStandardInput ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  std::FILE* file = isStandardInput ? stdin : opened.get();
  if (file == nullptr) return absl::NotFoundError(absl::StrCat("cannot open it: ", std::strerror(errno)));

  Input input{.name = isStandardInput ? "<stdin>" : path};
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file)) {
    if (input.text.size() + count > limits::kInputBytes)
      return badInput("it is over the limit of ", limits::kInputBytes, " bytes");
    input.text.append(block.data(), count);
  }
  if (std::ferror(file) != 0) return badInput("cannot read it: ", std::strerror(errno));
  return input;
}

absl::StatusOr<Module> loadModule(const Input& input) {
  ASSIGN_OR_RETURN(Module module, parseModule(input.text));
  RETURN_IF_ERROR(verify(module));
  return module;
}

}  // namespace fusescope
