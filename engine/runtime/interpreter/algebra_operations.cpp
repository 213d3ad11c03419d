#include <algorithm>
#include <array>
#include <complex>
#include <numbers>

#include "engine/runtime/interpreter/operations.h"

namespace fusescope::interpreter {
namespace {

// Products are summed in the widest type that holds the operands and the result, and narrowed once.
ElementType wideType(const Call& call) {
  const std::array types = {call.operand(0).type(), call.operand(1).type(), call.instruction.shape.type};
  if (std::ranges::any_of(types, isComplex)) return ElementType::C128;
  return std::ranges::any_of(types, isFloat) ? ElementType::F64 : ElementType::U64;
}

Literal widened(const Literal& array, DimSpan order, ElementType type) {
  return converted(transposed(array, order), type);
}

// Adds a row vector times a matrix to a row of sums. The three arrays have one wide type.
struct RowProduct {
  Literal &vectors, &matrices, &sums;
  std::int64_t depth, width, matrixStride;

  void add(std::int64_t vector, std::int64_t matrix, std::int64_t sum) const {
    if (sums.type() == ElementType::F64) addAs<double>(vector, matrix, sum);
    if (sums.type() == ElementType::U64) addAs<std::uint64_t>(vector, matrix, sum);
    if (sums.type() == ElementType::C128) addAs<Complex>(vector, matrix, sum);
  }

  template <class Number>
  void addAs(std::int64_t vector, std::int64_t matrix, std::int64_t sum) const {
    Number* out = numbersOf<Number>(sums) + sum;
    for (std::int64_t k = 0, columns = width; k < depth; ++k) {
      const Number factor = numbersOf<Number>(vectors)[vector + k];
      const Number* row = numbersOf<Number>(matrices) + matrix + k * matrixStride;
      for (std::int64_t j = 0; j < columns; ++j) out[j] += factor * row[j];
    }
  }
};

void dot(const Call& call, Literal& result) {
  const DimSpan lhsBatch = call.attributes().ints(Attr::LhsBatchDims);
  const DimSpan rhsBatch = call.attributes().ints(Attr::RhsBatchDims);
  const DimSpan lhsSummed = call.attributes().ints(Attr::LhsContractingDims);
  const DimSpan rhsSummed = call.attributes().ints(Attr::RhsContractingDims);
  const Dims lhsFree = otherDims(call.operand(0).shape().rank(), lhsBatch, lhsSummed);
  const Dims rhsFree = otherDims(call.operand(1).shape().rank(), rhsBatch, rhsSummed);
  const std::int64_t batches = product(pick(call.operandDims(0), lhsBatch));
  const std::int64_t rows = product(pick(call.operandDims(0), lhsFree));
  const std::int64_t depth = product(pick(call.operandDims(0), lhsSummed));
  const std::int64_t columns = product(pick(call.operandDims(1), rhsFree));

  const ElementType wide = wideType(call);
  Literal lhs = widened(call.operand(0), join(lhsBatch, lhsFree, lhsSummed), wide);
  Literal rhs = widened(call.operand(1), join(rhsBatch, rhsSummed, rhsFree), wide);
  Literal sums(Shape::array(wide, result.shape().dims));
  const RowProduct rowProduct{lhs, rhs, sums, depth, columns, columns};
  for (std::int64_t row = 0; row < batches * rows; ++row) {
    rowProduct.add(row * depth, row / rows * depth * columns, row * columns);
  }
  narrowInto(sums, result);
}

void convolution(const Call& call, Literal& result) {
  const DimLabels& labels = call.attributes().dimLabels();
  const absl::Span<const WindowDim> window = call.attributes().window();
  const std::int64_t featureGroups = call.attributes().integer(Attr::FeatureGroupCount, 1);
  const std::int64_t batchGroups = call.attributes().integer(Attr::BatchGroupCount, 1);
  const Dims inputSpace = pick(call.operandDims(0), labels.inputSpatial);
  const Dims outputSpace = pick(result.shape().dims, labels.outputSpatial);
  const std::int64_t inputPlaces = product(inputSpace);
  const std::int64_t outputPlaces = product(outputSpace);
  const std::int64_t batches = result.shape().dims[labels.outputBatch];
  const std::int64_t inputFeatures = call.operandDims(0)[labels.inputFeature];
  const std::int64_t outputFeatures = result.shape().dims[labels.outputFeature];
  const std::int64_t groupInputs = inputFeatures / featureGroups;
  const std::int64_t groupOutputs = outputFeatures / (featureGroups * batchGroups);

  // Input and sums are ordered batch, space, feature; the kernel is ordered space, input feature, output feature.
  const ElementType wide = wideType(call);
  const Dims outputOrder = join({labels.outputBatch}, labels.outputSpatial, {labels.outputFeature});
  Literal input = widened(call.operand(0), join({labels.inputBatch}, labels.inputSpatial, {labels.inputFeature}), wide);
  Literal kernel = widened(call.operand(1),
                           join(labels.kernelSpatial, {labels.kernelInputFeature, labels.kernelOutputFeature}), wide);
  Literal sums(Shape::array(wide, pick(result.shape().dims, outputOrder)));
  const RowProduct rowProduct{input, kernel, sums, groupInputs, groupOutputs, outputFeatures};
  for (std::int64_t batch = 0; batch < batches && inputFeatures > 0; ++batch) {
    forEachIndex(outputSpace, [&](DimSpan position, std::int64_t outputPlace) {
      forEachInWindow(window, inputSpace, position, [&](std::int64_t inputPlace, std::int64_t kernelPlace) {
        for (std::int64_t group = 0; group < featureGroups * batchGroups; ++group) {
          const std::int64_t inputBatch = batchGroups > 1 ? group * batches + batch : batch;
          const std::int64_t firstFeature = batchGroups > 1 ? 0 : group * groupInputs;
          rowProduct.add((inputBatch * inputPlaces + inputPlace) * inputFeatures + firstFeature,
                         kernelPlace * groupInputs * outputFeatures + group * groupOutputs,
                         (batch * outputPlaces + outputPlace) * outputFeatures + group * groupOutputs);
        }
      });
    });
  }
  narrowInto(transposed(sums, inverse(outputOrder)), result);
}

// The discrete Fourier transform of `size` numbers that lie `step` apart. It halves even sizes, and sums odd ones.
void fourier(const Complex* in, std::int64_t size, std::int64_t step, double sign, Complex* out) {
  const auto turn = [&](std::int64_t k) {
    return std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size));
  };
  if (size % 2 == 1) {
    for (std::int64_t k = 0; k < size; ++k) {
      out[k] = in[0];
      for (std::int64_t j = 1; j < size; ++j) out[k] += in[j * step] * turn(j * k % size);
    }
    return;
  }
  const std::int64_t half = size / 2;
  fourier(in, half, 2 * step, sign, out);
  fourier(in + step, half, 2 * step, sign, out + half);
  for (std::int64_t k = 0; k < half; ++k) {
    const Complex odd = out[half + k] * turn(k);
    out[half + k] = out[k] - odd;
    out[k] += odd;
  }
}

