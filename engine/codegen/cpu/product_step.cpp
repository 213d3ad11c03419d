// The part of StageBuilder for matrix products. Packing is ordinary generated code, so whatever is fused into an
// operand is computed on the way, and a convolution's patches never exist as a whole.
#include <algorithm>
#include <ranges>

#include "engine/codegen/cpu/stage_builder.h"
#include "engine/kernel/rounding.h"
#include "engine/kernel/schedule/cpu_tiles.h"

namespace fusescope::cpu {
namespace {

// The terms of one pass. A packed panel of columns, and the packed rows if there are any, then fit the second cache.
constexpr std::int64_t kDepthInPlace = 1024;
constexpr std::int64_t kDepthPacked = 256;
// An operand this small is read where it lies, whatever its strides.
constexpr std::int64_t kSmallBytes = 16 * 1024;
// So is one whose rows follow each other this closely.
constexpr std::int64_t kDenseRowBytes = 256;
// Keeps the rows of a packed matrix out of one cache set.
constexpr std::int64_t kPadding = 16;
constexpr int kTallestTile = 12;

}  // namespace

class StageBuilder::Product {
 public:
  Product(StageBuilder& builder, const CpuStep& step)
      : builder_(builder),
        kernel_(builder.kernel_),
        indices_(builder.indices_),
        id_(step.node),
        node_(builder.graph_[step.node]),
        type_(accumulatorType(builder.graph_, node_)),
        inPairs_(std::ranges::all_of(node_.operands,
                                     [&](NodeId id) { return goesInPairs(builder.graph_[id].shape->type); })),
        depth_(ceilDiv(termsOf(builder.graph_, node_), inPairs_ ? 2 : 1)) {
    columns_.slot = step.columns == Side::Left ? 0 : 1;
    rows_.slot = 1 - columns_.slot;
    for (const Part& part : builder.regionOf(*node_.shape, step.digits)) {
      const Side side = sideOf(builder.graph_, node_, dimensionsOf(node_.shape->dims, part.digit).back());
      add(part, side == Side::Both ? nullptr : side == step.columns ? &columns_ : &rows_);
    }
    Region stored = batch_;
    for (const Extent* extent : {&rows_, &columns_}) std::ranges::copy(extent->parts, std::back_inserter(stored));
    builder.allocate(step, stored);

    const Attributes& attributes = node_.instruction->attributes;
    const Dims& right = builder.graph_[node_.operands[1]].shape->dims;
    for (const std::int64_t d : attributes.ints(Attr::RhsContractingDims)) termDims_.push_back(right[d]);
    for (const WindowDim& along : attributes.window()) termDims_.push_back(along.size);
    if (node_.opcode() == Opcode::Convolution) termDims_.push_back(right[attributes.dimLabels().kernelInputFeature]);
    chooseRegisterTile();
  }

  Block build() {
    return builder_.nest(node_.shape->dims, batch_, true, [&](IndexSpan index, Variable innermost) {
      corner_.assign(index.begin(), index.end());
      around_ = innermost;
      return buildMatrix();
    });
  }

 private:
  // The rows or the columns of a tile, numbered from 0 through all their digits.
  struct Extent {
    std::size_t slot = 0;
    Region parts;
    std::int64_t most = 1;
    Index count = Index::None;
    bool ragged = false;
  };

  bool goesInPairs(ElementType factor) const {
    if (!isFloat(type_)) return bitWidth(factor) <= 8 || factor == ElementType::S16;
    return builder_.unit_.bf16Pairs && type_ == ElementType::F32 && factor == ElementType::BF16;
  }

  // Only the outermost digit of an extent may vary in length, so a second such is looped over like a batch.
  void add(const Part& part, Extent* extent) {
    const Index length =
        part.axis < 0 ? indices_.constant(part.span.length) : indices_.subtract(part.span.end, part.span.begin);
    const bool ragged = indices_.constantValue(length) != part.span.length;
    if (extent == nullptr || (ragged && extent->ragged)) {
      batch_.push_back(part);
      return;
    }
    extent->count =
        ragged ? indices_.affine(length, extent->most) : indices_.affine(countOf(*extent), part.span.length);
    extent->parts.insert(ragged ? extent->parts.begin() : extent->parts.end(), part);
    extent->most *= part.span.length;
    extent->ragged = extent->ragged || ragged;
  }

