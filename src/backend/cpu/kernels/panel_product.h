// Compressed weights times many tokens, as in prefill. Arithmetic is the limit, so each weight is unpacked
// once for up to kTokens tokens. See float_kernels.h for what `Isa` is and what may not be called.
//
// A panel is a rectangle of unpacked weights, of 24 KB. It shares the first-level cache with a tile of
// tokens.
#pragma once

#include "backend/cpu/kernels/activation_block.h"
#include "backend/cpu/kernels/weight_row.h"

namespace hexane::cpu {

template <typename Isa, int kBits>
class PanelProduct {
 public:
  using Block = ActivationBlock<Isa, kBits <= kWidestPairedIndex>;

  /// There must be at least a tile of tokens.
  static void run(const IntegerMatrix& matrix, int64_t first_row, int64_t end_row,
                  const QuantizedTokens& tokens, float* out) {
    const auto* blocks = reinterpret_cast<const Block*>(tokens.data);
    for (int64_t first = 0; first < tokens.count; first += kTokens) {
      // The last few tokens take in some before them, to make a whole tile.
      const int64_t start = Float::min(first, tokens.count - kTileTokens);
      const int64_t count = Float::min(kTokens, tokens.count - start);
      for (int64_t row = first_row; row < end_row; row += kRows) {
        const Band band{matrix, row, Float::min(kRows, end_row - row)};
        multiply_band(band, blocks + start, count, tokens.count, out + start * matrix.rows);
      }
    }
  }

 private:
  using Float = FloatKernels<Isa>;
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Bytes = typename Isa::Bytes;
  using Row = WeightRow<Isa, kBits>;

  static constexpr int64_t kRows = 16;
  static constexpr int64_t kVectors = 1536 / sizeof(Bytes);
  static constexpr int64_t kTokens = 64;
  static constexpr int kTileTokens = Isa::kTileTokens;
  // Cell i of a tile is token i / 4 and row i % 4.
  static constexpr int kCells = 4 * kTileTokens;
  static_assert(kVectors % Block::kVectors == 0);

  // A "quad" is four rows. Their vectors are interleaved, in the order that a tile reads them.
  using Quad = Bytes[kVectors][4];
  using Panel = Quad[kRows / 4];
  // One token's results, by quad.
  using Results = Floats4[kRows / 4];

  // Up to kRows rows of the matrix, whose panels are made one after the other.
  struct Band {
    const IntegerMatrix& matrix;
    int64_t first_row;
    int64_t rows;
  };

  // The next band is fetched a few bytes at a time, while this one is multiplied.
  struct Prefetcher {
    const uint8_t* next;
    int64_t step;

    void advance() {
      __builtin_prefetch(next);
      next += step;
    }
  };

