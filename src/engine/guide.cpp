#include "engine/guide.h"

#include <algorithm>

namespace hexane::engine {

Guide::Guide(const LoadedModel& model, grammar::Automaton automaton, std::vector<Token> markers)
    : model_(model), automaton_(std::move(automaton)), markers_(std::move(markers)) {}

const std::vector<uint8_t>& Guide::allowed(std::span<const int64_t> stop_ids) {
  if (masked_state_ == state_) return allowed_;
  // The automaton makes states as it meets them, so on a long answer its memory has to be bounded.
  if (automaton_.is_crowded()) state_ = automaton_.keep_only(state_);
  masked_state_ = state_;

  allowed_.assign(model_.manifest().sampled_tokens, 0);
  allow_tokens_that_fit();
  for (const Token token : model_.token_table().control_tokens) {
    if (std::ranges::count(markers_, token) == 0) allowed_[token] = 0;
  }
  for (const int64_t id : stop_ids) {
    if (id >= 0 && id < std::ssize(allowed_)) allowed_[id] = automaton_.may_end(state_) ? 1 : 0;
  }
  if (std::ranges::count(allowed_, 1) == 0) fail("the model has no token for what the schema needs next");
  return allowed_;
}

// Allows each token whose bytes the grammar accepts from the current state.
void Guide::allow_tokens_that_fit() {
  // path[n] is the state after the first n bytes of the entry. It ends early at a byte that the grammar
  // refuses. Each entry keeps as much of the previous entry's path as it shares bytes with it.
  std::vector<State> path = {state_};
  for (const TokenTable::Entry& entry : model_.token_table().entries) {
    path.resize(std::min<size_t>(path.size(), entry.shared_prefix + 1));
    while (path.size() <= entry.bytes.size() && path.back() != grammar::Automaton::kDead) {
      const char byte = entry.bytes[path.size() - 1];
      path.push_back(automaton_.next(path.back(), byte));
    }
    allowed_[entry.token] = path.back() != grammar::Automaton::kDead ? 1 : 0;
  }
}

void Guide::take(Token token) {
  state_ = after(state_, token);
  HEXANE_CHECK(state_ != grammar::Automaton::kDead);
}

Guide::State Guide::after(State state, Token token) {
  const text::TextCodec& codec = model_.codec();
  const bool is_spelt = !codec.is_control(token) || std::ranges::count(markers_, token) > 0;
  const std::string bytes = codec.bytes_of(token);
  if (!is_spelt || bytes.empty()) return grammar::Automaton::kDead;
  for (const char byte : bytes) {
    state = automaton_.next(state, byte);
    if (state == grammar::Automaton::kDead) break;
  }
  return state;
}

std::optional<uint8_t> Guide::only_next_byte(State state) {
  if (automaton_.may_end(state)) return std::nullopt;
  std::optional<uint8_t> only;
  for (int byte = 0; byte <= UINT8_MAX; ++byte) {
    if (automaton_.next(state, byte) == grammar::Automaton::kDead) continue;
    if (only) return std::nullopt;
    only = byte;
  }
  return only;
}

std::optional<Guide::Forced> Guide::forced_after(State state) {
  // Hardly any token is longer than this.
  constexpr size_t kLongestText = 24;
  std::string text;
  while (text.size() < kLongestText) {
    const std::optional<uint8_t> byte = only_next_byte(state);
    if (!byte) break;
    text.push_back(static_cast<char>(*byte));
    state = automaton_.next(state, *byte);
  }
  const std::vector<TokenTable::Entry>& entries = model_.token_table().entries;
  for (size_t length = text.size(); length > 0; --length) {
    // A byte may have a token of its own besides the usual one, which comes later and is the one that models
    // write.
    const auto same =
        std::ranges::equal_range(entries, text.substr(0, length), {}, &TokenTable::Entry::bytes);
    if (!same.empty())
      return Forced{std::ranges::max(same, {}, &TokenTable::Entry::token).token, length == text.size()};
  }
  return std::nullopt;
}

}  // namespace hexane::engine
