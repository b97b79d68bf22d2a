// The draft table: what a model usually writes after a few tokens. A bundle ships one, so that guesses are
// good from an answer's first token. docs/bundle.md describes its file.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/file.h"

namespace hexane::bundle {

constexpr const char* kDraftTableName = "draft_table.safetensors";
constexpr int64_t kLargestDraftTableBytes = 16'000'000;

/// The last three tokens, oldest first. Any of them may be kAnyToken.
using Ngram = std::array<int32_t, 3>;
constexpr int32_t kAnyToken = -1;

struct Guess {
  int32_t token = 0;
  float probability = 0;
};
constexpr size_t kGuessesPerNgram = 8;
/// The likeliest comes first. Unused places have a probability of 0.
using Guesses = std::array<Guess, kGuessesPerNgram>;

class DraftTable {
 public:
  /// An empty table.
  DraftTable() = default;
  /// `ngrams` must ascend, and each has the `guesses` of the same index.
  DraftTable(std::vector<Ngram> ngrams, std::vector<Guesses> guesses);
  /// Throws unless the file holds a table of guesses below `token_count`.
  static DraftTable read(const fs::path& path, int64_t token_count);

  /// Null if the table has not seen that n-gram.
  const Guesses* find(const Ngram& ngram) const;
  void write(const fs::path& path) const;

 private:
  std::vector<Ngram> ngrams_;
  std::vector<Guesses> guesses_;
};

}  // namespace hexane::bundle
