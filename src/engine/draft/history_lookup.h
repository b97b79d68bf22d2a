// Prompt look-up: guesses that the text goes on as it did after the longest earlier match of its end.
#pragma once

#include <array>

#include "engine/draft/votes.h"

namespace hexane::engine {

/// It keeps score of how often a match of each length went on. So its vote is weak while the model composes,
/// and decisive while the model copies.
class HistoryLookup {
 public:
  static constexpr size_t kLongestMatch = 8;

  HistoryLookup();

  /// Takes in the tokens that are new since the last call. The first call's are the prompt.
  void extend(std::span<const Token> tokens);
  /// Votes on what follows `end`, which is the last kLongestMatch or fewer of the text and any guesses after
  /// it.
  void add_vote(std::span<const Token> end, Votes& votes) const;

 private:
  /// The lengths of the runs of tokens that are indexed, longest first.
  static constexpr std::array<size_t, 6> kIndexedLengths = {8, 6, 4, 3, 2, 1};

  /// Both counts fade with time.
  struct Score {
    float hits = 0;
    float misses = 0;
  };
  struct Match {
    size_t length = 0;
    Token next = 0;  ///< The token that followed the earlier occurrence.
  };

  size_t slot_of(std::span<const Token> run) const;
  Match longest_match(std::span<const Token> end) const;
  void keep_score(Token next);
  void append(Token token);

  std::vector<Token> tokens_;
  /// A hash table from a run to the index of the token after its latest occurrence, or 0. A run overwrites
  /// any other in its slot, so matches are checked against the text.
  std::vector<uint32_t> followers_;
  std::array<Score, kLongestMatch + 1> scores_{};  ///< By the length of the match.
};

}  // namespace hexane::engine
