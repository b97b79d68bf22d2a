#include "doctor/doctor.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/json.h"
#include "doctor/agreement.h"
#include "doctor/chosen_chip.h"
#include "doctor/known_load.h"
#include "doctor/verdict.h"
#include "engine/generate.h"

namespace hexane::doctor {
namespace {

constexpr int kIntervals = 10;
constexpr int kLeastTokensInInterval = 3;

/// Leaves `result` alone if the counter has no figure.
void record_per_token(const auto& counter, const std::vector<Reading>& readings, int64_t tokens,
                      CounterResult& result) {
  const std::optional<double> total = counter.total(readings);
  if (total) result = {counter.channels(), *total / static_cast<double>(tokens)};
}

/// Gives nothing if the model has no tokenizer. No draft table has seen this question.
std::vector<Token> open_question(const engine::LoadedModel& model) {
  constexpr std::string_view kQuestion = "Why do leaves change colour in autumn?";
  if (!model.has_codec()) return {};
  const text::TextCodec& codec = model.codec();
  if (codec.template_problem().empty())
    return codec.encode_chat({{{"role", "user"}, {"content", kQuestion}}}, {{"enable_thinking", false}});
  std::optional<Token> bos;
  if (model.manifest().required_bos >= 0) bos = static_cast<Token>(model.manifest().required_bos);
  return codec.encode_prompt(kQuestion, bos);
}

class Examiner {
 public:
  Examiner(fs::path bundle, ModelOptions options) : bundle_(std::move(bundle)), options_(std::move(options)) {
    result_.system = coreml::supported_system();
    options_.backend = Backend::kAuto;
    options_.precision = Precision::kFast;
    options_.on_warning = [this](std::string_view message) {
      result_.findings.push_back({Finding::Severity::kWarning, "core_ml", std::string(message)});
    };
  }

  Examination run(double seconds, const Sampler& sample, const std::string& chip) && {
    load();
    attempt("prediction", Finding::Severity::kWarning, [&] {
      analysis::Chip predicted_chip = chosen_chip(chip, Backend::kCoreMl);
      // The prediction is for the functions that this system loads.
      predicted_chip.is_mobile = result_.system.is_mobile;
      result_.predicted = analysis::inspect(
          bundle_, {predicted_chip, bundle::function_name(result_.contexts.front(), result_.widths.front()),
                    options_.widths, options_.head});
    });
    const std::vector<Token> tokens = sample_tokens(*model_);
    std::optional<ProvenCounters> counters;
    explain_missing_counters("IOReport, which only the command on a Mac may use, is not to be had");
    if (sample) {
      report("Testing the counters", 0, 1);
      attempt("counters", Finding::Severity::kWarning, [&] { counters = prove_counters(sample, options_); });
      explain_missing_counters("no channel moved under a known load");
    }
    attempt("timing", Finding::Severity::kError, [&] { measure(tokens, seconds, sample, counters); });
    attempt("speculation", Finding::Severity::kWarning, [&] { measure_speculation(tokens); });
    attempt("agreement", Finding::Severity::kError,
            [&] { compare_packages(bundle_, *model_, options_, tokens, result_); });
    attempt("agreement", Finding::Severity::kError,
            [&] { compare_logits(bundle_, *model_, options_, tokens, result_); });
    model_->unload();
    read_compute_plans();
    judge(result_);
    return std::move(result_);
  }

 private:
  void report(std::string_view step, uint64_t done, uint64_t total) const {
    if (options_.progress) options_.progress({step, done, total});
  }

  void explain_missing_counters(const std::string& reason) {
    result_.bytes.unavailable = reason;
    result_.joules.unavailable = reason;
  }

  /// Runs `step`, and turns its failure into a finding.
  void attempt(const char* subject, Finding::Severity severity, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      result_.findings.push_back({severity, subject, error.what()});
    }
  }

