// Guesses from what the model predicted after the same few tokens before. The published relative is called
// token recycling.
//
// There are two tables: the bundle's, and one that learns from the rows of the current answer.
#pragma once

#include <unordered_map>

#include "engine/draft/votes.h"

namespace hexane::engine {

/// The last three of `tokens`. Where there are fewer, the first stands in for the missing ones.
bundle::Ngram last_ngram(std::span<const Token> tokens);
/// The n-gram that follows when `token` is appended.
inline bundle::Ngram shifted(const bundle::Ngram& ngram, Token token) { return {ngram[1], ngram[2], token}; }

/// Averages the model's predictions after each n-gram.
class LearningTable {
 public:
  /// Each n-gram keeps count of up to `tracked_tokens` next tokens.
  explicit LearningTable(size_t tracked_tokens) : tracked_tokens_(tracked_tokens) {}

  /// Notes one row: the model's likeliest tokens after `last`.
  void learn(const bundle::Ngram& last, std::span<const Logit> likeliest);
  /// They are all unused if the table has not seen that n-gram.
  bundle::Guesses find(const bundle::Ngram& ngram) const;
  size_t size() const { return entries_.size(); }
  void clear() { entries_.clear(); }

  /// The part that is worth shipping in a bundle.
  bundle::DraftTable to_draft_table() const;

 private:
  struct Entry {
    float rows = 0;
    std::vector<Guess> sums;  ///< Of the probabilities over the rows, with the largest first.
  };
  struct NgramHash {
    size_t operator()(const bundle::Ngram& ngram) const;
  };

  void add_to(Entry& entry, const Guess& guess) const;

  size_t tracked_tokens_;
  std::unordered_map<bundle::Ngram, Entry, NgramHash> entries_;
};

/// Adds the votes of both tables on what follows `last`.
void add_table_votes(const bundle::DraftTable& shipped, const LearningTable& learnt,
                     const bundle::Ngram& last, Votes& votes);

}  // namespace hexane::engine
