#include <algorithm>
#include <array>
#include <bit>
#include <random>

#include "engine/runtime/interpreter/operations.h"

namespace fusescope::interpreter {
namespace {

// NOLINTNEXTLINE(bugprone-random-generator-seed): runs are meant to be repeatable.
thread_local std::mt19937_64 stream;

// XLA leaves the numbers of `rng` to the back end; only their distribution is defined.
void rng(const Call& call, Literal& result) {
  const Literal& first = call.operand(0);
  const Literal& second = call.operand(1);
  const bool isNormal = call.attributes().text(Attr::Distribution) == "rng_normal";
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    if (isNormal) {
      result.setReal(i, first.real(0) + second.real(0) * normal(stream));
    } else if (isFloat(result.type()) || isComplex(result.type())) {
      result.setReal(i, first.real(0) + (second.real(0) - first.real(0)) * uniform(stream));
      // Rounding may reach the upper bound, which is not part of the range.
      if (result.real(i) == second.real(0)) result.setReal(i, first.real(0));
    } else {
      const auto low = static_cast<std::uint64_t>(first.integer(0));
      const std::uint64_t range = static_cast<std::uint64_t>(second.integer(0)) - low;
      result.setBits(i, low + (range == 0 ? 0 : stream() % range));
    }
  }
}

std::uint32_t lowWord(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
std::uint32_t highWord(std::uint64_t value) { return static_cast<std::uint32_t>(value >> 32U); }
std::uint64_t joinWords(std::uint32_t low, std::uint32_t high) { return std::uint64_t{high} << 32U | low; }

// Threefry-2x32 with 20 rounds and Philox-4x32 with 10: Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys = {lowWord(key), highWord(key), lowWord(key) ^ highWord(key) ^ 0x1BD11BDAU};
  std::uint32_t x = lowWord(counter) + keys[0];
  std::uint32_t y = highWord(counter) + keys[1];
  for (std::uint32_t group = 1; group <= 5; ++group) {
    for (std::uint32_t round = 0; round < 4; ++round) {
      x += y;
      y = std::rotl(y, kRotations[(group - 1) % 2 * 4 + round]) ^ x;
    }
    x += keys[group % 3];
    y += keys[(group + 1) % 3] + group;
  }
  return joinWords(x, y);
}

std::array<std::uint64_t, 2> philox(std::uint64_t key, unsigned __int128 counter) {
  std::array words = {static_cast<std::uint64_t>(counter), static_cast<std::uint64_t>(counter >> 64U)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * lowWord(words[0]);
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * lowWord(words[1]);
    words = {joinWords(highWord(second) ^ highWord(words[0]) ^ (lowWord(key) + round * 0x9E3779B9U), lowWord(second)),
             joinWords(highWord(first) ^ highWord(words[1]) ^ (highWord(key) + round * 0xBB67AE85U), lowWord(first))};
  }
  return words;
}

// The state is a key and a counter. For narrow types the two words of a block are neighbours along the first even
// dimension, or else the largest.
void fillByThreefry(Literal& state, Literal& bits) {
  const std::uint64_t key = state.bits(0);
  const std::uint64_t counter = state.bits(1);
  if (bitWidth(bits.type()) == 64 || bits.size() == 0) {
    for (std::int64_t i = 0; i < bits.size(); ++i) bits.setBits(i, threefry(key, counter + i));
    state.setBits(1, counter + bits.size());
    return;
  }
  const Dims dims = bits.shape().isScalar() ? Dims{1} : bits.shape().dims;
  const auto* even = std::ranges::find_if(dims, [](std::int64_t size) { return size % 2 == 0; });
  const std::int64_t split = (even != dims.end() ? even : std::ranges::max_element(dims)) - dims.begin();
  Dims blocks = dims;
  blocks[split] = (dims[split] + 1) / 2;
  forEachIndex(dims, [&](DimSpan index, std::int64_t offset) {
    std::int64_t block = 0;
    for (std::int64_t dim = 0; dim < std::ssize(dims); ++dim) {
      block = block * blocks[dim] + (dim == split ? index[dim] / 2 : index[dim]);
    }
    bits.setBits(offset, threefry(key, counter + block) >> (index[split] % 2 * 32));
  });
  state.setBits(1, counter + product(blocks));
}

// In a state of two numbers, the key doubles as the high half of the counter.
void fillByPhilox(Literal& state, Literal& bits) {
  const bool hasHighHalf = state.size() > 2;
  const unsigned __int128 counter =
      static_cast<unsigned __int128>(state.bits(hasHighHalf ? 2 : 0)) << 64U | state.bits(1);
  const std::int64_t perBlock = bitWidth(bits.type()) == 64 ? 2 : 4;
  for (std::int64_t i = 0; i < bits.size(); ++i) {
    const std::array<std::uint64_t, 2> block = philox(state.bits(0), counter + i / perBlock);
    bits.setBits(i, perBlock == 2 ? block[i % 2] : block[i % 4 / 2] >> (i % 2 * 32));
  }
  const unsigned __int128 next = counter + (bits.size() + perBlock - 1) / perBlock;
  state.setBits(1, static_cast<std::uint64_t>(next));
  if (hasHighHalf) state.setBits(2, static_cast<std::uint64_t>(next >> 64U));
}

void rngBitGenerator(const Call& call, Literal& result) {
  Literal& state = result.elements()[0];
  std::ranges::copy(call.operand(0).bytes(), state.bytes().begin());
  const bool isThreefry = call.attributes().text(Attr::Algorithm) == "rng_three_fry";
  (isThreefry ? fillByThreefry : fillByPhilox)(state, result.elements()[1]);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-random-generator-seed): as above.
void reseedRandomNumbers() { stream.seed(); }

Operation randomOperation(Opcode opcode) {
  return opcode == Opcode::Rng ? rng : opcode == Opcode::RngBitGenerator ? rngBitGenerator : nullptr;
}

}  // namespace fusescope::interpreter