  template <bool kMayEnd>
  __attribute__((always_inline)) static void unpack_row(const Row& row, int64_t first_pair, int64_t count,
                                                        Quad& quad, int64_t place) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i)
      row.template unpack<kMayEnd>(first_pair + i, quad[2 * i][place], quad[2 * i + 1][place]);
  }

  static void unpack(const Band& band, const int64_t* groups, int64_t first_pair, int64_t count,
                     Panel& panel) {
    for (int64_t r = 0; r < (band.rows + 3) / 4 * 4; ++r) {
      // The last row fills up the last quad, and those results are dropped.
      const int64_t present = Float::min(r, band.rows - 1);
      const Row row(band.matrix, band.first_row + present, groups[present]);
      if (row.can_read(first_pair + count)) {
        unpack_row<false>(row, first_pair, count, panel[r / 4], r % 4);
      } else {
        unpack_row<true>(row, first_pair, count, panel[r / 4], r % 4);
      }
    }
  }

  // Multiplies `count` vectors of a quad by one block of each token of a tile, and adds to the totals.
  __attribute__((always_inline)) static void multiply_block(const Bytes (*weights)[4], int64_t count,
                                                            const Block* blocks, Prefetcher& prefetcher,
                                                            Floats* totals) {
    Ints sums[kCells];
#pragma GCC unroll 16
    for (int i = 0; i < kCells; ++i) sums[i] = blocks[i / 4].start;
    int64_t v = 0;
#pragma GCC unroll 1
    do {
      prefetcher.advance();
      Bytes four[4];
#pragma GCC unroll 4
      for (int r = 0; r < 4; ++r) four[r] = Isa::in_register(weights[v][r]);
#pragma GCC unroll 4
      for (int t = 0; t < kTileTokens; ++t) {
        const Bytes values = Isa::in_register(blocks[t].values[v]);
#pragma GCC unroll 4
        for (int r = 0; r < 4; ++r) sums[4 * t + r] = Isa::dot(sums[4 * t + r], four[r], values);
      }
      ++v;
    } while (v < count);
#pragma GCC unroll 16
    for (int i = 0; i < kCells; ++i)
      totals[i] += __builtin_convertvector(sums[i], Floats) * blocks[i / 4].scales;
  }

  // Multiplies a panel's first `vectors` vectors by a tile of tokens, and adds to their results.
  __attribute__((noinline)) static void multiply_tile(const Panel& panel, int64_t quads, int64_t vectors,
                                                      const Block* blocks, int64_t stride,
                                                      Prefetcher prefetcher, Results* results) {
    for (int64_t quad = 0; quad < quads; ++quad) {
      Floats totals[kCells] = {};
      for (int64_t b = 0; b < kVectors / Block::kVectors && b * Block::kVectors < vectors; ++b) {
        const int64_t count = Float::min(Block::kVectors, vectors - b * Block::kVectors);
        multiply_block(panel[quad] + b * Block::kVectors, count, blocks + b * stride, prefetcher, totals);
      }
#pragma GCC unroll 4
      for (int t = 0; t < kTileTokens; ++t)
        results[t][quad] += Isa::sum4(totals[4 * t], totals[4 * t + 1], totals[4 * t + 2], totals[4 * t + 3]);
    }
  }

  static void multiply_band(const Band& band, const Block* blocks, int64_t token_count, int64_t stride,
                            float* out) {
    const IntegerMatrix& matrix = band.matrix;
    int64_t groups[kRows];  // Which scale and palette each row has.
    float scales[kRows];
    int64_t group = band.first_row / matrix.rows_per_scale;
    for (int64_t r = 0; r < band.rows; ++r) {
      if (band.first_row + r == (group + 1) * matrix.rows_per_scale) ++group;
      groups[r] = group;
      scales[r] = matrix.scales[group];
    }

    const int64_t pairs = Block::pairs_for(matrix.columns);
    const int64_t quads = (band.rows + 3) / 4;
    const int64_t tiles = (token_count + kTileTokens - 1) / kTileTokens;
    const int64_t row_bytes = matrix.columns * kBits / 8;
    // Each tile passes over every vector of a quad once, and such a vector stands for two pairs.
    Prefetcher prefetcher{matrix.data + (band.first_row + band.rows) * row_bytes,
                          (2 * Row::kPairBytes + tiles - 1) / tiles};
    const int64_t last_tile_start = token_count - kTileTokens;

    Results results[kTokens] = {};
    Panel panel;
    for (int64_t first_pair = 0; first_pair < pairs; first_pair += kVectors / 2) {
      const int64_t count = Float::min(kVectors / 2, pairs - first_pair);
      unpack(band, groups, first_pair, count, panel);
      const Block* first_blocks = blocks + first_pair / Block::kPairs * stride;
      for (int64_t t = 0; t < token_count; t += kTileTokens) {
        const Block* tile = first_blocks + Float::min(t, last_tile_start);
        multiply_tile(panel, quads, 2 * count, tile, stride, prefetcher, results + t);
        prefetcher.next += prefetcher.step * quads * 2 * count;
      }
    }
    for (int64_t t = 0; t < token_count; t += kTileTokens) {
      float* first_out = out + Float::min(t, last_tile_start) * matrix.rows + band.first_row;
      for (int64_t i = 0; i < kTileTokens; ++i) {
        const auto* sums = reinterpret_cast<const float*>(results[t + i]);
        Float::multiply(sums, scales, first_out + i * matrix.rows, band.rows);
      }
    }
  }
};

}  // namespace hexane::cpu
