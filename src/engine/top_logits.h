// Finds the largest few of many logits. It reads them as fp16, as a head leaves them, so that neither
// sampling nor drafting has to convert a whole vocabulary.
#pragma once

#include <span>
#include <vector>

#include "base/half.h"
#include "hexane/model.h"

namespace hexane::engine {

struct Logit {
  Token token = 0;
  float value = 0;
};

class TopLogits {
 public:
  /// `count` is at least 1.
  explicit TopLogits(size_t count) : count_(count) {}

  /// `logits` are those of the tokens from `first_token` on. Calls must come in the order of the tokens.
  void add(std::span<const Half> logits, Token first_token);

  /// The largest comes first, and among equals the lowest id. Values that are not finite are left out.
  const std::vector<Logit>& sorted() const { return best_; }
  bool were_all_finite() const { return were_all_finite_; }

 private:
  void add_one_by_one(std::span<const Half> logits, Token first_token);

  size_t count_;
  std::vector<Logit> best_;
  int16_t threshold_ = INT16_MIN;  ///< The rank that a logit must exceed to be among the best.
  bool were_all_finite_ = true;
};

}  // namespace hexane::engine
