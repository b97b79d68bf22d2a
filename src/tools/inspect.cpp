#include "hexane/inspect.h"

#include <algorithm>

#include "analysis/inspection_report.h"
#include "base/json.h"
#include "compile/inspect_model.h"
#include "options/check.h"

namespace hexane {
namespace {

// Returns a request for each device, or else one for the chip.
std::vector<analysis::InspectOptions> requests_for(const InspectOptions& options) {
  analysis::InspectOptions request{
      .function = options.function, .widths = options.widths, .head = options.convert.head};
  if (options.tokens_per_pass) {
    request.tokens_per_pass = *options.tokens_per_pass;
    if (!(request.tokens_per_pass >= 1 && request.tokens_per_pass <= bundle::kDraftWidth))
      fail("the option `tokens_per_pass` must be from 1 to {}, not {}", bundle::kDraftWidth,
           request.tokens_per_pass);
  }
  if (options.devices.empty()) {
    request.chip = analysis::find_chip(options.chip);
    return {request};
  }
  if (!options.chip.empty())
    fail("a device has its own chip, so the option `chip` cannot go with the option `device`");
  std::vector<analysis::InspectOptions> requests;
  for (const std::string& name : options.devices) {
    const analysis::Device device = analysis::find_device(name);
    request.chip = device.chip;
    request.device = device;
    requests.push_back(request);
  }
  return requests;
}

std::vector<Weights> encodings_for(const InspectOptions& options) {
  if (options.encodings.empty()) return {options.convert.weights};
  if (options.convert.weights != Weights::kAuto)
    fail("the option `encodings` takes the place of the option `weights`, so give only one of them");
  return options.encodings;
}

bool is_predicted_to_fail(const analysis::Inspection& result) {
  return result.has_error() || (result.fit && !result.fit->fits);
}

}  // namespace

InspectReport inspect(const std::string& model, const InspectOptions& options) {
  options::check(ModelOptions{.widths = options.widths});
  const std::vector<analysis::InspectOptions> requests = requests_for(options);
  std::vector<analysis::Inspection> results;
  for (const Weights weights : encodings_for(options)) {
    ConvertOptions convert = options.convert;
    convert.weights = weights;
    // Each encoding would repeat the warnings about the checkpoint.
    if (!results.empty()) convert.on_warning = [](std::string_view) {};
    for (analysis::Inspection& result : compile::inspect_model(model, convert, requests))
      results.push_back(std::move(result));
  }

  InspectReport report{.json = dump_json(analysis::to_json(results, options.with_ops)),
                       .text = analysis::to_text(results),
                       .has_error = std::ranges::any_of(results, is_predicted_to_fail)};
  if (options.with_html) report.html = analysis::to_html(results);
  return report;
}

}  // namespace hexane