  void load() {
    // Loading reports once before each package and once at the end, which gives each package's time.
    std::vector<double> marks;
    const Stopwatch watch;
    ModelOptions timed = options_;
    timed.progress = [&](const Progress& progress) {
      marks.push_back(watch.seconds());
      report(progress.step, progress.done, progress.total);
    };
    // With a runtime of its own the model makes no self-check, which would hide the faults that are sought
    // here.
    model_.emplace(bundle_, timed, bundle::kTextStage, backend::make_runtime(options_));
    result_.load_s = watch.seconds();
    result_.footprint_loaded = coreml::current_usage().footprint;

    const bundle::Manifest& manifest = model_->manifest();
    result_.source = manifest.source;
    result_.weights = manifest.weights;
    result_.compute_units = options_.compute_units;
    result_.contexts = manifest.contexts;
    result_.widths = model_->widths();
    const std::vector<bundle::Package>& packages = model_->text().function_set().packages();
    const auto functions = model_->text().functions();
    cache_writing_chunks_ = functions->cache_writing_chunks();
    for (size_t index = 0; index < packages.size(); ++index) {
      result_.packages.push_back({.name = packages[index].name,
                                  .weight_bytes = packages[index].weight_bytes,
                                  .fell_back = functions->backend_of(index) == Backend::kCpu,
                                  .load_s = marks[index + 1] - marks[index]});
    }
  }

  void measure(std::span<const Token> tokens, double seconds, const Sampler& sample,
               const std::optional<ProvenCounters>& counters) {
    // A function's first call is slow, so it is made before anything is timed.
    engine::Sequence warm_up(*model_);
    warm_up.prefill(tokens.first(tokens.size() - 1));
    warm_up.step(tokens.back());
    engine::Sequence sequence(*model_);
    result_.prefill_tok_s =
        static_cast<double>(tokens.size()) / seconds_of([&] { sequence.prefill(tokens); });

    const std::vector<double> before = sequence.runner().seconds();
    int64_t count = 0;
    const auto work = [&] { count = decode(sequence, tokens, seconds); };
    if (counters) {
      const std::vector<Reading> readings = sample(work);
      record_per_token(counters->bytes, readings, count, result_.bytes);
      record_per_token(counters->joules, readings, count, result_.joules);
    } else {
      work();
    }
    result_.decode_tok_s = static_cast<double>(count) / result_.intervals.back().end_s;
    for (size_t i = 0; i < before.size(); ++i)
      result_.packages[i].decode_ms =
          1e3 * (sequence.runner().seconds()[i] - before[i]) / static_cast<double>(count);
  }

  void measure_speculation(std::span<const Token> sample) {
    constexpr int64_t kAnswerTokens = 96;
    // Timing has already said why the model does not run.
    if (!result_.decode_tok_s) return;
    const int64_t context = model_->manifest().contexts.front();
    std::vector<Token> prompt = open_question(*model_);
    if (prompt.empty() || std::ssize(prompt) > context / 2) prompt = {sample.front()};
    const GenerateOptions options{
        .max_tokens = static_cast<int>(std::min(kAnswerTokens, context - std::ssize(prompt))),
        .temperature = 0};
    engine::Sequence sequence(*model_);
    const auto on_token = [&](Token /*token*/, std::span<const float> /*logits*/) {
      report("Speculating", 0, 1);
      return std::nullopt;
    };
    // The first answer may make a function's first call, so only the second is timed.
    engine::generate(*model_, sequence, prompt, {.max_tokens = std::min(*options.max_tokens, 4)}, {},
                     on_token);
    const Generation answer = engine::generate(*model_, sequence, prompt, options, {}, on_token);
    report("Speculating", 1, 1);
    if (answer.steps == 0) return;
    result_.tokens_per_pass = answer.tokens_per_pass;
    result_.speculative_tok_s = answer.tokens_per_pass * answer.steps / answer.decode_seconds;
  }

