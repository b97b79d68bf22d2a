#include "engine/top_logits.h"

#include <algorithm>

namespace hexane::engine {
namespace {

// Turns a half into an integer that is ordered as the halves are. A negative one has its magnitude inverted.
constexpr int16_t rank_of(Half half) {
  const auto bits = static_cast<int16_t>(half);
  return static_cast<int16_t>(bits ^ ((bits >> 15) & INT16_MAX));
}

// Infinities and NaNs lie beyond these.
constexpr int16_t kHighestFiniteRank = rank_of(Half{0x7BFF});
constexpr int16_t kLowestFiniteRank = rank_of(Half{0xFBFF});

}  // namespace

void TopLogits::add(std::span<const Half> logits, Token first_token) {
  constexpr size_t kBlock = 128;
  size_t at = 0;
  for (; at + kBlock <= logits.size(); at += kBlock) {
    // This loop has a fixed length and no branch, so the compiler vectorises it. Few blocks need a second
    // look.
    int16_t highest = INT16_MIN;
    int16_t lowest = INT16_MAX;
    for (size_t i = 0; i < kBlock; ++i) {
      const int16_t rank = rank_of(logits[at + i]);
      highest = std::max(highest, rank);
      lowest = std::min(lowest, rank);
    }
    if (highest > threshold_ || lowest < kLowestFiniteRank)
      add_one_by_one(logits.subspan(at, kBlock), first_token + static_cast<Token>(at));
  }
  add_one_by_one(logits.subspan(at), first_token + static_cast<Token>(at));
}

void TopLogits::add_one_by_one(std::span<const Half> logits, Token first_token) {
  for (size_t i = 0; i < logits.size(); ++i) {
    const int16_t rank = rank_of(logits[i]);
    if (rank > kHighestFiniteRank || rank < kLowestFiniteRank) {
      were_all_finite_ = false;
      continue;
    }
    if (rank <= threshold_) continue;
    const Logit logit{first_token + static_cast<Token>(i), to_float(logits[i])};
    best_.insert(std::ranges::upper_bound(best_, logit.value, std::greater(), &Logit::value), logit);
    if (best_.size() > count_) best_.pop_back();
    if (best_.size() == count_) threshold_ = rank_of(to_half(best_.back().value));
  }
}

}  // namespace hexane::engine