  Index countOf(const Extent& extent) const {
    return extent.count == Index::None ? indices_.constant(1) : extent.count;
  }

  // As many accumulators as leave registers for one row of the panel and one broadcast value.
  void chooseRegisterTile() {
    const VectorUnit& unit = builder_.unit_;
    const int lanes = unit.bytes / byteWidth(type_);
    const std::int64_t needed = ceilDiv(columns_.most, lanes);
    const int vectors = static_cast<int>(ceilDiv(needed, ceilDiv(needed, unit.registers / 8)));
    width_ = vectors * lanes;
    lanes_ = lanes;
    const int tallest = std::min<int>({(unit.registers - 2 - vectors) / vectors, kTallestTile,
                                       static_cast<int>(std::min<std::int64_t>(rows_.most, kTallestTile))});
    const auto cost = [&](int height) { return static_cast<double>(ceilDiv(rows_.most, height)) * (height + 0.25); };
    height_ = tallest;
    for (int height = tallest - 1; height * vectors >= 8 && 3 * height >= 2 * tallest; --height) {
      if (cost(height) < cost(height_)) height_ = height;
    }
  }

  void moveAlong(const Extent& extent, Index number, Indices& index) {
    Dims lengths;
    for (const Part& part : extent.parts) lengths.push_back(part.span.length);
    Indices values = indices_.delinearize(indices_.assume(number, {0, extent.most - 1}), lengths);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Part& part = extent.parts[i];
      if (part.axis >= 0)
        values[i] = indices_.assume(indices_.add(part.span.begin, values[i]), {0, part.digit.extent - 1});
    }
    builder_.moveTo(node_.shape->dims, extent.parts, values, index);
  }

  Value factor(const Extent& extent, Index number, Index term) {
    Indices index = corner_;
    moveAlong(extent, number, index);
    const auto at = [&](Index place) {
      return kernel_.convert(
          builder_.elements_.factor(node_, extent.slot, index, indices_.delinearize(place, termDims_)), type_);
    };
    term = indices_.assume(term, {0, depth_ - 1});
    if (!inPairs_) return at(term);
    const Index second = indices_.affine(term, 2, 1);
    // A bf16 is the upper half of its f32.
    const ElementType word = isFloat(type_) ? ElementType::U32 : type_;
    const Value sixteen = kernel_.integer(word, 16);
    const auto upperHalfAt = [&](Index place) {
      return isFloat(type_) ? kernel_.reinterpret(at(place), word)
                            : kernel_.binary(Opcode::ShiftLeft, at(place), sixteen);
    };
    const Value low = kernel_.binary(Opcode::ShiftRightLogical, upperHalfAt(indices_.affine(term, 2)), sixteen);
    const Value both = kernel_.binary(Opcode::Or, low, upperHalfAt(second));
    return kernel_.reinterpret(kernel_.select(kernel_.inRange(second, {0, product(termDims_) - 1}), both, low), type_);
  }

  Indices resultIndex(Index row, Index column) {
    Indices index = corner_;
    moveAlong(rows_, row, index);
    moveAlong(columns_, column, index);
    return index;
  }

  std::optional<Matrix> matrixAt(BufferId buffer, Index address, Variable row, Variable column) {
    const auto rowStride = kernel_.stride(address, row);
    const auto columnStride = kernel_.stride(address, column);
    if (!rowStride || !columnStride || kernel_[buffer].type != type_) return std::nullopt;
    const Index offset =
        indices_.add(indices_.add(address, indices_.of(row), -*rowStride), indices_.of(column), -*columnStride);
    return Matrix{buffer, offset, *rowStride, *columnStride};
  }

  // If the value is just an element of a strided matrix.
  std::optional<Matrix> matrixOf(Value value, Variable row, Variable column) {
    const ValueInfo& info = kernel_[value];
    if (info.kind != ValueInfo::Kind::Load || info.guarded) return std::nullopt;
    return matrixAt(static_cast<BufferId>(info.first), info.index, row, column);
  }

  Matrix shifted(Matrix matrix, Index row, Index column) {
    matrix.offset = indices_.add(indices_.add(matrix.offset, row, matrix.rowStride), column, matrix.columnStride);
    return matrix;
  }

  Matrix newMatrix(std::int64_t elements, std::int64_t rowStride, std::int64_t columnStride) {
    return {builder_.scratch(Buffer::Kind::TaskScratch, type_, elements), indices_.constant(0), rowStride,
            columnStride};
  }

