#include "engine/draft/history_lookup.h"

#include <algorithm>
#include <bit>

namespace hexane::engine {

void HistoryLookup::Score::add(bool is_hit, float usual_odds) {
  // An answer can turn from copying to composing, so each new guess scales the older ones down by this
  // factor.
  constexpr float kDecay = 0.95F;
  const float usual_hit = usual_odds / (1 + usual_odds);
  hits = kDecay * hits + (is_hit ? 1.0F : 0.0F);
  misses = kDecay * misses + (is_hit ? 0.0F : 1.0F);
  usual_hits = kDecay * usual_hits + usual_hit;
  usual_misses = kDecay * usual_misses + (1 - usual_hit);
}

float HistoryLookup::Score::excess() const {
  // This is added to each count, so that the first few guesses move the result only so far.
  constexpr float kPrior = 1;
  return (hits + kPrior) / (usual_hits + kPrior) * (usual_misses + kPrior) / (misses + kPrior);
}

// The odds that a match goes on in a free answer, as fitted with the weights in ngram_tables.cpp. A model
// that has begun to quote its prompt goes on more often than one that repeats itself.
float HistoryLookup::usual_odds(const Match& match) const {
  constexpr float kQuotingFactor = 3;
  const auto length = static_cast<float>(match.length);
  const float in_answer = length * length / 16 + length / 10;
  return match.follower < prompt_length_ && match.length > 1 ? kQuotingFactor * in_answer : in_answer;
}

float HistoryLookup::odds(const Match& match) const { return usual_odds(match) * score_.excess(); }

void HistoryLookup::extend(std::span<const Token> tokens) {
  // The prompt says nothing about how the model writes, so scoring starts after it.
  const bool is_prompt = tokens_.empty();
  if (is_prompt) {
    prompt_length_ = tokens.size();
    constexpr size_t kRoomForAnswer = 1024;
    constexpr size_t kSlotsPerRun = 2;
    followers_.resize(
        std::bit_ceil((tokens.size() + kRoomForAnswer) * kIndexedLengths.size() * kSlotsPerRun));
  }
  for (const Token token : tokens.subspan(tokens_.size())) {
    if (!is_prompt) keep_score(token);
    append(token);
  }
}

void HistoryLookup::add_vote(std::span<const Token> end, Votes& votes) const {
  const Match match = longest_match(end);
  if (match.length > 0) votes.add(tokens_[match.follower], odds(match));
}

bool HistoryLookup::is_copying() const {
  constexpr float kLeastOdds = 2;
  return odds(longest_match(tokens_)) > kLeastOdds;
}

size_t HistoryLookup::slot_of(std::span<const Token> run) const {
  const std::string_view bytes(reinterpret_cast<const char*>(run.data()), run.size_bytes());
  return std::hash<std::string_view>()(bytes) & (followers_.size() - 1);
}

HistoryLookup::Match HistoryLookup::longest_match(std::span<const Token> end) const {
  for (const size_t indexed : kIndexedLengths) {
    if (indexed > end.size()) continue;
    const size_t follower = followers_[slot_of(end.last(indexed))];
    const size_t longest = std::min({follower, end.size(), kLongestMatch});
    size_t length = 0;
    while (length < longest && tokens_[follower - 1 - length] == end[end.size() - 1 - length]) ++length;
    if (length >= indexed) return {length, follower};
  }
  return {};
}

void HistoryLookup::keep_score(Token next) {
  const Match match = longest_match(tokens_);
  if (match.length > 0) score_.add(tokens_[match.follower] == next, usual_odds(match));
}

void HistoryLookup::append(Token token) {
  for (const size_t length : kIndexedLengths) {
    if (length <= tokens_.size())
      followers_[slot_of(std::span(tokens_).last(length))] = static_cast<uint32_t>(tokens_.size());
  }
  tokens_.push_back(token);
}

}  // namespace hexane::engine
