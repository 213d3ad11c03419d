#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <absl/strings/string_view.h>

#include "engine/hlo/attribute_keys.h"

namespace fusescope {

enum OpcodeTrait : std::uint16_t {
  kElementwise = 1U << 0U,  // As XLA has it, which takes in constant, map and rng.
  kTranscendental = 1U << 1U,
  kCommutative = 1U << 2U,
  kCheap = 1U << 3U,  // XLA's fusion passes will duplicate it.
  kCheapIfReal = 1U << 4U,
  kSideEffect = 1U << 5U,  // Whatever its attributes; see hasSideEffect().
  kNoWork = 1U << 6U,      // Never a kernel.
  kControlFlow = 1U << 7U,
  kCollective = 1U << 8U,
};

inline constexpr int kVariadic = -1;

// Name, spelling, operand count, traits, then the attributes that must be present.
#define FUSESCOPE_OPCODES(X)                                                                                       \
  X(Parameter, "parameter", 0, kNoWork)                                                                            \
  X(Constant, "constant", 0, kElementwise | kCheap | kNoWork)                                                      \
  X(Iota, "iota", 0, kCheap, Attr::IotaDimension)                                                                  \
  X(Negate, "negate", 1, kElementwise | kCheap)                                                                    \
  X(Not, "not", 1, kElementwise | kCheap)                                                                          \
  X(Ceil, "ceil", 1, kElementwise | kCheap)                                                                        \
  X(Floor, "floor", 1, kElementwise | kCheap)                                                                      \
  X(RoundNearestAfz, "round-nearest-afz", 1, kElementwise | kCheap)                                                \
  X(RoundNearestEven, "round-nearest-even", 1, kElementwise | kCheap)                                              \
  X(CountLeadingZeros, "count-leading-zeros", 1, kElementwise | kCheap)                                            \
  X(Popcnt, "popcnt", 1, kElementwise | kCheap)                                                                    \
  X(IsFinite, "is-finite", 1, kElementwise | kCheap)                                                               \
  X(Real, "real", 1, kElementwise | kCheap)                                                                        \
  X(Imag, "imag", 1, kElementwise | kCheap)                                                                        \
  X(Convert, "convert", 1, kElementwise | kCheap)                                                                  \
  X(BitcastConvert, "bitcast-convert", 1, kElementwise | kCheap)                                                   \
  X(Copy, "copy", 1, kElementwise | kCheap)                                                                        \
  X(ReducePrecision, "reduce-precision", 1, kElementwise | kCheap, Attr::ExponentBits, Attr::MantissaBits)         \
  X(Abs, "abs", 1, kElementwise | kCheapIfReal)                                                                    \
  X(Sign, "sign", 1, kElementwise | kCheapIfReal)                                                                  \
  X(Sine, "sine", 1, kElementwise | kCheapIfReal | kTranscendental)                                                \
  X(Cosine, "cosine", 1, kElementwise | kCheapIfReal | kTranscendental)                                            \
  X(Tan, "tan", 1, kElementwise | kCheapIfReal | kTranscendental)                                                  \
  X(Sinh, "sinh", 1, kElementwise | kCheapIfReal | kTranscendental)                                                \
  X(Exponential, "exponential", 1, kElementwise | kTranscendental)                                                 \
  X(ExponentialMinusOne, "exponential-minus-one", 1, kElementwise | kTranscendental)                               \
  X(Log, "log", 1, kElementwise | kTranscendental)                                                                 \
  X(LogPlusOne, "log-plus-one", 1, kElementwise | kTranscendental)                                                 \
  X(Logistic, "logistic", 1, kElementwise | kTranscendental)                                                       \
  X(Erf, "erf", 1, kElementwise | kTranscendental)                                                                 \
  X(Sqrt, "sqrt", 1, kElementwise | kTranscendental)                                                               \
  X(Rsqrt, "rsqrt", 1, kElementwise | kTranscendental)                                                             \
  X(Cbrt, "cbrt", 1, kElementwise | kTranscendental)                                                               \
  X(Cosh, "cosh", 1, kElementwise | kTranscendental)                                                               \
  X(Tanh, "tanh", 1, kElementwise | kTranscendental)                                                               \
  X(Asin, "asin", 1, kElementwise | kTranscendental)                                                               \
  X(Acos, "acos", 1, kElementwise | kTranscendental)                                                               \
  X(Asinh, "asinh", 1, kElementwise | kTranscendental)                                                             \
  X(Acosh, "acosh", 1, kElementwise | kTranscendental)                                                             \
  X(Atanh, "atanh", 1, kElementwise | kTranscendental)                                                             \
  X(Add, "add", 2, kElementwise | kCheap | kCommutative)                                                           \
  X(Multiply, "multiply", 2, kElementwise | kCheap | kCommutative)                                                 \
  X(Mulhi, "mulhi", 2, kElementwise | kCheap | kCommutative)                                                       \
  X(Maximum, "maximum", 2, kElementwise | kCheap | kCommutative)                                                   \
  X(Minimum, "minimum", 2, kElementwise | kCheap | kCommutative)                                                   \
  X(And, "and", 2, kElementwise | kCheap | kCommutative)                                                           \
  X(Or, "or", 2, kElementwise | kCheap | kCommutative)                                                             \
  X(Xor, "xor", 2, kElementwise | kCheap | kCommutative)                                                           \
  X(Subtract, "subtract", 2, kElementwise | kCheap)                                                                \
  X(Complex, "complex", 2, kElementwise | kCheap)                                                                  \
  X(ShiftLeft, "shift-left", 2, kElementwise | kCheap)                                                             \
  X(ShiftRightArithmetic, "shift-right-arithmetic", 2, kElementwise | kCheap)                                      \
  X(ShiftRightLogical, "shift-right-logical", 2, kElementwise | kCheap)                                            \
  X(StochasticConvert, "stochastic-convert", 2, kElementwise | kCheap)                                             \
  X(Compare, "compare", 2, kElementwise | kCheap, Attr::Direction)                                                 \
  X(Divide, "divide", 2, kElementwise)                                                                             \
  X(Remainder, "remainder", 2, kElementwise)                                                                       \
  X(Power, "power", 2, kElementwise | kTranscendental)                                                             \
  X(Atan2, "atan2", 2, kElementwise | kTranscendental)                                                             \
  X(Select, "select", 3, kElementwise | kCheap)                                                                    \
  X(Clamp, "clamp", 3, kElementwise | kCheap)                                                                      \
  X(Map, "map", kVariadic, kElementwise, Attr::ToApply)                                                            \
  X(Rng, "rng", kVariadic, kElementwise | kSideEffect, Attr::Distribution)                                         \
  X(Bitcast, "bitcast", 1, kCheap | kNoWork)                                                                       \
  X(Reshape, "reshape", 1, kCheap)                                                                                 \
  X(Broadcast, "broadcast", 1, kCheap)                                                                             \
  X(Transpose, "transpose", 1, kCheap, Attr::Dimensions)                                                           \
  X(Reverse, "reverse", 1, kCheap, Attr::Dimensions)                                                               \
  X(Concatenate, "concatenate", kVariadic, kCheap, Attr::Dimensions)                                               \
  X(Slice, "slice", 1, kCheap, Attr::Slice)                                                                        \
  X(Pad, "pad", 2, kCheap, Attr::Padding)                                                                          \
  X(DynamicSlice, "dynamic-slice", kVariadic, kCheap, Attr::DynamicSliceSizes)                                     \
  X(DynamicUpdateSlice, "dynamic-update-slice", kVariadic, kCheap)                                                 \
  X(DynamicReshape, "dynamic-reshape", kVariadic, kCheap)                                                          \
  X(GetDimensionSize, "get-dimension-size", 1, 0, Attr::Dimensions)                                                \
  X(SetDimensionSize, "set-dimension-size", 2, 0, Attr::Dimensions)                                                \
  X(Tuple, "tuple", kVariadic, kCheap | kNoWork)                                                                   \
  X(GetTupleElement, "get-tuple-element", 1, kCheap | kNoWork, Attr::Index)                                        \
  X(OptBarrier, "opt-barrier", 1, kCheap | kNoWork)                                                                \
  X(AfterAll, "after-all", kVariadic, kNoWork)                                                                     \
  X(AddDependency, "add-dependency", 2, kNoWork)                                                                   \
  X(Domain, "domain", 1, kNoWork)                                                                                  \
  X(PartitionId, "partition-id", 0, kCheap)                                                                        \
  X(ReplicaId, "replica-id", 0, kCheap)                                                                            \
  X(Reduce, "reduce", kVariadic, 0, Attr::Dimensions, Attr::ToApply)                                               \
  X(Sort, "sort", kVariadic, 0, Attr::Dimensions, Attr::ToApply)                                                   \
  X(Scan, "scan", kVariadic, 0, Attr::Dimensions, Attr::ToApply)                                                   \
  X(Topk, "topk", 1, 0, Attr::K)                                                                                   \
  X(ReduceWindow, "reduce-window", kVariadic, 0, Attr::ToApply)                                                    \
  X(SelectAndScatter, "select-and-scatter", 3, 0, Attr::Select, Attr::Scatter)                                     \
  X(Dot, "dot", 2, 0)                                                                                              \
  X(ScaledDot, "scaled-dot", kVariadic, 0)                                                                         \
  X(RaggedDot, "ragged-dot", 3, 0)                                                                                 \
  X(Convolution, "convolution", 2, 0, Attr::DimLabels)                                                             \
  X(Gather, "gather", 2, 0, Attr::OffsetDims, Attr::CollapsedSliceDims, Attr::StartIndexMap, Attr::IndexVectorDim, \
    Attr::SliceSizes)                                                                                              \
  X(Scatter, "scatter", kVariadic, 0, Attr::UpdateWindowDims, Attr::InsertedWindowDims,                            \
    Attr::ScatterDimsToOperandDims, Attr::IndexVectorDim, Attr::ToApply)                                           \
  X(Fusion, "fusion", kVariadic, 0, Attr::Kind, Attr::Calls)                                                       \
  X(Call, "call", kVariadic, kControlFlow, Attr::ToApply)                                                          \
  X(While, "while", 1, kControlFlow, Attr::Condition, Attr::Body)                                                  \
  X(Conditional, "conditional", kVariadic, kControlFlow, Attr::BranchComputations)                                 \
  X(CustomCall, "custom-call", kVariadic, 0, Attr::CustomCallTarget)                                               \
  X(RngBitGenerator, "rng-bit-generator", 1, 0, Attr::Algorithm)                                                   \
  X(RngGetAndUpdateState, "rng-get-and-update-state", 0, kSideEffect, Attr::Delta)                                 \
  X(Fft, "fft", 1, 0, Attr::FftType, Attr::FftLength)                                                              \
  X(Cholesky, "cholesky", 1, 0)                                                                                    \
  X(TriangularSolve, "triangular-solve", 2, 0)                                                                     \
  X(BatchNormTraining, "batch-norm-training", 3, 0, Attr::Epsilon, Attr::FeatureIndex)                             \
  X(BatchNormInference, "batch-norm-inference", 5, 0, Attr::Epsilon, Attr::FeatureIndex)                           \
  X(BatchNormGrad, "batch-norm-grad", 5, 0, Attr::Epsilon, Attr::FeatureIndex)                                     \
  X(AllReduce, "all-reduce", kVariadic, kCollective, Attr::ToApply)                                                \
  X(ReduceScatter, "reduce-scatter", kVariadic, kCollective, Attr::Dimensions, Attr::ToApply)                      \
  X(AllGather, "all-gather", kVariadic, kCollective, Attr::Dimensions)                                             \
  X(AllToAll, "all-to-all", kVariadic, kCollective)                                                                \
  X(RaggedAllToAll, "ragged-all-to-all", kVariadic, kCollective)                                                   \
  X(CollectiveBroadcast, "collective-broadcast", kVariadic, kCollective)                                           \
  X(CollectivePermute, "collective-permute", kVariadic, kCollective)                                               \
  X(AllReduceStart, "all-reduce-start", kVariadic, kCollective | kSideEffect)                                      \
  X(AllGatherStart, "all-gather-start", kVariadic, kCollective | kSideEffect)                                      \
  X(CollectivePermuteStart, "collective-permute-start", kVariadic, kCollective | kSideEffect)                      \
  X(AllReduceDone, "all-reduce-done", 1, kCollective | kSideEffect)                                                \
  X(AllGatherDone, "all-gather-done", 1, kCollective | kSideEffect)                                                \
  X(CollectivePermuteDone, "collective-permute-done", 1, kCollective | kSideEffect)                                \
  X(Send, "send", 2, kSideEffect)                                                                                  \
  X(SendDone, "send-done", 1, kSideEffect)                                                                         \
  X(Recv, "recv", 1, kSideEffect)                                                                                  \
  X(RecvDone, "recv-done", 1, kSideEffect)                                                                         \
  X(Infeed, "infeed", 1, kCheap | kSideEffect)                                                                     \
  X(Outfeed, "outfeed", 2, kCheap | kSideEffect)                                                                   \
  X(AsyncStart, "async-start", kVariadic, kSideEffect)                                                             \
  X(AsyncUpdate, "async-update", kVariadic, kSideEffect)                                                           \
  X(AsyncDone, "async-done", kVariadic, kSideEffect)                                                               \
  X(CopyStart, "copy-start", 1, kCheap)                                                                            \
  X(CopyDone, "copy-done", 1, kCheap)                                                                              \
  X(Unknown, "unknown", kVariadic, kSideEffect)

enum class Opcode : std::uint8_t {
#define FUSESCOPE_ENUMERATOR(name, ...) name,
  FUSESCOPE_OPCODES(FUSESCOPE_ENUMERATOR)
#undef FUSESCOPE_ENUMERATOR
};

struct OpcodeInfo {
  absl::string_view name;
  int arity;
  unsigned traits;
  std::vector<Attr> requiredAttributes;
};

const OpcodeInfo& opcodeInfo(Opcode opcode);
std::optional<Opcode> parseOpcode(absl::string_view name);
inline bool hasTrait(Opcode opcode, OpcodeTrait trait) { return (opcodeInfo(opcode).traits & trait) != 0; }

}  // namespace fusescope
