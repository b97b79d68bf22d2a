// One row of compressed weights, unpacked to int8 two vectors at a time. See float_kernels.h for what `Isa`
// is and what may not be called.
//
// Shuffles work within each 16 bytes of a vector. `Isa::load_spaced<kStep>` fills each such part from kStep
// bytes further on than the last, and reads no more than a vector's length.
#pragma once

#include "backend/cpu/kernels/kernels.h"

namespace hexane::cpu {

/// A "pair" is two vectors of weights. A row's last pair may reach past the row's end. What it reads there is
/// multiplied by activations of zero, so that is harmless everywhere but at the end of the matrix.
template <typename Isa, int kBits>
class WeightRow {
 public:
  using Bytes = typename Isa::Bytes;
  using Words = typename Isa::Words;
  static constexpr int64_t kVectorBytes = sizeof(Bytes);
  /// The bytes that a pair takes in the package.
  static constexpr int64_t kPairBytes = kVectorBytes * kBits / 4;
  /// How many bytes past a pair `unpack` may read.
  static constexpr int64_t kOverreach = kBits == 4 || kBits == 8 ? 0 : kVectorBytes / 2;

  WeightRow() = default;
  WeightRow(const IntegerMatrix& matrix, int64_t row, int64_t group) {
    const int64_t row_bytes = matrix.columns * kBits / 8;
    data_ = matrix.data + row * row_bytes;
    readable_ = (matrix.rows - row) * row_bytes;
    if constexpr (kBits != 8) {
      // A palette of 64 entries takes four vectors.
      constexpr int64_t kParts = kBits == 6 ? 4 : 1;
      for (int64_t i = 0; i < kParts; ++i)
        palette_[i] =
            Isa::as_weights(Isa::load_table(matrix.palettes + (group * kParts + i) * kShortestPalette));
    }
    if constexpr (kBits == 2) {
      // Four bits hold two indices. One table gives the entry of the low index and another that of the high
      // one, which saves separating them.
      static constexpr int8_t kLow[16] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
      static constexpr int8_t kHigh[16] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
      palette_[1] = shuffle(palette_[0], kHigh);
      palette_[0] = shuffle(palette_[0], kLow);
    }
  }

  const uint8_t* data() const { return data_; }
  /// Whether the first `pairs` pairs can be unpacked with no test for the end of the matrix.
  bool can_read(int64_t pairs) const { return pairs * kPairBytes + kOverreach <= readable_; }

  /// Up to kWidestPairedIndex bits, `first` gets the even columns and `second` the odd ones. Otherwise they
  /// follow each other. With kMayEnd, the pair may reach past the end of the matrix.
  template <bool kMayEnd>
  __attribute__((always_inline)) void unpack(int64_t pair, Bytes& first, Bytes& second) const {
    const int64_t at = pair * kPairBytes;
    if (kMayEnd && at + kPairBytes + kOverreach > readable_) {
      uint8_t padded[kPairBytes + kOverreach] = {};
      if (at < readable_) __builtin_memcpy(padded, data_ + at, readable_ - at);
      unpack_from(padded, first, second);
      return;
    }
    unpack_from(data_ + at, first, second);
  }

 private:
  static constexpr int kPaletteVectors = kBits == 6 ? 4 : 2;

  static Bytes load(const uint8_t* from) {
    Bytes bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return bytes;
  }

  static Bytes shuffle(Bytes bytes, const int8_t* sources) {
    return Isa::look_up(bytes, Isa::load_table(sources));
  }

  // Loads four bits of the stream into each byte. A source of -1 makes the shuffle give zero.
  static Bytes load_fours(const uint8_t* from) {
    static constexpr int8_t kWidened[16] = {0, -1, 1, -1, 2, -1, 3, -1, 4, -1, 5, -1, 6, -1, 7, -1};
    const auto words = Words(shuffle(Isa::template load_spaced<8>(from), kWidened));
    return Bytes((words | words << 4) & 0x0F0F);
  }

  // Loads six bits of the stream into each byte. Each 16-bit word takes the two bytes that hold its twelve
  // bits. In every other word those are the low twelve, and multiplying by 16 moves them to the top too.
  static Bytes load_sixes(const uint8_t* from) {
    static constexpr int8_t kOverlapped[16] = {0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11};
    const auto factors = Words(typename Isa::Ints{} + 0x00010010);
    const Words words = Words(shuffle(Isa::template load_spaced<12>(from), kOverlapped)) * factors;
    return Bytes((words >> 4 & 0x003F) | (words >> 2 & 0x3F00));
  }

  __attribute__((always_inline)) void unpack_from(const uint8_t* from, Bytes& first, Bytes& second) const {
    if constexpr (kBits == 2) {
      const Bytes both = load_fours(from);
      first = Isa::look_up(palette_[0], both);
      second = Isa::look_up(palette_[1], both);
    } else if constexpr (kBits == 3 || kBits == 4) {
      const Bytes both = kBits == 3 ? load_sixes(from) : load(from);
      first = Isa::look_up(palette_[0], both & ((1 << kBits) - 1));
      second = Isa::look_up(palette_[0], both >> kBits);
    } else if constexpr (kBits == 6) {
      first = Isa::look_up_64(palette_, load_sixes(from));
      second = Isa::look_up_64(palette_, load_sixes(from + kPairBytes / 2));
    } else {
      first = Isa::as_weights(load(from));
      second = Isa::as_weights(load(from + kVectorBytes));
    }
  }

  const uint8_t* data_ = nullptr;
  int64_t readable_ = 0;  ///< The bytes from the start of the row to the end of the matrix.
  Bytes palette_[kPaletteVectors] = {};
};

}  // namespace hexane::cpu
