#pragma once

#include <cstdint>
#include <optional>

#include <absl/strings/string_view.h>

namespace fusescope {

// How a value is written, and so which getter of Attributes reads it.
enum class AttrKind : std::uint8_t {
  Int,
  Flag,
  Real,
  Ints,
  Word,      // text()
  String,    // text(), without quotes and escapes
  Verbatim,  // text(), exactly as written
  Slice,
  Padding,
  Window,
  DimLabels,
  Aliasing,
  Computation,
  Computations,
};

// Name, spelling and kind, in the order in which attributes print.
#define FUSESCOPE_ATTRIBUTES(X)                                        \
  X(Dimensions, "dimensions", Ints)                                    \
  X(Index, "index", Int)                                               \
  X(IotaDimension, "iota_dimension", Int)                              \
  X(InferredDimension, "inferred_dimension", Int)                      \
  X(Direction, "direction", Word)                                      \
  X(CompareType, "type", Word)                                         \
  X(ExponentBits, "exponent_bits", Int)                                \
  X(MantissaBits, "mantissa_bits", Int)                                \
  X(Slice, "slice", Slice)                                             \
  X(DynamicSliceSizes, "dynamic_slice_sizes", Ints)                    \
  X(Padding, "padding", Padding)                                       \
  X(Window, "window", Window)                                          \
  X(DimLabels, "dim_labels", DimLabels)                                \
  X(FeatureGroupCount, "feature_group_count", Int)                     \
  X(BatchGroupCount, "batch_group_count", Int)                         \
  X(LhsBatchDims, "lhs_batch_dims", Ints)                              \
  X(LhsContractingDims, "lhs_contracting_dims", Ints)                  \
  X(RhsBatchDims, "rhs_batch_dims", Ints)                              \
  X(RhsContractingDims, "rhs_contracting_dims", Ints)                  \
  X(LhsRaggedDims, "lhs_ragged_dims", Ints)                            \
  X(RhsGroupDims, "rhs_group_dims", Ints)                              \
  X(OperandPrecision, "operand_precision", Verbatim)                   \
  X(Algorithm, "algorithm", Word)                                      \
  X(OffsetDims, "offset_dims", Ints)                                   \
  X(CollapsedSliceDims, "collapsed_slice_dims", Ints)                  \
  X(StartIndexMap, "start_index_map", Ints)                            \
  X(OperandBatchingDims, "operand_batching_dims", Ints)                \
  X(StartIndicesBatchingDims, "start_indices_batching_dims", Ints)     \
  X(UpdateWindowDims, "update_window_dims", Ints)                      \
  X(InsertedWindowDims, "inserted_window_dims", Ints)                  \
  X(ScatterDimsToOperandDims, "scatter_dims_to_operand_dims", Ints)    \
  X(InputBatchingDims, "input_batching_dims", Ints)                    \
  X(ScatterIndicesBatchingDims, "scatter_indices_batching_dims", Ints) \
  X(IndexVectorDim, "index_vector_dim", Int)                           \
  X(SliceSizes, "slice_sizes", Ints)                                   \
  X(IndicesAreSorted, "indices_are_sorted", Flag)                      \
  X(UniqueIndices, "unique_indices", Flag)                             \
  X(K, "k", Int)                                                       \
  X(Largest, "largest", Flag)                                          \
  X(IsStable, "is_stable", Flag)                                       \
  X(NumCarries, "num_carries", Int)                                    \
  X(IsReverse, "is_reverse", Flag)                                     \
  X(IsAssociative, "is_associative", Flag)                             \
  X(Distribution, "distribution", Word)                                \
  X(Delta, "delta", Int)                                               \
  X(FftType, "fft_type", Word)                                         \
  X(FftLength, "fft_length", Ints)                                     \
  X(LeftSide, "left_side", Flag)                                       \
  X(Lower, "lower", Flag)                                              \
  X(UnitDiagonal, "unit_diagonal", Flag)                               \
  X(TransposeA, "transpose_a", Word)                                   \
  X(Epsilon, "epsilon", Real)                                          \
  X(FeatureIndex, "feature_index", Int)                                \
  X(ResultAccuracy, "result_accuracy", Verbatim)                       \
  X(ChannelId, "channel_id", Int)                                      \
  X(ReplicaGroups, "replica_groups", Verbatim)                         \
  X(UseGlobalDeviceIds, "use_global_device_ids", Flag)                 \
  X(ConstrainLayout, "constrain_layout", Flag)                         \
  X(SourceTargetPairs, "source_target_pairs", Verbatim)                \
  X(IsHostTransfer, "is_host_transfer", Flag)                          \
  X(InfeedConfig, "infeed_config", String)                             \
  X(OutfeedShape, "outfeed_shape", Verbatim)                           \
  X(OutfeedConfig, "outfeed_config", String)                           \
  X(Domain, "domain", Verbatim)                                        \
  X(AsyncExecutionThread, "async_execution_thread", String)            \
  X(CrossProgramPrefetchIndex, "cross_program_prefetch_index", Int)    \
  X(CustomCallTarget, "custom_call_target", String)                    \
  X(OperandLayoutConstraints, "operand_layout_constraints", Verbatim)  \
  X(CustomCallHasSideEffect, "custom_call_has_side_effect", Flag)      \
  X(ApiVersion, "api_version", Word)                                   \
  X(Literal, "literal", Verbatim)                                      \
  X(Schedule, "schedule", Word)                                        \
  X(Kind, "kind", Word)                                                \
  X(OutputToOperandAliasing, "output_to_operand_aliasing", Aliasing)   \
  X(Calls, "calls", Computation)                                       \
  X(ToApply, "to_apply", Computation)                                  \
  X(IsComposite, "is_composite", Flag)                                 \
  X(Condition, "condition", Computation)                               \
  X(Body, "body", Computation)                                         \
  X(Select, "select", Computation)                                     \
  X(Scatter, "scatter", Computation)                                   \
  X(BranchComputations, "branch_computations", Computations)           \
  X(CalledComputations, "called_computations", Computations)           \
  X(Sharding, "sharding", Verbatim)                                    \
  X(FrontendAttributes, "frontend_attributes", Verbatim)               \
  X(ParameterReplication, "parameter_replication", Verbatim)           \
  X(Statistics, "statistics", Verbatim)                                \
  X(Origin, "origin", Verbatim)                                        \
  X(BackendConfig, "backend_config", Verbatim)

enum class Attr : std::uint8_t {
#define FUSESCOPE_ENUMERATOR(name, spelling, kind) name,
  FUSESCOPE_ATTRIBUTES(FUSESCOPE_ENUMERATOR)
#undef FUSESCOPE_ENUMERATOR
};

struct AttrInfo {
  absl::string_view name;
  AttrKind kind;
};

const AttrInfo& attrInfo(Attr key);
std::optional<Attr> parseAttr(absl::string_view name);

}  // namespace fusescope