  // Loops over runs of `length` that make up `count`, which is at most `most`.
  Block forRuns(Index count, std::int64_t most, std::int64_t length, absl::FunctionRef<Block(const Run&)> body) {
    return builder_.forRuns(count, most, length, around_,
                            [&](const Run& run, Variable /*inRun*/) { return body(run); });
  }

  // Copies factors into a matrix whose rows are numbers along the extent and whose columns are terms.
  Block pack(const Extent& extent, const Run& numbers, const Run& terms, const Matrix& into) {
    std::vector<Axis> axes = {builder_.axisOver(0, numbers), builder_.axisOver(1, terms)};
    if (into.rowStride == 1) std::ranges::reverse(axes);
    builder_.elements_.forget();
    return builder_.nest(axes, around_, [&](IndexSpan at, Variable /*innermost*/) {
      const Value value = factor(extent, indices_.add(numbers.first, at[0]), indices_.add(terms.first, at[1]));
      return Block{{Store{{{into.buffer, shifted(into, at[0], at[1]).offset, value}}}}};
    });
  }

  // The outermost level of the tile loops at which the columns stay the same, if packing them there pays.
  std::optional<std::size_t> levelOfResidentColumns() const {
    const auto isTiled = [](const Part& part) { return part.axis >= 0; };
    if (std::ranges::any_of(columns_.parts, isTiled) || std::ranges::none_of(rows_.parts, isTiled) ||
        !builder_.axesOf(batch_).empty() || columns_.most * depth_ * byteWidth(type_) > kResidentBytes) {
      return std::nullopt;
    }
    std::size_t level = 0;
    for (const Part& part : batch_) level = std::max<std::size_t>(level, part.axis + 1);
    return level;
  }

  // Runs of terms keep to whole inner dimensions, so that their indices need no division.
  std::int64_t runOfTerms(std::int64_t longest) const {
    std::int64_t granule = 1;
    for (const std::int64_t size : std::views::reverse(termDims_)) {
      if (granule * size > longest + longest / 2) break;
      granule *= size;
    }
    if (granule == 1) granule = kPadding;
    return std::min(depth_, ceilDiv(ceilDiv(depth_, ceilDiv(depth_, longest)), granule) * granule);
  }

  Matrix newPackedRows(std::int64_t depth, bool columnMajor) {
    return columnMajor ? newMatrix((rows_.most + kPadding) * depth, 1, rows_.most + kPadding)
                       : newMatrix(rows_.most * (depth + kPadding), depth + kPadding, 1);
  }

  // The columns, if they can be read where they lie.
  struct Panels {
    Matrix first;
    std::int64_t stride;
  };
  std::optional<Panels> panelsInPlace(Variable term) {
    if (indices_.granule(countOf(columns_)) % width_ != 0) return std::nullopt;
    const Variable panel = indices_.addVariable({0, ceilDiv(columns_.most, width_) - 1});
    const Variable column = indices_.addVariable({0, width_ - 1});
    const Index number = indices_.add(indices_.of(column), indices_.of(panel), width_);
    std::optional<Matrix> first = matrixOf(factor(columns_, number, indices_.of(term)), term, column);
    const std::optional<std::int64_t> stride = first ? kernel_.stride(first->offset, panel) : std::nullopt;
    if (!stride || first->columnStride != 1) return std::nullopt;
    const std::int64_t rowBytes = first->rowStride * byteWidth(type_);
    if (rowBytes > kDenseRowBytes && rowBytes * depth_ > kSmallBytes && rows_.most > height_) return std::nullopt;
    first->offset = indices_.add(first->offset, indices_.of(panel), -*stride);
    return Panels{*first, *stride};
  }

  Matrix panelAt(const Panels& panels, Index term, Index column) {
    Matrix panel = shifted(panels.first, term, indices_.constant(0));
    panel.offset = indices_.add(panel.offset, indices_.floorDiv(column, width_), panels.stride);
    return panel;
  }

