// The kernels for AVX2 with FMA. float_kernels.h says what each member of the struct does.
#include <immintrin.h>

#include "backend/cpu/kernels/integer_kernels.h"

namespace hexane::cpu {
namespace {

struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Bytes = uint8_t __attribute__((vector_size(32)));
  using Words = uint16_t __attribute__((vector_size(32)));
  using Doubles = double __attribute__((vector_size(32)));
  static constexpr int kTileTokens = 2;
  static constexpr int kLongBlockVectors = 8;
  static constexpr int kFloatTileRows = 3;

  static Floats widen(const Half* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }

  static Bytes in_register(Bytes values) {
    asm("" : "+x"(values));
    return values;
  }

  static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

  static Floats4 sum4(Floats a, Floats b, Floats c, Floats d) {
    const __m256 all = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1);
  }

  static Bytes load_table(const int8_t* table) {
    return Bytes(_mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table))));
  }
  template <int kStep>
  static Bytes load_spaced(const uint8_t* from) {
    return Bytes(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(from + kStep),
                                     reinterpret_cast<const __m128i*>(from)));
  }
  static Bytes look_up(Bytes table, Bytes indices) {
    return Bytes(_mm256_shuffle_epi8(__m256i(table), __m256i(indices)));
  }
  static Bytes look_up_64(const Bytes* table, Bytes indices) {
    // A blend looks at each byte's top bit, so the bit of the index that decides is moved there.
    const auto choose = [&](int bit, Bytes clear, Bytes set) {
      return Bytes(_mm256_blendv_epi8(__m256i(clear), __m256i(set), __m256i(Words(indices) << (7 - bit))));
    };
    return choose(5, choose(4, look_up(table[0], indices), look_up(table[1], indices)),
                  choose(4, look_up(table[2], indices), look_up(table[3], indices)));
  }

  // The instruction multiplies unsigned by signed bytes, so weights are offset by 128. It adds neighbouring
  // products in 16 bits, which hold 255 * 128, so the sum of two neighbouring activations must fit a byte
  // too.
  static constexpr bool kSumsNeighbours = true;
  // Swaps the lanes that are kDistance apart, which is 1 or 2.
  template <int kDistance>
  static Floats neighbours(Floats values) {
    return _mm256_permute_ps(values, kDistance == 1 ? 0xB1 : 0x4E);
  }
  static Bytes as_weights(Bytes values) { return values ^ 0x80; }
  static Ints dot(Ints sums, Bytes weights, Bytes values) {
    const __m256i pairs = _mm256_maddubs_epi16(__m256i(weights), __m256i(values));
    return sums + Ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
};

}  // namespace

const Kernels kAvx2Kernels = IntegerKernels<Avx2>::kernel_set("avx2");

}  // namespace hexane::cpu
