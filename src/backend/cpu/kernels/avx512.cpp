// The kernels for AVX-512 with VNNI. float_kernels.h says what each member of the struct does.

// GCC 12 takes the "undefined" operands inside its own AVX-512 intrinsics for mistakes.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include "backend/cpu/kernels/integer_kernels.h"

namespace hexane::cpu {
namespace {

struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Bytes = uint8_t __attribute__((vector_size(64)));
  using Words = uint16_t __attribute__((vector_size(64)));
  using Doubles = double __attribute__((vector_size(64)));
  static constexpr int kTileTokens = 4;
  static constexpr int kLongBlockVectors = 24;
  static constexpr int kFloatTileRows = 4;
  static constexpr bool kSumsNeighbours = false;

  static Floats widen(const Half* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  }

  static Bytes in_register(Bytes values) {
    asm("" : "+v"(values));
    return values;
  }

  static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

  static Floats4 sum4(Floats a, Floats b, Floats c, Floats d) {
    const __m512 ab = _mm512_unpacklo_ps(a, b) + _mm512_unpackhi_ps(a, b);
    const __m512 cd = _mm512_unpacklo_ps(c, d) + _mm512_unpackhi_ps(c, d);
    const __m512 all = _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xEE);
    const __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
  }

  static Bytes load_table(const int8_t* table) {
    return Bytes(_mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table))));
  }
  template <int kStep>
  static Bytes load_spaced(const uint8_t* from) {
    const Ints sources = Ints{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3} +
                         Ints{0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3} * (kStep / 4);
    return Bytes(_mm512_permutexvar_epi32(__m512i(sources), _mm512_loadu_si512(from)));
  }
  static Bytes look_up(Bytes table, Bytes indices) {
    return Bytes(_mm512_shuffle_epi8(__m512i(table), __m512i(indices)));
  }
  static Bytes look_up_64(const Bytes* table, Bytes indices) {
    const auto low = indices < 16 ? look_up(table[0], indices) : look_up(table[1], indices);
    const auto high = indices < 48 ? look_up(table[2], indices) : look_up(table[3], indices);
    return indices < 32 ? low : high;
  }

  // The instruction multiplies unsigned by signed bytes, so weights are offset by 128.
  static Bytes as_weights(Bytes values) { return values ^ 0x80; }
  static Ints dot(Ints sums, Bytes weights, Bytes values) {
    return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(weights), __m512i(values)));
  }
};

}  // namespace

const Kernels kAvx512Kernels = IntegerKernels<Avx512>::kernel_set("avx512");

}  // namespace hexane::cpu
