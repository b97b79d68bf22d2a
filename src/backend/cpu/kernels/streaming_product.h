// Compressed weights times a few tokens, as in decoding. Memory is the limit, so each weight is read once,
// and multiplied straight away. See float_kernels.h for what `Isa` is and what may not be called.
//
// A token's sums are added in the same order however many tokens there are. So checking guesses gives the
// same bits as decoding one token at a time.
#pragma once

#include "backend/cpu/kernels/activation_block.h"
#include "backend/cpu/kernels/weight_row.h"

namespace hexane::cpu {

template <typename Isa, int kBits, int kTokens>
class StreamingProduct {
 public:
  /// `tokens.count` is kTokens.
  static void run(const IntegerMatrix& given, int64_t first_row, int64_t end_row,
                  const QuantizedTokens& tokens, float* out) {
    const IntegerMatrix matrix = given;  // A local copy can stay in registers.
    const int64_t pairs = Block::pairs_for(matrix.columns);
    // Adding up a vector's lanes is slow, so that is done for a "quad" of four rows at once. Each comes from
    // its own quarter of the range, since processors prefetch long runs of memory best.
    const int64_t quarter = (end_row - first_row + 3) / 4;
    Place places[4];
    for (int i = 0; i < 4; ++i) {
      // A quarter that runs out repeats the last row.
      const int64_t row = Float::min(first_row + i * quarter, end_row - 1);
      places[i] = {row, row / matrix.rows_per_scale};
    }
    for (int64_t step = 0; step < quarter; ++step) {
      Totals totals[4];
      if (Row(matrix, places[3].row, places[3].group).can_read(pairs)) {
        multiply_quad<false>(matrix, places, tokens, totals);
      } else {
        multiply_last_quad(given, places, tokens, totals);
      }
      store(matrix, places, totals, out);
#pragma GCC unroll 4
      for (Place& place : places) {
        place.row = Float::min(place.row + 1, end_row - 1);
        if (place.row == (place.group + 1) * matrix.rows_per_scale) ++place.group;
      }
    }
  }

 private:
  using Float = FloatKernels<Isa>;
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Bytes = typename Isa::Bytes;
  using Block = ActivationBlock<Isa, kBits <= kWidestPairedIndex>;
  using Row = WeightRow<Isa, kBits>;
  // One row's sums for each token, with their lanes still apart.
  using Totals = Floats[kTokens];

  static constexpr int64_t kPrefetchBytes = 2048;

  // The rows that are multiplied together are as many as the registers hold. Each needs a sum for each token,
  // and a pair of weights.
  static constexpr int tile_rows() {
    constexpr int kRegisters = 6 * Isa::kTileTokens;
    int rows = 4;
    while (rows > 1 && rows * (kTokens + 2) > kRegisters) rows /= 2;
    return rows;
  }

  struct Place {
    int64_t row;
    int64_t group;  ///< Which scale and palette the row has.
  };

  __attribute__((always_inline)) static void store(const IntegerMatrix& matrix, const Place* places,
                                                   const Totals* totals, float* out) {
    const Floats4 scales = {matrix.scales[places[0].group], matrix.scales[places[1].group],
                            matrix.scales[places[2].group], matrix.scales[places[3].group]};
#pragma GCC unroll 8
    for (int t = 0; t < kTokens; ++t) {
      const Floats4 four = Isa::sum4(totals[0][t], totals[1][t], totals[2][t], totals[3][t]) * scales;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) out[t * matrix.rows + places[i].row] = four[i];
    }
  }

  // Multiplies `count` pairs of kRows rows by one block of each token, and adds to their totals.
  template <int kRows, bool kMayEnd>
  __attribute__((always_inline)) static void multiply_tile(const IntegerMatrix& matrix, const Place* places,
                                                           int64_t first_pair, int64_t count,
                                                           const Block* blocks, Totals* totals) {
    Row rows[kRows];
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) rows[r] = Row(matrix, places[r].row, places[r].group);
    Ints sums[kTokens][kRows];
#pragma GCC unroll 16
    for (int i = 0; i < kTokens * kRows; ++i) sums[i / kRows][i % kRows] = blocks[i / kRows].start;
    int64_t pair = 0;
#pragma GCC unroll 1
    do {
      Bytes weights[2][kRows];
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        for (int64_t line = 0; line < Row::kPairBytes; line += 64)
          __builtin_prefetch(rows[r].data() + (first_pair + pair) * Row::kPairBytes + line + kPrefetchBytes);
        rows[r].template unpack<kMayEnd>(first_pair + pair, weights[0][r], weights[1][r]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < 2 * kTokens; ++i) {
        const int half = i / kTokens;
        const int t = i % kTokens;
        const Bytes values = Isa::in_register(blocks[t].values[2 * pair + half]);
#pragma GCC unroll 4
        for (int r = 0; r < kRows; ++r) sums[t][r] = Isa::dot(sums[t][r], weights[half][r], values);
      }
      ++pair;
    } while (pair < count);
#pragma GCC unroll 16
    for (int i = 0; i < kTokens * kRows; ++i) {
      const int t = i / kRows;
      const Floats before = first_pair == 0 ? Floats{} : totals[i % kRows][t];
      const Floats sum = __builtin_convertvector(sums[t][i % kRows], Floats);
      totals[i % kRows][t] = Isa::multiply_add(sum, blocks[t].scales, before);
    }
  }

  // Each block of activations serves the whole quad while it is in the first-level cache.
  template <bool kMayEnd>
  __attribute__((always_inline)) static void multiply_quad(const IntegerMatrix& matrix, const Place* places,
                                                           const QuantizedTokens& tokens, Totals* totals) {
    constexpr int kRows = kMayEnd ? 1 : tile_rows();
    const int64_t pairs = Block::pairs_for(matrix.columns);
    const auto* blocks = reinterpret_cast<const Block*>(tokens.data);
    // A row is never empty, and this form lets the compiler see that `totals` is always written.
    int64_t pair = 0;
    do {
      const int64_t count = Float::min(Block::kPairs, pairs - pair);
#pragma GCC unroll 1
      for (int r = 0; r < 4; r += kRows)
        multiply_tile<kRows, kMayEnd>(matrix, places + r, pair, count, blocks, totals + r);
      blocks += kTokens;
      pair += Block::kPairs;
    } while (pair < pairs);
  }

  __attribute__((noinline)) static void multiply_last_quad(const IntegerMatrix& matrix, const Place* places,
                                                           const QuantizedTokens& tokens, Totals* totals) {
    multiply_quad<true>(matrix, places, tokens, totals);
  }
};

}  // namespace hexane::cpu
