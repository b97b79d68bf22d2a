// Prompt look-up: guesses that the text goes on as it did after the longest earlier match of its end.
#pragma once

#include <array>

#include "engine/draft/votes.h"

namespace hexane::engine {

/// It keeps score of how often a match went on. So its vote is weak while the model composes,
/// and decisive while the model copies.
class HistoryLookup {
 public:
  static constexpr size_t kLongestMatch = 8;

  /// Takes in the tokens that are new since the last call. The first call's are the prompt.
  void extend(std::span<const Token> tokens);
  /// Votes on what follows `end`, which is the last kLongestMatch or fewer of the text and any guesses after
  /// it.
  void add_vote(std::span<const Token> end, Votes& votes) const;
  /// Whether the end of the text has a match that is very likely to go on.
  bool is_copying() const;

 private:
  /// The lengths of the runs of tokens that are indexed, longest first.
  static constexpr std::array<size_t, 6> kIndexedLengths = {8, 6, 4, 3, 2, 1};

  struct Match {
    size_t length = 0;
    size_t follower = 0;  ///< The index of the token that followed the earlier occurrence.
  };
  /// How many guesses were right and wrong, and how many would be in a free answer. All fade with time.
  struct Score {
    float hits = 0;
    float misses = 0;
    float usual_hits = 0;
    float usual_misses = 0;

    void add(bool is_hit, float usual_odds);
    /// The factor by which the odds of a hit have exceeded the usual ones.
    float excess() const;
  };

  float usual_odds(const Match& match) const;
  float odds(const Match& match) const;
  size_t slot_of(std::span<const Token> run) const;
  Match longest_match(std::span<const Token> end) const;
  void keep_score(Token next);
  void append(Token token);

  std::vector<Token> tokens_;
  /// A hash table from a run to the index of the token after its latest occurrence, or 0. A run overwrites
  /// any other in its slot, so matches are checked against the text.
  std::vector<uint32_t> followers_;
  size_t prompt_length_ = 0;
  Score score_;
};

}  // namespace hexane::engine
