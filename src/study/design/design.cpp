#include "study/design/design.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "analysis/units.h"
#include "base/thread_pool.h"
#include "compile/options.h"
#include "study/design/random_model.h"
#include "study/design/shape_search.h"

namespace hexane::study {
namespace {

// Parameter counts within this ratio count as equal, and then the quicker model wins.
constexpr double kEqualSizeRatio = 1.01;
// The frontier runs from 1/32 of the best candidate's size to twice that size, in powers of two.
constexpr int kFirstFrontierExponent = -5;
constexpr int kLastFrontierExponent = 1;

std::vector<Weights> encodings_to_compare(const DesignOptions& options) {
  if (options.weights != Weights::kAuto) return {options.weights};
  return {Weights::kTernary, Weights::kLut4, Weights::kInt8, Weights::kFp16};
}

// Calls `task` with each index below `count`. It works in rounds of a task for each thread, because only the
// calling thread may report progress.
void run_in_parallel(std::string_view step, size_t count, const DesignOptions& options,
                     const std::function<void(size_t index)>& task) {
  ThreadPool pool(options.threads);
  const auto threads = static_cast<size_t>(pool.size());
  for (size_t done = 0; done < count; done += threads) {
    if (options.progress) options.progress({step, done, count});
    const auto round_size = static_cast<int64_t>(std::min(threads, count - done));
    pool.for_each(round_size, [&](int64_t index, int) { task(done + index); });
  }
  if (options.progress) options.progress({step, count, count});
}

[[noreturn]] void fail_to_fit(const std::vector<Forecast>& nearest_misses, const analysis::Chip& chip) {
  if (nearest_misses.empty()) fail("no shape is predicted to stay on the Neural Engine of {}", chip.title);
  const int64_t size_bytes = std::ranges::min(nearest_misses, {}, &Forecast::size_bytes).size_bytes;
  const double latency_ms = std::ranges::min(nearest_misses, {}, &Forecast::latency_ms).latency_ms();
  fail(
      "no shape within that budget is predicted to stay on the Neural Engine of {}; "
      "those that stay take at least {} and {}, so raise the budget, or accept the CPU",
      chip.title, analysis::format_bytes(static_cast<double>(size_bytes)), analysis::format_ms(latency_ms));
}

// Returns the largest model of each encoding and mix that has one within the budget.
std::vector<Forecast> find_candidates(const DesignOptions& options) {
  std::vector<ShapeSearch> searches;
  for (const Weights weights : encodings_to_compare(options)) {
    for (const Mix mix : kMixes) searches.emplace_back(options, weights, mix);
  }
  std::vector<ShapeSearch::Result> results(searches.size());
  run_in_parallel("Searching", searches.size(), options,
                  [&](size_t index) { results[index] = searches[index].run(); });

  std::vector<Forecast> candidates;
  std::vector<Forecast> nearest_misses;
  for (const ShapeSearch::Result& result : results) {
    if (result.best) candidates.push_back(*result.best);
    if (result.nearest_miss) nearest_misses.push_back(*result.nearest_miss);
  }
  if (candidates.empty()) fail_to_fit(nearest_misses, options.chip);
  return candidates;
}

// Puts the models with the most parameters first, and orders each run of about equal ones by latency.
void sort_best_first(std::vector<Forecast>& candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Forecast::parameters);
  auto run_begin = candidates.begin();
  while (run_begin != candidates.end()) {
    const auto largest = static_cast<double>(run_begin->parameters);
    const auto run_end = std::find_if(run_begin, candidates.end(), [&](const Forecast& model) {
      return kEqualSizeRatio * static_cast<double>(model.parameters) < largest;
    });
    std::ranges::stable_sort(run_begin, run_end, {}, &Forecast::latency_ms);
    run_begin = run_end;
  }
}

std::vector<Forecast> trace_frontier(const Forecast& best, const DesignOptions& options) {
  struct Point {
    Weights weights;
    double parameters;
    std::optional<Forecast> forecast;
  };
  std::vector<Point> points;
  for (const Weights weights : encodings_to_compare(options)) {
    for (int exponent = kFirstFrontierExponent; exponent <= kLastFrontierExponent; ++exponent) {
      const double parameters = static_cast<double>(best.parameters) * std::exp2(exponent);
      if (parameters >= kMinParameters && parameters <= kMaxParameters)
        points.push_back({weights, parameters});
    }
  }
  run_in_parallel("Tracing the frontier", points.size(), options, [&](size_t index) {
    Point& point = points[index];
    point.forecast = ShapeSearch(options, point.weights, best.shape.mix).forecast_at(point.parameters);
  });

  std::vector<Forecast> frontier;
  for (const Point& point : points) {
    if (point.forecast) frontier.push_back(*point.forecast);
  }
  return frontier;
}

}  // namespace

Design design(const DesignOptions& options) {
  if (!options.latency_ms && !options.size_bytes) {
    fail("a design needs a budget: the option `latency`, the option `size` or both");
  }
  // The search takes a failed conversion for a model that is too large, so a bad context must be refused
  // here.
  compile::checked({.contexts = {options.context}});

  Design result{.options = options, .candidates = find_candidates(options)};
  sort_best_first(result.candidates);
  result.frontier = trace_frontier(result.candidates.front(), options);
  return result;
}

void emit(const Design& result, const fs::path& folder) {
  const Forecast& best = result.candidates.front();
  const fs::path checkpoint = folder / "checkpoint";
  write_random_checkpoint(checkpoint, best.shape, best.weights == Weights::kTernary, result.options.progress);

  // The caller may have staged `folder`, and a conversion cannot stage its own output directly inside that.
  const fs::path bundle = checkpoint / kEmittedBundle;
  // Random weights have no quality to warn about.
  const auto ignore_warning = [](std::string_view) {};
  convert(checkpoint, bundle,
          {.weights = best.weights,
           .contexts = {result.options.context},
           .head = HeadChoice::kFull,
           .threads = result.options.threads,
           .progress = result.options.progress,
           .on_warning = ignore_warning,
           .draft_table = false});
  fs::rename(bundle, folder / kEmittedBundle);
  fs::remove_all(checkpoint);
  write_config(folder, best.shape);
}

}  // namespace hexane::study
