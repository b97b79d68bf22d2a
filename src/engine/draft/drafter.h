// A drafter guesses the next tokens, so that one step can check several. Each token is still sampled from the
// model's own logits, and a guess counts only if it is that token, so no drafter can change an answer.
#pragma once

#include "engine/guide.h"
#include "engine/sequence.h"

namespace hexane::engine {

/// What a drafter may use.
struct DraftRequest {
  /// The prompt and the answer so far. The last token has been sampled and not yet run.
  std::span<const Token> tokens;
  /// It offers the caches, and the logits and hidden state of each row of its last step, rejected rows
  /// included. A drafter must not run it.
  Sequence& sequence;
  /// The row of that step from whose logits the last token was sampled.
  int64_t accepted_row = 0;
  /// How long that step took, or 0 if it was the prompt's.
  double step_seconds = 0;
  /// The limits on the tree, with its root counted.
  int64_t max_size = 1;
  int64_t max_depth = 1;
  bool may_branch = false;
  /// These end the answer without being run, so guessing one gains nothing.
  std::span<const int64_t> stop_ids;
  /// The grammar that the answer follows, after the last token. It may be null.
  Guide* guide = nullptr;

  /// The tree without guesses: the last token alone, in row 0.
  Step root() const { return Step::chain(items_of(tokens.last(1)), sequence.length()); }
};

class Drafter {
 public:
  Drafter() = default;
  Drafter(const Drafter&) = delete;
  Drafter& operator=(const Drafter&) = delete;
  virtual ~Drafter() = default;

  /// Returns `request.root()` with guesses below it, or with none where a wider step would not pay. One
  /// drafter serves one answer, so `request.tokens` only grows from call to call.
  virtual Step draft(const DraftRequest& request) = 0;
};

}  // namespace hexane::engine
