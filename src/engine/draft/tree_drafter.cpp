#include "engine/draft/tree_drafter.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"

namespace hexane::engine {
namespace {

// Where guesses keep failing, drafting may lose this many steps at first, and then this share of the time.
constexpr double kFirstCredit = 0.75;
constexpr double kAllowedLoss = 0.01;
// Old gains must not pay for a long run of losses.
constexpr double kLargestCredit = 8;

// An answer's table counts this many next tokens for each n-gram, and starts afresh at this many n-grams.
// That holds it to about 10 MB.
constexpr size_t kTrackedTokens = 32;
constexpr size_t kMostLearntNgrams = 50'000;

// The weights of votes; see votes.h. A drafter model alone gets nine tenths of its own probabilities.
constexpr float kAssistantWeight = 3;
constexpr float kForcedWeight = 6;
// A token that uses up all the forced text may well be passed over for a longer one.
constexpr float kLastForcedWeight = 1.5F;

// The children of a node that is less likely than this would hardly ever be chosen.
constexpr double kLeastProbabilityToExpand = 0.04;

// The least that each further row adds to the cost of a step of `rows` rows.
double cheapest_further_row(const StepCosts::ByRows& costs, int64_t rows) {
  double cheapest = INFINITY;
  for (int64_t more = rows + 1; more < std::ssize(costs); ++more)
    cheapest = std::min(cheapest, (costs.at(more) - costs.at(rows)) / static_cast<double>(more - rows));
  return cheapest;
}

}  // namespace

TreeDrafter::TreeDrafter(const LoadedModel& model)
    : model_(model), costs_(model.step_costs()), learnt_(kTrackedTokens), credit_(kFirstCredit) {
  if (std::shared_ptr<const Assistant> assistant = model.assistant())
    assistant_.emplace(std::move(assistant));
}

Step TreeDrafter::draft(const DraftRequest& request) {
  settle_last_step(request);
  history_.extend(request.tokens);
  known_tokens_ = request.tokens.size();
  // A pause must not outlast the start of a long copy, where the gain is largest.
  if (credit_ < 0 && !history_.is_copying()) return request.root();

  const Stopwatch watch;
  if (assistant_) {
    assistant_->begin(request.sequence.cache(), request.sequence.hidden_state(request.accepted_row));
  } else {
    learn_from_last_step(request);
  }
  if (costs_.needs_baseline()) return request.root();
  const StepCosts::ByRows costs = costs_.by_rows();
  const Nodes nodes = grow(request, costs);

  // The nodes are in the order of their probability, so the best tree of each size is a prefix.
  size_t best_size = 1;
  double best_rate = 1;
  double expected_tokens = 0;
  for (size_t size = 1; size <= nodes.size(); ++size) {
    expected_tokens += nodes[size - 1].probability;
    if (expected_tokens / costs.at(size) <= best_rate) continue;
    best_rate = expected_tokens / costs.at(size);
    best_size = size;
  }
  Step tree = request.root();
  for (const Node& node : std::span(nodes).subspan(1, best_size - 1)) tree.add({node.token}, node.parent);
  credit_ -= costs_.of_drafting(watch.seconds(), assistant_ ? assistant_->calls() : 0);
  return tree;
}

// Compares what the last step gave with what it cost, and its first guess with the token that came.
void TreeDrafter::settle_last_step(const DraftRequest& request) {
  constexpr double kDecay = 0.98;
  if (known_tokens_ == 0) return;
  const int64_t rows = request.sequence.last_step().size();
  costs_.record(rows, request.step_seconds);
  const auto tokens_gained = static_cast<double>(request.tokens.size() - known_tokens_);
  credit_ += tokens_gained * (1 + kAllowedLoss) - costs_.by_rows().at(rows);
  credit_ = std::min(credit_, kLargestCredit);

  if (!first_guess_) return;
  hits_ *= kDecay;
  expected_hits_ *= kDecay;
  if (first_guess_->token == request.tokens[known_tokens_]) hits_ += 1;
  expected_hits_ += first_guess_->probability;
  first_guess_.reset();
}

void TreeDrafter::learn_from_last_step(const DraftRequest& request) {
  if (learnt_.size() > kMostLearntNgrams) learnt_.clear();
  const Step& step = request.sequence.last_step();
  const bundle::Ngram at_root = last_ngram(request.tokens.first(step.first_position() + 1));
  std::vector<bundle::Ngram> ngrams = {at_root};
  for (int64_t row = 1; row < step.size(); ++row)
    ngrams.push_back(shifted(ngrams[step.parent(row)], step.item(row).token));
  for (int64_t row = 0; row < step.size(); ++row)
    learnt_.learn(ngrams[row], request.sequence.top_logits(row, bundle::kGuessesPerNgram).sorted());
}

TreeDrafter::Nodes TreeDrafter::grow(const DraftRequest& request, const StepCosts::ByRows& costs) {
  // Sampling at a high temperature, for one, makes every guess less likely than its votes say.
  constexpr double kPriorHits = 2;
  const double reliability = std::min(1.0, (hits_ + kPriorHits) / (expected_hits_ + kPriorHits));

  Nodes nodes = {
      {.token = request.tokens.back(), .state = request.guide != nullptr ? request.guide->state() : 0}};
  Nodes frontier;
  while (std::ssize(nodes) < request.max_size) {
    const Node& newest = nodes.back();
    const int64_t row = std::ssize(nodes) - 1;
    const double least_useful = std::max(kLeastProbabilityToExpand, cheapest_further_row(costs, row + 1));
    if (newest.depth < request.max_depth && newest.probability >= least_useful) {
      const std::vector<Guess> guesses = guesses_after(request, nodes);
      if (row == 0 && !guesses.empty()) first_guess_ = guesses.front();
      for (const Guess& guess : guesses) {
        // A guess that is nearly sure comes from a long match or a schema, and stays so.
        const double probability = guess.probability * std::lerp(reliability, 1.0, double{guess.probability});
        frontier.push_back({guess.token, row, newest.depth + 1, newest.probability * probability});
      }
    }
    if (frontier.empty()) break;

    const auto best = std::ranges::max_element(frontier, {}, &Node::probability);
    Node chosen = *best;
    frontier.erase(best);
    if (request.guide != nullptr)
      chosen.state = request.guide->after(nodes[chosen.parent].state, chosen.token);
    nodes.push_back(chosen);
  }
  return nodes;
}

// The likeliest tokens after the last of `nodes`, as many as the tree still has room for.
std::vector<Guess> TreeDrafter::guesses_after(const DraftRequest& request, const Nodes& nodes) {
  const int64_t row = std::ssize(nodes) - 1;
  const Node& node = nodes.back();
  const std::span<const Token> known =
      request.tokens.last(std::min(request.tokens.size(), HistoryLookup::kLongestMatch));
  std::vector<Token> end(known.begin(), known.end());
  for (int64_t at = row; at > 0; at = nodes[at].parent)
    end.insert(end.begin() + std::ssize(known), nodes[at].token);

  Votes votes;
  if (assistant_) {
    votes.add(assistant_->guesses_after(row, node.parent, node.token), kAssistantWeight);
  } else {
    add_table_votes(model_.draft_table(), learnt_, last_ngram(end), votes);
  }
  history_.add_vote(end, votes);
  if (Guide* const guide = request.guide) {
    if (const std::optional<Guide::Forced> forced = guide->forced_after(node.state))
      votes.add(forced->token, forced->is_all_of_it ? kLastForcedWeight : kForcedWeight);
    votes.remove_if(
        [&](Token token) { return guide->after(node.state, token) == grammar::Automaton::kDead; });
  }

  const auto room = static_cast<size_t>(request.max_size - std::ssize(nodes));
  std::vector<Guess> guesses = votes.likeliest(request.may_branch ? room : 1);
  std::erase_if(guesses,
                [&](const Guess& guess) { return std::ranges::count(request.stop_ids, guess.token) > 0; });
  return guesses;
}

}  // namespace hexane::engine
