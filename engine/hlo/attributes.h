#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/hlo/attribute_keys.h"
#include "engine/hlo/ids.h"
#include "engine/hlo/shape.h"

namespace fusescope {

struct SliceDim {
  std::int64_t start = 0, limit = 0, stride = 1;
  bool operator==(const SliceDim&) const = default;
};

struct PadDim {
  std::int64_t low = 0, high = 0, interior = 0;
  bool operator==(const PadDim&) const = default;
};

struct WindowDim {
  std::int64_t size = 1, stride = 1, padLow = 0, padHigh = 0;
  std::int64_t baseDilation = 1;    // lhs_dilate
  std::int64_t windowDilation = 1;  // rhs_dilate
  bool reversed = false;
  bool operator==(const WindowDim&) const = default;
};

// Which dimension of a convolution's input, kernel and output plays which part.
struct DimLabels {
  std::int64_t inputBatch = 0, inputFeature = 0;
  std::int64_t kernelInputFeature = 0, kernelOutputFeature = 0;
  std::int64_t outputBatch = 0, outputFeature = 0;
  Dims inputSpatial, kernelSpatial, outputSpatial;
  std::string text;  // As written, such as "b01f_01io->b01f".
  bool operator==(const DimLabels&) const = default;
};

// An output that lives in an operand's storage or, in a module's header, in a parameter's.
struct Alias {
  ShapeIndex output;
  std::int64_t operand = 0;
  ShapeIndex operandIndex;
  bool must = false;  // must-alias, in a header
  bool operator==(const Alias&) const = default;
};

// A key and value that are kept exactly as written.
struct RawAttribute {
  std::string key, value;
  bool operator==(const RawAttribute&) const = default;
};

using AttrValue = std::variant<std::int64_t, double, Dims, std::string, std::vector<SliceDim>, std::vector<PadDim>,
                               std::vector<WindowDim>, std::vector<DimLabels>, std::vector<Alias>, std::vector<CompId>>;

// An instruction's known attributes. A getter gives zero, false or nothing for one that is absent.
class Attributes {
 public:
  using Entry = std::pair<Attr, AttrValue>;

  bool has(Attr key) const { return find(key) != nullptr; }
  std::int64_t integer(Attr key, std::int64_t absent = 0) const;
  bool flag(Attr key, bool absent = false) const { return integer(key, absent ? 1 : 0) != 0; }
  double real(Attr key) const;
  DimSpan ints(Attr key) const;
  absl::string_view text(Attr key) const;
  DimSpan dimensions() const { return ints(Attr::Dimensions); }
  absl::Span<const SliceDim> slice() const;
  absl::Span<const PadDim> padding() const;
  absl::Span<const WindowDim> window() const;
  // Of a convolution, by features or by batch.
  bool hasGroups() const { return integer(Attr::FeatureGroupCount, 1) != 1 || integer(Attr::BatchGroupCount, 1) != 1; }
  // Must be present.
  const DimLabels& dimLabels() const;
  absl::Span<const Alias> aliasing() const;
  CompId computation(Attr key) const;
  // A conditional always has Attr::BranchComputations; with a pred selector they are true, then false.
  absl::Span<const CompId> computations(Attr key) const;

  // The value's type must suit the key's kind; a flag is the integer 0 or 1.
  Attributes& set(Attr key, AttrValue value);
  Attributes& setInteger(Attr key, std::int64_t value) { return set(key, value); }
  Attributes& setInts(Attr key, DimSpan values) { return set(key, Dims(values.begin(), values.end())); }
  Attributes& setText(Attr key, absl::string_view text) { return set(key, std::string(text)); }
  Attributes& setComputation(Attr key, CompId id) { return set(key, std::vector<CompId>{id}); }
  void erase(Attr key);

  // False if it names no computation.
  bool mayCall() const { return (summary_ & kCalls) != 0; }
  // None unless it names exactly one.
  CompId soleCallee() const { return soleCallee_; }
  // In the order of their keys.
  const std::vector<Entry>& entries() const { return entries_; }

  Attributes();
  Attributes(const Attributes& other);
  Attributes(Attributes&& other) noexcept;
  Attributes& operator=(const Attributes& other);
  Attributes& operator=(Attributes&& other) noexcept;
  ~Attributes();
  bool operator==(const Attributes& other) const;

 private:
  static constexpr std::uint64_t kCalls = std::uint64_t{1} << 63U;
  static constexpr std::uint64_t bitOf(Attr key) { return std::uint64_t{1} << (static_cast<unsigned>(key) % 63); }

  const AttrValue* find(Attr key) const;
  void noteSoleCallee();

  // The bits of all that was ever set. Most questions are about an absent key, and this answers without a cache miss.
  std::uint64_t summary_ = 0;
  // So does this, for every walk along calls.
  CompId soleCallee_ = CompId::None;
  Attr soleCalleeKey_{};
  std::vector<Entry> entries_;
};

}  // namespace fusescope