  // Stays within the first context, so that every token costs the same. Returns how many it decoded.
  int64_t decode(engine::Sequence& sequence, std::span<const Token> tokens, double seconds) {
    int64_t count = 0;
    const Stopwatch watch;
    for (int interval = 1; interval <= kIntervals; ++interval) {
      const double start = watch.seconds();
      const int64_t first = count;
      const double deadline = seconds * interval / kIntervals;
      while (count - first < kLeastTokensInInterval || watch.seconds() < deadline) {
        report("Decoding", interval - 1, kIntervals);
        if (sequence.length() >= model_->manifest().contexts.front()) {
          sequence.prefill(tokens.first(1));
        } else {
          sequence.step(tokens[count % tokens.size()]);
        }
        ++count;
      }
      const double end = watch.seconds();
      const HxUsage usage = coreml::current_usage();
      result_.intervals.push_back(
          {end, static_cast<double>(count - first) / (end - start), usage.thermal_state});
      result_.footprint_decoding = std::max<int64_t>(result_.footprint_decoding, usage.footprint);
    }
    report("Decoding", kIntervals, kIntervals);
    return count;
  }

  void read_compute_plans() {
    const bundle::FunctionSet& functions = model_->text().function_set();
    const std::vector<bundle::Package>& packages = functions.packages();
    for (size_t index = 0; index < packages.size(); ++index) {
      report("Planning", index, packages.size());
      if (result_.packages[index].fell_back) continue;
      const backend::PackageFile file = engine::package_file(bundle_, model_->manifest(), packages[index]);
      const std::vector<int64_t> widths = functions.generation_widths(index, cache_writing_chunks_);
      for (const engine::FunctionId& id :
           engine::functions_of(model_->text().description(), index, functions.contexts(), widths)) {
        if (is_refused(file, id.name())) {
          result_.packages[index].refused_functions.push_back(id.name());
          continue;
        }
        attempt("plan", Finding::Severity::kWarning, [&] {
          const coreml::Placement placement = coreml::plan_placement(file, id.name(), options_);
          result_.packages[index].plans.push_back({id.name(), placement});
        });
      }
    }
    report("Planning", packages.size(), packages.size());
  }

  // The model has loaded only the functions that the timings called.
  bool is_refused(const backend::PackageFile& file, const std::string& function) const {
    try {
      model_->text().source().runtime->first_choice().load(file, {function});
      return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDevice) throw;
      return true;
    }
  }

  fs::path bundle_;
  ModelOptions options_;
  std::optional<engine::LoadedModel> model_;
  size_t cache_writing_chunks_ = 0;
  Examination result_;
};

}  // namespace

void require_device(const ModelOptions& options) {
  // The back end's own refusals advise the CPU, which is no way out here.
  constexpr std::string_view kInstead =
      "`hexane inspect` predicts on any machine, and `hexane bench` times the CPU";
  if (hx_bridge() == nullptr) {
    fail(
        ErrorKind::kUnsupportedSystem,
        "doctor examines Core ML, so it needs an Apple device, and this is another system or a simulator; {}",
        kInstead);
  }
  HxSystem system{};
  hx_bridge()->describe_system(&system);
  if (!system.is_supported) {
    fail(ErrorKind::kUnsupportedSystem, "doctor needs {} or later, and this is {}; update the system. {}",
         system.is_mobile ? "iOS 18" : "macOS 15", system.os, kInstead);
  }
  if (options.backend == Backend::kCpu)
    fail("doctor examines Core ML, so it cannot use the CPU back end; `hexane bench` times that");
}

Examination examine(const fs::path& bundle, const ModelOptions& options, double seconds,
                    const Sampler& sample, const std::string& chip) {
  if (!(seconds >= 0) || std::isinf(seconds)) fail("cannot decode for {} seconds", seconds);
  require_device(options);
  return Examiner(bundle, options).run(seconds, sample, chip);
}

}  // namespace hexane::doctor
