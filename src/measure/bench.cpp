#include "measure/bench.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "engine/sampler.h"
#include "engine/sequence.h"

namespace hexane::measure {
namespace {

double peak_rss_mb() {
#if defined(__APPLE__)
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1e6;
#else
  // getrusage would report the parent's peak, if that was higher when it started this process.
  const std::string status = read_file("/proc/self/status");
  constexpr std::string_view kField = "VmHWM:";
  const double kibibytes = std::stod(status.substr(status.find(kField) + kField.size()));
  return kibibytes * 1024 / 1e6;
#endif
}

// Loading must stay out of the timings. A device loads each context's functions when a step first needs them.
void warm_up(const engine::LoadedModel& model, std::span<const Token> prompt, int64_t new_tokens) {
  engine::Sequence sequence(model);
  if (model.text().functions()->loads_on_demand()) {
    sequence.prefill(prompt);
    for (int64_t i = 0; i < new_tokens; ++i) sequence.step(prompt.front());
    return;
  }
  const size_t widest = model.text().function_set().widths_of(0).back();
  sequence.prefill(prompt.first(std::min(prompt.size(), widest + 1)));
}

// Takes one step, and returns the likeliest token after it.
Token decode_one(engine::Sequence& sequence, Token token) {
  if (sequence.head().is_short()) return engine::Sampler({}, 0, 0).sample(sequence.step(token));
  sequence.evaluate(engine::Step::chain(engine::items_of({&token, 1}), sequence.length()));
  const engine::TopLogits top = sequence.top_logits(0, 1);
  if (!top.were_all_finite()) engine::fail_logits_not_finite();
  sequence.accept(0);
  return top.sorted().front().token;
}

// Drafts chains of a tree's size after the sequence's last token, and returns the mean time of a call. The
// first chain only brings the weights into memory.
double draft_seconds(const engine::LoadedModel& model, const engine::Sequence& sequence,
                     std::span<const Token> tokens) {
  constexpr int64_t kChains = 8;
  constexpr int64_t kCalls = bundle::kDraftWidth - 1;
  engine::AssistantRun run(model.assistant());
  const auto draft_chain = [&](int64_t chain) {
    run.begin(sequence.cache(), sequence.hidden_state(0));
    for (int64_t row = 0; row < kCalls; ++row)
      run.guesses_after(row, row - 1, tokens[(chain * kCalls + row) % tokens.size()]);
  };
  draft_chain(0);
  const Stopwatch watch;
  for (int64_t chain = 1; chain <= kChains; ++chain) draft_chain(chain);
  return watch.seconds() / (kChains * kCalls);
}

}  // namespace

BenchResult bench(const fs::path& bundle, const ModelOptions& options, int64_t prompt_tokens,
                  int64_t new_tokens) {
  BenchResult result{};
  std::optional<engine::LoadedModel> model;
  result.load_s = seconds_of([&] { model.emplace(bundle, options); });
  const bundle::Manifest& manifest = model->manifest();
  if (prompt_tokens + new_tokens > manifest.contexts.back()) {
    fail(
        "{} prompt tokens and {} new ones do not fit the context of {}; "
        "use fewer, or raise the option `context`",
        prompt_tokens, new_tokens, manifest.contexts.back());
  }
  std::vector<Token> prompt(prompt_tokens);
  std::minstd_rand random;  // Every run should time the same prompt.
  for (Token& token : prompt) token = static_cast<Token>(random() % manifest.sampled_tokens);
  warm_up(*model, prompt, new_tokens);

  engine::Sequence sequence(*model);
  engine::Sampler greedy({}, 0, 0);
  const Stopwatch prefill_watch;
  Token token = greedy.sample(sequence.prefill(prompt));
  result.prefill_tok_s = static_cast<double>(prompt_tokens) / prefill_watch.seconds();
  const std::vector<double> prefill_seconds = sequence.runner().seconds();

  const Stopwatch decode_watch;
  for (int64_t i = 0; i < new_tokens; ++i) token = decode_one(sequence, token);
  result.decode_tok_s = static_cast<double>(new_tokens) / decode_watch.seconds();
  result.logit_search_ms = 1e3 * seconds_of([&] { sequence.top_logits(0, bundle::kGuessesPerNgram); });
  if (manifest.drafter) result.draft_ms = 1e3 * draft_seconds(*model, sequence, prompt);

  const std::vector<bundle::Package>& packages = model->text().function_set().packages();
  for (size_t index = 0; index < packages.size(); ++index) {
    const double decode_seconds = sequence.runner().seconds()[index] - prefill_seconds[index];
    result.packages.push_back({.name = packages[index].name,
                               .weight_bytes = packages[index].weight_bytes,
                               .prefill_ms = 1e3 * prefill_seconds[index],
                               .decode_ms = 1e3 * decode_seconds / static_cast<double>(new_tokens)});
  }
  result.peak_rss_mb = peak_rss_mb();
  return result;
}

}  // namespace hexane::measure
