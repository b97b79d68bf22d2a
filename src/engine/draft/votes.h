// Combines the guesses of several sources into one probability for each token:
//
//   Votes votes;
//   votes.add(table_guesses, /*weight=*/0.7F);
//   votes.add(copied_token, /*weight=*/2);
//   const std::vector<Guess> best = votes.likeliest(7);
//
// A source gives a token its weight times the root of the token's probability. A token's odds are the square
// of all that it got. So two sources that agree count for more than the sum of each alone.
#pragma once

#include <span>
#include <vector>

#include "bundle/draft_table.h"
#include "engine/top_logits.h"

namespace hexane::engine {

using bundle::Guess;

/// The softmax of some logits among themselves.
std::vector<Guess> guesses_from(std::span<const Logit> logits);

class Votes {
 public:
  void add(std::span<const Guess> guesses, float weight);
  /// The vote of a source that is sure.
  void add(Token token, float weight);
  /// Takes back the votes for tokens that cannot come next.
  template <typename Predicate>
  void remove_if(const Predicate& is_impossible) {
    std::erase_if(tallies_, [&](const Tally& tally) { return is_impossible(tally.token); });
  }

  /// Up to `count` guesses, with the likeliest first. Their sum leaves room for a token that nobody named.
  std::vector<Guess> likeliest(size_t count);

 private:
  struct Tally {
    Token token;
    float votes;
  };

  std::vector<Tally> tallies_;
};

}  // namespace hexane::engine
