#include "study/design/matched.h"

#include <array>
#include <set>
#include <utility>

#include "base/staged_folder.h"
#include "compile/options.h"
#include "doctor/chosen_chip.h"
#include "study/design/random_model.h"

namespace hexane::study {
namespace {

// The sizes that the paper gives for its bundles imply these.
constexpr ShapeConstraints kPaperConstraints{.vocabulary = 4096, .max_hidden_size = 512};
constexpr std::array kMatchedEncodings = {Weights::kFp16, Weights::kInt8, Weights::kTernary};
constexpr double kMaxMillions = 200;

void check_sizes(const std::vector<double>& sizes) {
  for (const double millions : sizes) {
    const bool is_in_range = millions * 1e6 >= kMinParameters && millions <= kMaxMillions;
    if (is_in_range) continue;
    fail("the family has from {} to {} million parameters, not {}", kMinParameters / 1e6, kMaxMillions,
         millions);
  }
}

class FamilyBuilder {
 public:
  FamilyBuilder(fs::path folder, const MatchedOptions& options, analysis::Chip chip, bool is_on_device)
      : folder_(std::move(folder)),
        checkpoint_(folder_ / "checkpoint"),
        options_(options),
        sizes_(options.millions.begin(), options.millions.end()),
        is_on_device_(is_on_device),
        result_{.chip = std::move(chip)} {}

  Matched build() && {
    for (const double millions : sizes_) {
      for (const Mix mix : kMixes) add_shape(millions, mix);
    }
    report_progress();
    fs::remove_all(checkpoint_);
    return std::move(result_);
  }

 private:
  void add_shape(double millions, Mix mix) {
    const ModelShape shape = matched_shape(millions, mix);
    const std::string name = fmt::format("{}m-{}", millions, name_of(mix));
    write_config(folder_ / name, shape);
    write_random_checkpoint(checkpoint_, shape, /*is_ternary=*/true, family_progress());
    for (const Weights weights : kMatchedEncodings) add_bundle(name, shape, weights);
  }

  void add_bundle(const std::string& name, const ModelShape& shape, Weights weights) {
    MatchedModel model{.config = name + "/config.json",
                       .bundle = fmt::format("{}/{}.hexane", name, compile::name_of(weights))};
    const fs::path bundle = folder_ / model.bundle;
    // Random weights have no quality and no tokenizer to warn about.
    const auto ignore_warning = [](std::string_view) {};
    // The sizes of the paper's ternary models imply an fp16 embedding.
    const Embeddings embeddings = weights == Weights::kTernary ? Embeddings::kFp16 : Embeddings::kAuto;
    convert(checkpoint_, bundle,
            {.weights = weights,
             .contexts = {options_.context},
             .head = HeadChoice::kFull,
             .threads = options_.model.threads,
             .progress = family_progress(),
             .on_warning = ignore_warning,
             .embeddings = embeddings,
             .draft_table = false});
    model.predicted = forecast_from(shape, weights, analysis::inspect(bundle, {.chip = result_.chip}));
    if (is_on_device_) model.observed = examine_on_device(bundle);
    result_.models.push_back(std::move(model));
  }

  // Each model runs once, so what Core ML compiles is kept out of the user's cache.
  doctor::Examination examine_on_device(const fs::path& bundle) const {
    ModelOptions model_options = options_.model;
    model_options.cache_folder = folder_ / "compiled";
    model_options.progress = family_progress();
    doctor::Examination examination =
        doctor::examine(bundle, model_options, options_.seconds, options_.sample);
    fs::remove_all(model_options.cache_folder);
    return examination;
  }

  void report_progress() const {
    if (!options_.model.progress) return;
    const size_t total = sizes_.size() * kMixes.size() * kMatchedEncodings.size();
    options_.model.progress({"Building the family", result_.models.size(), total});
  }

  // Reports the whole family's progress in place of a step's own, so the caller can still cancel within a
  // step.
  ProgressCallback family_progress() const {
    return [this](const Progress&) { report_progress(); };
  }

  fs::path folder_;
  fs::path checkpoint_;
  const MatchedOptions& options_;
  std::set<double> sizes_;
  bool is_on_device_;
  Matched result_;
};

}  // namespace

ModelShape matched_shape(double millions, Mix mix) {
  return usual_shape(millions * 1e6, mix, kPaperConstraints);
}

Matched build_matched(const fs::path& folder, const MatchedOptions& options) {
  check_sizes(options.millions);
  compile::checked({.contexts = {options.context}});
  const Backend backend = backend::chosen_backend(options.model);
  analysis::Chip chip = doctor::chosen_chip(options.chip, backend);

  NewFolder staged(folder);
  Matched result =
      FamilyBuilder(staged.path(), options, std::move(chip), backend == Backend::kCoreMl).build();
  staged.commit();
  return result;
}

}  // namespace hexane::study
