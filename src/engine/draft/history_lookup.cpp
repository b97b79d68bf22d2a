#include "engine/draft/history_lookup.h"

#include <algorithm>
#include <bit>

namespace hexane::engine {
namespace {

// The score that is assumed at the start weighs as much as this many guesses.
constexpr float kPriorTries = 4;
// An answer can turn from copying to composing, so each new guess scales the older ones down by this factor.
constexpr float kDecay = 0.95F;

// The odds that a match goes on in a free answer, as fitted with the weights in ngram_tables.cpp.
float prior_odds(size_t length) {
  const auto tokens = static_cast<float>(length);
  return tokens * tokens / 16 + tokens / 10;
}

}  // namespace

HistoryLookup::HistoryLookup() {
  for (size_t length = 1; length < scores_.size(); ++length) {
    const float misses = kPriorTries / (1 + prior_odds(length));
    scores_.at(length) = {kPriorTries - misses, misses};
  }
}

void HistoryLookup::extend(std::span<const Token> tokens) {
  // The prompt says nothing about how the model writes, so scoring starts after it.
  const bool is_prompt = tokens_.empty();
  if (is_prompt) {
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
  // After a long run of hits the misses fade to nothing, and the odds must stay finite.
  constexpr float kFewestMisses = 0.1F;
  const Match match = longest_match(end);
  if (match.length == 0) return;
  const Score& score = scores_.at(match.length);
  votes.add(match.next, score.hits / std::max(score.misses, kFewestMisses));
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
    if (length >= indexed) return {length, tokens_[follower]};
  }
  return {};
}

void HistoryLookup::keep_score(Token next) {
  const Match match = longest_match(tokens_);
  if (match.length == 0) return;
  Score& score = scores_.at(match.length);
  score.hits *= kDecay;
  score.misses *= kDecay;
  if (match.next == next) {
    score.hits += 1;
  } else {
    score.misses += 1;
  }
}

void HistoryLookup::append(Token token) {
  for (const size_t length : kIndexedLengths) {
    if (length <= tokens_.size())
      followers_[slot_of(std::span(tokens_).last(length))] = static_cast<uint32_t>(tokens_.size());
  }
  tokens_.push_back(token);
}

}  // namespace hexane::engine
