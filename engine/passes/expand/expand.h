#pragma once

#include "engine/hlo/editor.h"

// Passes that write instructions anew for the code generators. Results may change in their last bits.
namespace fusescope {

// Computes with the real and the imaginary parts as two arrays, also in the state of loops. With `cutsTransforms`, a
// Fourier transform becomes fusions that each take one short dimension. A sort keeps its complex numbers.
absl::Status splitComplex(Editor& edit, bool cutsTransforms);

// Writes cholesky, triangular-solve and the calls that kernel/lapack_calls.h knows as dots and loops.
absl::Status expandLinearAlgebra(Editor& edit);

// Where only a few of the first or last elements of each sorted row are read, picks those with a topk.
absl::Status shortenSorts(Editor& edit);

// A transposed convolution spreads its input out with zeros. This makes it several that multiply none of them.
absl::Status splitDilations(Editor& edit);

// Writes a dot of up to four terms as products and a sum. On a GPU it would be a library call, which nothing fuses
// with.
absl::Status expandShortDots(Editor& edit);

// A scatter that adds many updates into a small array runs on one core. This gives each share of the updates an array
// of its own, and adds those up.
absl::Status spreadScatters(Editor& edit);

// Lays out temporaries and the state of loops so that a long dimension is innermost: [n, 3] becomes three rows of n.
// The entry's parameters and results keep their layouts.
absl::Status chooseLayouts(Editor& edit);

// Writes rng-bit-generator with its default algorithm, Philox, as arithmetic on integers.
absl::Status expandRandomBits(Editor& edit);

// Computes before a loop what is costly and the same on every trip, and packs the weights of its dots there.
absl::Status hoistInvariants(Editor& edit);

// After fusion. A kernel such as a stencil cannot overwrite what it reads, so a loop copies its result on every trip.
// This has each trip of such a counted loop take two steps: there and back.
absl::Status alternateBuffers(Editor& edit);

}  // namespace fusescope
