// Constrained decoding: keeps an answer within a grammar, by masking the tokens that may not come next.
#pragma once

#include "engine/loaded_model.h"
#include "grammar/automaton.h"

namespace hexane::engine {

class Guide {
 public:
  using State = grammar::Automaton::State;
  /// The longest token that the text starts with, where the grammar leaves no choice of text.
  struct Forced {
    Token token = 0;
    bool is_all_of_it = false;
  };

  /// Of the control tokens only `markers` may be written, and they count as their spelling.
  Guide(const LoadedModel& model, grammar::Automaton automaton, std::vector<Token> markers = {});

  /// The mask: 1 or 0 for each token that can be sampled. `stop_ids` are allowed where the grammar may end.
  const std::vector<uint8_t>& allowed(std::span<const int64_t> stop_ids);
  /// Moves past a token that the mask allowed.
  void take(Token token);
  /// Whether the grammar allows nothing more.
  bool has_ended() const { return automaton_.must_end(state_); }

  /// These three look ahead, and change nothing. Their states last until the next call of `allowed`.
  State state() const { return state_; }
  /// kDead if the grammar does not allow the token there.
  State after(State state, Token token);
  std::optional<Forced> forced_after(State state);

 private:
  std::optional<uint8_t> only_next_byte(State state);
  void allow_tokens_that_fit();

  const LoadedModel& model_;
  grammar::Automaton automaton_;
  std::vector<Token> markers_;
  State state_ = automaton_.start();
  /// The state that `allowed_` was computed for. Inside a string the state stays the same, so the mask is
  /// reused.
  State masked_state_ = grammar::Automaton::kDead;
  std::vector<uint8_t> allowed_;
};

}  // namespace hexane::engine