void transformAlong(Literal& array, std::int64_t dim, bool isInverse) {
  const std::int64_t size = array.shape().dims[dim];
  const std::int64_t step = View::of(array.shape().dims).strides[dim];
  std::vector<Complex> spectrum(size);
  for (std::int64_t line = 0; line < array.size() / size; ++line) {
    Complex* numbers = numbersOf<Complex>(array) + line / step * step * size + line % step;
    fourier(numbers, size, step, isInverse ? 1 : -1, spectrum.data());
    for (std::int64_t k = 0; k < size; ++k) numbers[k * step] = spectrum[k] / static_cast<double>(isInverse ? size : 1);
  }
}

// Cuts each row to `length`, or extends it with the mirror image that the spectrum of real numbers has.
Literal withRowLength(Literal array, std::int64_t length) {
  Dims dims = array.shape().dims;
  const std::int64_t given = std::exchange(dims.back(), length);
  Literal rows(Shape::array(ElementType::C128, dims));
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    const Complex* row = numbersOf<Complex>(array) + i / length * given;
    const std::int64_t k = i % length;
    numbersOf<Complex>(rows)[i] = k < given ? row[k] : std::conj(row[length - k]);
  }
  return rows;
}

void fft(const Call& call, Literal& result) {
  const bool isInverse = call.attributes().text(Attr::FftType)[0] == 'I';
  const DimSpan lengths = call.attributes().ints(Attr::FftLength);
  const int last = result.shape().rank() - 1;
  Literal numbers = converted(call.operand(0), ElementType::C128);
  for (std::int64_t i = 1; i < std::ssize(lengths); ++i) transformAlong(numbers, last - i, isInverse);
  numbers = withRowLength(std::move(numbers), lengths.back());
  transformAlong(numbers, last, isInverse);
  narrowInto(withRowLength(std::move(numbers), result.shape().dims.back()), result);
}

}  // namespace

Operation algebraOperation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Dot:
      return dot;
    case Opcode::Convolution:
      return convolution;
    case Opcode::Fft:
      return fft;
    default:
      return nullptr;
  }
}

}  // namespace fusescope::interpreter
