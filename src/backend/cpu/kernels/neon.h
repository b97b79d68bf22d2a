// The kernels for NEON, which neon.cpp builds without the dot product instruction and neon_dot.cpp with it.
// float_kernels.h says what each member of the struct does.
#pragma once

#include <arm_neon.h>

#include "backend/cpu/kernels/integer_kernels.h"

namespace hexane::cpu {

/// `Local` is a type of the including file, which keeps the two builds of this apart.
template <typename Local>
struct Neon {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Bytes = uint8_t __attribute__((vector_size(16)));
  using Words = uint16_t __attribute__((vector_size(16)));
  using Doubles = double __attribute__((vector_size(16)));
  static constexpr int kTileTokens = 4;
  static constexpr int kLongBlockVectors = 24;
  static constexpr int kFloatTileRows = 4;
  static constexpr bool kSumsNeighbours = false;

  static Floats widen(const Half* from) {
    return Floats(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const uint16_t*>(from)))));
  }

  static Bytes in_register(Bytes values) {
    asm("" : "+w"(values));
    return values;
  }

  static Floats multiply_add(Floats a, Floats b, Floats c) {
    return Floats(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
  }

  static Floats4 sum4(Floats a, Floats b, Floats c, Floats d) {
    return Floats4(
        vpaddq_f32(vpaddq_f32(float32x4_t(a), float32x4_t(b)), vpaddq_f32(float32x4_t(c), float32x4_t(d))));
  }

  static Bytes load_table(const int8_t* table) { return Bytes(vld1q_s8(table)); }
  template <int kStep>
  static Bytes load_spaced(const uint8_t* from) {
    return Bytes(vld1q_u8(from));
  }
  static Bytes look_up(Bytes table, Bytes indices) {
    return Bytes(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
  }
  static Bytes look_up_64(const Bytes* table, Bytes indices) {
    const uint8x16x4_t whole = {
        {uint8x16_t(table[0]), uint8x16_t(table[1]), uint8x16_t(table[2]), uint8x16_t(table[3])}};
    return Bytes(vqtbl4q_u8(whole, uint8x16_t(indices)));
  }

  static Bytes as_weights(Bytes values) { return values; }
  static Ints dot(Ints sums, Bytes weights, Bytes values) {
    const auto a = int8x16_t(weights);
    const auto b = int8x16_t(values);
#if defined(__ARM_FEATURE_DOTPROD)
    return Ints(vdotq_s32(int32x4_t(sums), a, b));
#else
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
    return Ints(vpadalq_s16(int32x4_t(sums), pairs));
#endif
  }
};

}  // namespace hexane::cpu
