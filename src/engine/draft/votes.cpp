#include "engine/draft/votes.h"

#include <algorithm>
#include <cmath>

namespace hexane::engine {

std::vector<Guess> guesses_from(std::span<const Logit> logits) {
  if (logits.empty()) return {};
  const float largest = std::ranges::max(logits, {}, &Logit::value).value;
  std::vector<Guess> guesses;
  guesses.reserve(logits.size());
  float total = 0;
  for (const Logit& logit : logits) {
    guesses.push_back({logit.token, std::exp(logit.value - largest)});
    total += guesses.back().probability;
  }
  for (Guess& guess : guesses) guess.probability /= total;
  return guesses;
}

void Votes::add(std::span<const Guess> guesses, float weight) {
  for (const Guess& guess : guesses) {
    if (guess.probability > 0) add(guess.token, weight * std::sqrt(guess.probability));
  }
}

void Votes::add(Token token, float weight) {
  const auto found = std::ranges::find(tallies_, token, &Tally::token);
  if (found == tallies_.end()) {
    tallies_.push_back({token, weight});
  } else {
    found->votes += weight;
  }
}

std::vector<Guess> Votes::likeliest(size_t count) {
  // The tokens that nobody named have odds of 1 together.
  float total_odds = 1;
  for (const Tally& tally : tallies_) total_odds += tally.votes * tally.votes;

  count = std::min(count, tallies_.size());
  const auto is_likelier = [](const Tally& a, const Tally& b) {
    if (a.votes != b.votes) return a.votes > b.votes;
    return a.token < b.token;
  };
  std::ranges::partial_sort(tallies_, tallies_.begin() + static_cast<ptrdiff_t>(count), is_likelier);
  std::vector<Guess> guesses;
  guesses.reserve(count);
  for (const Tally& tally : std::span(tallies_).first(count))
    guesses.push_back({tally.token, tally.votes * tally.votes / total_odds});
  return guesses;
}

}  // namespace hexane::engine
