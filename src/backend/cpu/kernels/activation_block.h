// Activations rounded to 8 bits, in the form that the integer products take. See float_kernels.h for what
// `Isa` is and what may not be called.
//
// The integer dot product adds four neighbouring bytes into each 32-bit lane, so over a block of eight
// vectors a lane collects 32 products. Giving each lane its own scale therefore quantises in groups of 32, at
// the price of one conversion a block.
#pragma once

#include "backend/cpu/kernels/float_kernels.h"

namespace hexane::cpu {

/// Some columns of one token. With kInPairs, even and odd columns alternate by vector, as WeightRow unpacks
/// narrow indices. Several tokens are stored block by block: the first block of each, then the second of
/// each.
template <typename Isa, bool kInPairs>
struct ActivationBlock {
  using Float = FloatKernels<Isa>;
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Bytes = typename Isa::Bytes;

  /// Beside weights of so few bits, larger groups add little to the error, and they save conversions.
  static constexpr int64_t kVectors = kInPairs ? Isa::kLongBlockVectors : 8;
  static constexpr int64_t kPairs = kVectors / 2;
  static constexpr int64_t kVectorBytes = sizeof(Bytes);
  static constexpr int64_t kColumns = kVectors * kVectorBytes;

  /// The last block of a token is filled only up to the end of its last pair of vectors.
  Bytes values[kVectors];
  Floats scales;
  /// The value that each sum starts from. It cancels the offset of an instruction set that needs unsigned
  /// weights.
  Ints start;

  static int64_t count_for(int64_t columns) { return (columns + kColumns - 1) / kColumns; }
  static int64_t pairs_for(int64_t columns) { return (columns + 2 * kVectorBytes - 1) / (2 * kVectorBytes); }

  /// Takes `columns` values, which are at most kColumns.
  void fill(const float* x, int64_t columns) {
    const int64_t whole_columns = pairs_for(columns) * 2 * kVectorBytes;
    if (columns == whole_columns) {
      fill_pairs(x, columns);
      return;
    }
    float padded[kColumns];
    __builtin_memcpy(padded, x, columns * sizeof(float));
    __builtin_memset(padded + columns, 0, (whole_columns - columns) * sizeof(float));
    fill_pairs(padded, whole_columns);
  }

 private:
  static constexpr int64_t kLanes = Float::kLanes;
  // kRun neighbouring columns fall in one lane, and after kPeriod columns the first lane comes again.
  static constexpr int64_t kRun = kInPairs ? 8 : 4;
  static constexpr int64_t kPeriod = kRun * kLanes;

  // Keeps the largest magnitude in each lane. They are compared as integers, so that a NaN wins and reaches
  // the result.
  static void raise_peaks(Ints& peaks, Floats values) {
    const Ints magnitudes = __builtin_bit_cast(Ints, values) & INT32_MAX;
    peaks = magnitudes > peaks ? magnitudes : peaks;
  }

  // The largest magnitude that falls in each lane.
  static Floats lane_peaks(const float* x, int64_t columns) {
    Ints vector_peaks[kRun] = {};
    for (int64_t at = 0; at < columns; at += kPeriod) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < kRun; ++i) {
        const Floats loaded = Float::load(x + at + i * kLanes);
        raise_peaks(vector_peaks[i], loaded);
        if constexpr (Isa::kSumsNeighbours) {
          // A sum may reach 128 steps. Ties round to even, so rounding takes it no further.
          const Floats sums = loaded + Isa::template neighbours<kRun / 4>(loaded);
          raise_peaks(vector_peaks[i], sums * (127.0F / 128));
        }
      }
    }
    int32_t peaks[kPeriod];
    __builtin_memcpy(peaks, vector_peaks, sizeof peaks);
    Ints result{};
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      int32_t peak = __builtin_bit_cast(int32_t, 1e-20F);  // A lane of zeros must not divide by zero.
      for (int64_t i = lane * kRun; i < (lane + 1) * kRun; ++i) peak = peaks[i] > peak ? peaks[i] : peak;
      result[lane] = peak;
    }
    return __builtin_bit_cast(Floats, result);
  }

  // Adding 1.5 * 2^23 leaves the nearest integer in a float's low bits.
  static uint8_t rounded(float value) {
    return static_cast<uint8_t>(__builtin_bit_cast(uint32_t, value + 0x1.8p23F));
  }

  void fill_pairs(const float* __restrict x, int64_t columns) {
    scales = lane_peaks(x, columns) * (1.0F / 127);
    const Floats lane_factors = 1.0F / scales;
    float factors[kPeriod];
    for (int64_t i = 0; i < kPeriod; ++i) factors[i] = lane_factors[i / kRun];

    auto* __restrict bytes = reinterpret_cast<uint8_t*>(values);
    for (int64_t at = 0; at < columns; at += kPeriod) {
      for (int64_t i = 0; i < kVectorBytes; ++i) {
        if constexpr (kInPairs) {
          bytes[at + i] = rounded(x[at + 2 * i] * factors[2 * i]);
          bytes[at + kVectorBytes + i] = rounded(x[at + 2 * i + 1] * factors[2 * i + 1]);
        } else {
          bytes[at + i] = rounded(x[at + i] * factors[i]);
        }
      }
    }
    Ints offset{};
    for (int64_t at = 0; at < columns; at += kVectorBytes) {
      Bytes written;
      __builtin_memcpy(&written, bytes + at, sizeof written);
      offset = Isa::dot(offset, Isa::as_weights(Bytes{}), written);
    }
    start = -offset;
  }
};

}  // namespace hexane::cpu
