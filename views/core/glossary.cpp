#include "views/core/glossary.h"

#include <QRegularExpression>
#include <algorithm>
#include <array>
#include <span>

#include "engine/hlo/opcode.h"
#include "views/core/document.h"

namespace fusescope {
namespace {

struct Entry {
  const char* words;  // Separated by spaces.
  const char* meaning;
};

constexpr auto kOpcodes = std::to_array<Entry>({
    {"HloModule", "Names the program. Its computations follow."},
    {"ENTRY", "The computation at which the program starts."},
    {"ROOT", "The instruction whose value the computation returns."},
    {"parameter", "An argument of the computation, by its number."},
    {"constant", "A fixed value. {...} means that the text leaves the numbers out."},
    {"iota", "An array that counts 0, 1, 2, … along one dimension."},
    {"broadcast", "Repeats its operand along new dimensions."},
    {"reshape", "The same elements in the same order, with other dimensions."},
    {"bitcast", "The same memory seen with another shape. It costs nothing."},
    {"transpose", "Permutes the dimensions."},
    {"copy", "Writes its operand to another buffer, perhaps in another layout."},
    {"convert", "Changes each element's type."},
    {"bitcast-convert", "Reads each element's bits as another type."},
    {"select", "For each element, the second operand where the first is true, and otherwise the third."},
    {"slice", "A fixed part of an array: [start:limit:stride] for each dimension."},
    {"dynamic-slice", "A part of an array whose start is computed at run time."},
    {"dynamic-update-slice", "The array with a part replaced, in place where nothing else needs the old one."},
    {"concatenate", "Joins arrays along one dimension."},
    {"pad", "Adds a value around and between the elements."},
    {"gather", "Reads slices at positions that an array of indices gives."},
    {"scatter", "Combines updates into an array at positions that an array of indices gives."},
    {"reduce", "Folds some dimensions away with a computation, from an initial value."},
    {"reduce-window", "Folds each position of a sliding window, as pooling does."},
    {"select-and-scatter",
     "Sends each value to the chosen element of its window, as the gradient of max pooling does."},
    {"dot", "A matrix product: sums over the contracting dimensions, once for each batch."},
    {"convolution", "Slides a kernel over the input and sums the products."},
    {"sort", "Sorts arrays along one dimension by a comparing computation."},
    {"fusion", "Runs the computation that it calls as one kernel, whose inner values never reach memory."},
    {"tuple", "Groups values. It moves no data."},
    {"get-tuple-element", "Takes one value out of a tuple. It moves no data."},
    {"call", "Runs another computation."},
    {"while", "Runs the body on its state for as long as the condition holds."},
    {"conditional", "Runs one of its branches."},
    {"custom-call", "Calls code outside HLO, such as a cuBLAS or cuDNN routine."},
    {"opt-barrier", "Stops passes from moving work across it."},
    {"all-reduce all-gather reduce-scatter all-to-all collective-permute", "Exchanges values between devices."},
});

constexpr auto kAttributes = std::to_array<Entry>({
    {"dimensions",
     "The dimensions that it works on, from 0. For a broadcast: where each of the operand's goes in the result."},
    {"to_apply", "The computation that it applies."},
    {"calls", "The computation that holds the fused instructions."},
    {"kind",
     "kLoop: one loop over the result. kInput: a loop over a reduction's or transpose's input. kOutput: work added to "
     "a dot's result. kCustom: a special emitter."},
    {"lhs_contracting_dims rhs_contracting_dims", "The dimensions of that operand which are summed over."},
    {"lhs_batch_dims rhs_batch_dims", "The dimensions of that operand along which separate products lie."},
    {"window", "The size, stride, padding and dilation of the sliding window, by dimension."},
    {"dim_labels",
     "The order of input, kernel and output dimensions: b batch, f feature, i and o the kernel's features, digits "
     "spatial."},
    {"padding", "low_high_interior for each dimension."},
    {"slice_sizes dynamic_slice_sizes", "The size of the part that is read, by dimension."},
    {"direction", "The comparison: EQ, NE, LT, LE, GT or GE."},
    {"metadata", "Where in the user's program it came from. It does not affect the result."},
    {"op_name", "The framework's scopes and operation."},
    {"sharding", "How the value is spread over devices."},
    {"backend_config", "Settings for the back end, such as a tiling or a number of parallel tasks."},
    {"custom_call_target", "The name of the routine."},
    {"entry_computation_layout", "The shapes and layouts of the program's arguments and result."},
    {"input_output_alias", "Results that may overwrite an argument, because the caller donated it."},
    {"is_scheduled", "The instructions run in the order of the text."},
    {"replica_groups", "Which devices take part together."},
});

constexpr auto kXlaPasses = std::to_array<Entry>({
    {"input", "The module as the framework gave it."},
    {"final", "The module from which XLA generated code."},
    {"pipeline-start", "The module as one of XLA's pipelines of passes received it."},
    {"algsimp", "Applies algebraic identities."},
    {"cse", "Merges instructions that compute the same value."},
    {"dce", "Removes what nothing uses."},
    {"constant_folding", "Computes what depends only on constants."},
    {"call-inliner", "Replaces calls by the instructions that they call."},
    {"flatten-call-graph", "Gives each caller a computation of its own."},
    {"tuple-simplifier", "Removes tuples that are only taken apart again."},
    {"reshape-mover", "Moves reshapes past elementwise operations."},
    {"dot_decomposer", "Brings dots to a standard order of dimensions."},
    {"transpose-folding", "Folds transposes into dots and convolutions."},
    {"layout-assignment", "Chooses each array's order in memory, and adds copies where two choices meet."},
    {"layout_normalization", "Rewrites arrays as row-major ones, with bitcasts between."},
    {"cublas-gemm-rewriter", "Turns dots into cuBLAS calls."},
    {"priority-fusion", "Fuses the producer that saves the most estimated time, again and again."},
    {"fusion", "Fuses producers into their consumers."},
    {"multi_output_fusion", "Merges kernels that read the same values."},
    {"fusion-wrapper", "Wraps each instruction that is left in a fusion of its own."},
    {"copy-insertion", "Adds copies where values that must share a buffer would overwrite each other."},
    {"cpu-parallel-task-assigner", "Splits large kernels into parallel tasks."},
});

QString lookUp(std::span<const Entry> entries, const QString& word) {
  const auto found =
      std::ranges::find_if(entries, [&](const Entry& entry) { return QString(entry.words).split(' ').contains(word); });
  return found == entries.end() ? QString() : found->meaning;
}

QString glossShape(const QString& shape) {
  const QString type = shape.section('[', 0, 0);
  const QString dimensions = shape.section('[', 1).chopped(1);
  static const QRegularExpression kSized(R"(^(bf|[fsuc])(\d+))");
  const QRegularExpressionMatch sized = kSized.match(type);
  static constexpr auto kFamilies = std::to_array<Entry>({{"f", "float"},
                                                          {"bf", "brain float"},
                                                          {"s", "signed integer"},
                                                          {"u", "unsigned integer"},
                                                          {"c", "complex number"}});
  if (!sized.hasMatch() && type != "pred") return {};
  const QString element =
      sized.hasMatch() ? sized.captured(2) + "-bit " + lookUp(kFamilies, sized.captured(1)) : "boolean";
  return dimensions.isEmpty() ? "One " + element + '.'
                              : "An array of " + QString(dimensions).replace(",", " × ") + ' ' + element + "s.";
}

QString glossLayout(const QString& layout) {
  QString text =
      "The order in memory, from the dimension that varies fastest to the slowest. Counting down to 0 is row-major.";
  if (layout.contains("T(")) text += " T(…) stores it in tiles of that size, padded to fit.";
  if (layout.contains("S(")) text += " S(n) places it in memory space n.";
  return text;
}

}  // namespace

QString glossOpcode(const QString& opcode) {
  const QString meaning = lookUp(kOpcodes, opcode);
  return meaning.isEmpty() && hasTrait(parseOpcode(opcode.toStdString()).value_or(Opcode::Unknown), kElementwise)
             ? "Works on each element on its own."
             : meaning;
}

QString glossXlaPass(const QString& pass) { return lookUp(kXlaPasses, pass); }

QString glossHlo(const QString& line, int column) {
  for (const Token& token : tokenise(line, Syntax::Hlo)) {
    if (column < token.start || column >= token.start + token.length) continue;
    const QString word = line.mid(token.start, token.length);
    if (token.kind == Token::Kind::Keyword) return glossOpcode(word);
    if (token.kind == Token::Kind::Type) return glossShape(word);
    if (token.kind == Token::Kind::Quiet) return word.startsWith('{') ? glossLayout(word) : lookUp(kAttributes, word);
  }
  return {};
}

}  // namespace fusescope
