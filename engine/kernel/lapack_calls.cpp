#include "engine/kernel/lapack_calls.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

namespace fusescope {
namespace {

// Settings are LAPACK's letters, written as numbers: {uplo = 76 : ui8}. Gives 0 for any but `letters`.
char letterOf(const Instruction& call, absl::string_view key, absl::string_view letters) {
  const auto* found = std::ranges::find_if(letters, [&](char letter) {
    return absl::StrContains(call.attributes.text(Attr::BackendConfig), absl::StrCat(key, " = ", +letter, " :"));
  });
  return found == letters.end() ? '\0' : *found;
}

char prefixOf(ElementType type) {
  const bool isSingle = componentType(type) == ElementType::F32;
  return isComplex(type) ? (isSingle ? 'c' : 'z') : (isSingle ? 's' : 'd');
}

class CallReader {
 public:
  CallReader(const Module& module, const Instruction& call, const Shape& matrices)
      : module_(module),
        call_(call),
        a_(matrices),
        height_(a_.dims[a_.rank() - 2]),
        width_(a_.dims.back()),
        steps_(std::min(height_, width_)) {}

  std::optional<LapackCall> read(absl::string_view name) const {
    using enum LapackCall::Routine;
    const Shape status = each(ElementType::S32, {});
    const Shape square = each(a_.type, {width_, width_});
    const Shape values = each(componentType(a_.type), {steps_});
    const char triangle = letterOf(call_, "uplo", "LU");
    const Attributes half = Attributes().setInteger(Attr::Lower, triangle == 'L');
    if (name == "potrf" && triangle != 0) return ifShaped({Cholesky, half}, {square}, {square, status});
    if (name == "trsm" && triangle != 0) return solve(half);
    if (name == "getrf") return ifShaped({Lu}, {a_}, {a_, each(ElementType::S32, {steps_}), status});
    if (name == "gtsv") {
      const Shape band = each(a_.type, {height_});
      return ifShaped({TridiagonalSolve}, {band, band, band, a_}, {band, band, band, a_, status});
    }
    if (name == "geqrf") return ifShaped({Qr}, {a_}, {a_, each(a_.type, {steps_})});
    if (name == (isComplex(a_.type) ? "ungqr" : "orgqr") && height_ >= width_) {
      const std::int64_t count = std::min(width_, module_[call_.operands.back()].shape.dims.back());
      return ifShaped({QrBasis}, {a_, each(a_.type, {count})}, {a_});
    }
    if (name == (isComplex(a_.type) ? "heevd" : "syevd") && triangle != 0 && letterOf(call_, "mode", "VN") != 0)
      return ifShaped({Eigenvalues, half}, {square}, {square, values, status});
    if ((name != "gesdd" && name != "gesvd") || letterOf(call_, "mode", "ASN") == 0) return std::nullopt;
    const auto withVectors = [&](std::int64_t left, std::int64_t right) {
      return ifShaped({SingularValues}, {a_},
                      {a_, values, each(a_.type, {height_, left}), each(a_.type, {right, width_}), status});
    };
    const std::optional<LapackCall> thin = withVectors(steps_, steps_);
    return thin ? thin : withVectors(height_, width_);
  }

 private:
  // An array with those dimensions for each matrix.
  Shape each(ElementType type, DimSpan dims) const {
    Dims all(a_.dims.begin(), a_.dims.end() - 2);
    all.insert(all.end(), dims.begin(), dims.end());
    return Shape::array(type, all);
  }

  std::optional<LapackCall> ifShaped(LapackCall meant, const std::vector<Shape>& operands,
                                     const std::vector<Shape>& results) const {
    const auto fits = [&](InstrId id, const Shape& shape) { return compatible(module_[id].shape, shape); };
    if (!std::ranges::equal(call_.operands, operands, fits) ||
        !compatible(call_.shape, results.size() == 1 ? results.front() : Shape::tuple(results)))
      return std::nullopt;
    return meant;
  }

  // The matrices are the right-hand sides.
  std::optional<LapackCall> solve(Attributes attributes) const {
    const char side = letterOf(call_, "side", "LR");
    const char transposition = letterOf(call_, "trans_x", "NTC");
    const char diagonal = letterOf(call_, "diag", "NU");
    if (side == 0 || transposition == 0 || diagonal == 0) return std::nullopt;
    attributes.setInteger(Attr::LeftSide, side == 'L').setInteger(Attr::UnitDiagonal, diagonal == 'U');
    attributes.setText(Attr::TransposeA, transposition == 'N'   ? "NO_TRANSPOSE"
                                         : transposition == 'T' ? "TRANSPOSE"
                                                                : "ADJOINT");
    const std::int64_t size = side == 'L' ? height_ : width_;
    return ifShaped({LapackCall::Routine::TriangularSolve, attributes}, {each(a_.type, {size, size}), a_}, {a_});
  }

  const Module& module_;
  const Instruction& call_;
  const Shape& a_;
  std::int64_t height_, width_, steps_;
};

}  // namespace

std::optional<LapackCall> lapackCallOf(const Module& module, const Instruction& instruction) {
  const auto isFilled = [&](InstrId id) { return module[id].shape.isFilled() && module[id].shape.rank() >= 1; };
  if (instruction.opcode != Opcode::CustomCall || instruction.isOpaque() ||
      !std::ranges::all_of(instruction.operands, isFilled))
    return std::nullopt;
  // The last operand of the highest rank has the sizes of all the others.
  const Shape* matrices = nullptr;
  for (const InstrId id : instruction.operands) {
    if (module[id].shape.rank() >= (matrices != nullptr ? matrices->rank() : 2)) matrices = &module[id].shape;
  }
  absl::string_view name = instruction.attributes.text(Attr::CustomCallTarget);
  if (matrices == nullptr || !isLapackType(matrices->type) ||
      !absl::ConsumePrefix(&name, std::string("lapack_") + prefixOf(matrices->type)) ||
      !absl::ConsumeSuffix(&name, "_ffi"))
    return std::nullopt;
  return CallReader(module, instruction, *matrices).read(name);
}

}  // namespace fusescope
