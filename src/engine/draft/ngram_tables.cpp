#include "engine/draft/ngram_tables.h"

#include <algorithm>

namespace hexane::engine {
namespace {

// One way to look at the last three tokens, and how much each table's answer then counts.
struct Pattern {
  std::array<bool, 3> keeps;
  float shipped_weight;
  float learnt_weight;

  bundle::Ngram of(bundle::Ngram ngram) const {
    for (size_t i = 0; i < ngram.size(); ++i) {
      if (!keeps.at(i)) ngram.at(i) = bundle::kAnyToken;
    }
    return ngram;
  }
};

// The patterns with a gap are what make rejected rows useful: after a wrong guess such as "big" for "large",
// the model has still predicted the noun. The weights are fitted by maximum likelihood to SmolLM2-360M's
// answers to 20 open questions, which are in neither the table's text nor the benchmark.
constexpr auto kPatterns = std::to_array<Pattern>({
    {{false, false, false}, 0.52F, 0.50F},
    {{false, false, true}, 0.72F, 1.29F},
    {{false, true, true}, 0.50F, 1.24F},
    {{true, true, true}, 0.60F, 0.30F},
    {{false, true, false}, 0.45F, 0.20F},
    {{true, true, false}, 0, 0.74F},
    {{true, false, true}, 0.20F, 1.00F},
});

bool is_shipped(const bundle::Ngram& ngram) {
  const auto has_the_pattern = [&](const Pattern& pattern) {
    return std::ranges::equal(pattern.keeps, ngram, {}, {},
                              [](Token token) { return token != bundle::kAnyToken; });
  };
  return std::ranges::find_if(kPatterns, has_the_pattern)->shipped_weight > 0;
}

}  // namespace

bundle::Ngram last_ngram(std::span<const Token> tokens) {
  bundle::Ngram ngram;
  ngram.fill(tokens.front());
  for (const Token token : tokens.last(std::min(tokens.size(), ngram.size()))) ngram = shifted(ngram, token);
  return ngram;
}

size_t LearningTable::NgramHash::operator()(const bundle::Ngram& ngram) const {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(ngram.data()), sizeof ngram});
}

void LearningTable::learn(const bundle::Ngram& last, std::span<const Logit> likeliest) {
  const std::vector<Guess> guesses = guesses_from(likeliest);
  for (const Pattern& pattern : kPatterns) {
    Entry& entry = entries_[pattern.of(last)];
    if (entry.rows == 0) {
      entry.sums = guesses;
    } else {
      for (const Guess& guess : guesses) add_to(entry, guess);
    }
    entry.rows += 1;
  }
}

void LearningTable::add_to(Entry& entry, const Guess& guess) const {
  std::vector<Guess>& sums = entry.sums;
  auto place = std::ranges::find(sums, guess.token, &Guess::token);
  if (place == sums.end()) {
    // A new token always gets the last place, so that one which has become common can still climb.
    if (sums.size() >= tracked_tokens_) sums.pop_back();
    place = sums.insert(sums.end(), {guess.token, 0});
  }
  place->probability += guess.probability;
  for (; place != sums.begin() && place->probability > std::prev(place)->probability; --place)
    std::iter_swap(place, std::prev(place));
}

bundle::Guesses LearningTable::find(const bundle::Ngram& ngram) const {
  bundle::Guesses guesses{};
  const auto found = entries_.find(ngram);
  if (found == entries_.end()) return guesses;
  const Entry& entry = found->second;
  for (size_t i = 0; i < std::min(guesses.size(), entry.sums.size()); ++i)
    guesses.at(i) = {entry.sums[i].token, std::min(1.0F, entry.sums[i].probability / entry.rows)};
  return guesses;
}

bundle::DraftTable LearningTable::to_draft_table() const {
  std::vector<bundle::Ngram> ngrams;
  for (const auto& [ngram, entry] : entries_) {
    if (is_shipped(ngram)) ngrams.push_back(ngram);
  }
  std::ranges::sort(ngrams);
  std::vector<bundle::Guesses> guesses;
  guesses.reserve(ngrams.size());
  for (const bundle::Ngram& ngram : ngrams) guesses.push_back(find(ngram));
  return {std::move(ngrams), std::move(guesses)};
}

void add_table_votes(const bundle::DraftTable& shipped, const LearningTable& learnt,
                     const bundle::Ngram& last, Votes& votes) {
  for (const Pattern& pattern : kPatterns) {
    const bundle::Ngram ngram = pattern.of(last);
    votes.add(learnt.find(ngram), pattern.learnt_weight);
    if (pattern.shipped_weight == 0) continue;
    if (const bundle::Guesses* guesses = shipped.find(ngram)) votes.add(*guesses, pattern.shipped_weight);
  }
}

}  // namespace hexane::engine