  Block buildMatrix() {
    const Variable row = indices_.addVariable({0, rows_.most - 1});
    const Variable column = indices_.addVariable({0, columns_.most - 1});
    const Variable term = indices_.addVariable({0, depth_ - 1});
    const std::int64_t bytes = byteWidth(type_);
    const Run allRows = {indices_.constant(0), countOf(rows_), rows_.most};
    const Run allTerms = {indices_.constant(0), indices_.constant(depth_), depth_};

    const Value left = factor(rows_, indices_.of(row), indices_.of(term));
    std::optional<Matrix> lhs = matrixOf(left, row, term);
    if (lhs && lhs->columnStride != 1 && lhs->columnStride * depth_ * bytes > kSmallBytes) lhs.reset();
    const std::int64_t depth =
        runOfTerms(lhs || rows_.most * kDepthInPlace * bytes <= kResidentBytes / 2 ? kDepthInPlace : kDepthPacked);
    const Matrix packedRows = lhs ? Matrix() : newPackedRows(depth, runsAlong(kernel_, left, row, term));

    const std::optional<Panels> rhs = panelsInPlace(term);
    const std::optional<std::size_t> residentAt = rhs ? std::nullopt : levelOfResidentColumns();
    Matrix panels;
    if (!rhs)
      panels = newMatrix(residentAt ? ceilDiv(columns_.most, width_) * width_ * depth_ : width_ * depth, 1, width_);
    const auto residentPanel = [&](const Run& columns) {
      return shifted(panels, indices_.affine(columns.first, depth_), indices_.constant(0));
    };
    if (residentAt) {
      append(builder_.beforeLoop_[*residentAt],
             forRuns(countOf(columns_), columns_.most, width_,
                     [&](const Run& columns) { return pack(columns_, columns, allTerms, residentPanel(columns)); }));
    }

    const Index address = builder_.addressOf(id_, resultIndex(indices_.of(row), indices_.of(column)));
    const std::optional<Matrix> direct = matrixAt(builder_.storage_.at(id_).array.buffer, address, row, column);
    const bool staged = !direct || direct->columnStride != 1;
    const Matrix result =
        staged ? newMatrix(rows_.most * (columns_.most + kPadding), columns_.most + kPadding, 1) : *direct;

    Block block = forRuns(allTerms.count, depth_, depth, [&](const Run& terms) {
      Block pass = lhs ? Block() : pack(rows_, allRows, terms, packedRows);
      append(pass, forRuns(countOf(columns_), columns_.most, width_, [&](const Run& columns) {
               Block work = rhs || residentAt ? Block() : pack(columns_, columns, terms, panels);
               Matrix panel = residentAt ? shifted(residentPanel(columns), indices_.constant(0), terms.first) : panels;
               std::swap(panel.rowStride, panel.columnStride);
               work.push_back({MatMul{.lhs = lhs ? shifted(*lhs, indices_.constant(0), terms.first) : packedRows,
                                      .rhs = rhs ? panelAt(*rhs, terms.first, columns.first) : panel,
                                      .result = shifted(result, indices_.constant(0), columns.first),
                                      .rows = allRows.count,
                                      .columns = columns.count,
                                      .depth = terms.count,
                                      .earlierDepth = terms.first,
                                      .height = height_,
                                      .width = width_,
                                      .lanes = lanes_,
                                      .inPairs = inPairs_}});
               return work;
             }));
      return pass;
    });
    if (!staged) return block;
    std::vector<Axis> axes = {builder_.axisOver(0, allRows),
                              builder_.axisOver(1, {allRows.first, countOf(columns_), columns_.most})};
    if (kernel_.stride(address, row) == 1) std::ranges::reverse(axes);
    append(block, builder_.nest(axes, around_, [&](IndexSpan at, Variable innermost) {
      const Value value = kernel_.loadIn(innermost, result.buffer, shifted(result, at[0], at[1]).offset);
      return Block{{Store{{builder_.writeOf(id_, resultIndex(at[0], at[1]), value)}}}};
    }));
    return block;
  }

  StageBuilder& builder_;
  Kernel& kernel_;
  IndexPool& indices_;
  NodeId id_;
  const Node& node_;
  ElementType type_;
  bool inPairs_;
  std::int64_t depth_;  // In terms, or in pairs of them.
  Dims termDims_;
  Region batch_;
  Extent rows_, columns_;
  int height_ = 1, width_ = 1, lanes_ = 1;
  Indices corner_;  // The result's index, with only the batch filled in.
  Variable around_ = Variable::None;
};

Block StageBuilder::multiply(const CpuStep& step) { return Product(*this, step).build(); }

}  // namespace fusescope::cpu
