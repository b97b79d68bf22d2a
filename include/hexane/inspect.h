// Predicts where a model's ops will run, and how fast, with no device:
//
//   const hexane::InspectReport report = hexane::inspect("model.mlpackage", {.chip = "m4-pro"});
//   std::cout << report.text;
//
// It is part of hexane::compiler.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hexane/convert.h"

namespace hexane {

struct InspectOptions {
  std::string chip;      ///< A name such as "m1", or the path of a saved profile. Empty is "a19-pro".
  std::string function;  ///< Empty is a package's default function, and for a bundle the one that decodes.
  /// Those of a bundle that would be loaded. Empty is what the chip's system loads by default.
  std::vector<int> widths;
  bool with_ops = false;   ///< Lists every op in the JSON.
  bool with_html = false;  ///< Also makes the page.
  ConvertOptions convert;  ///< How a checkpoint would be converted. Its `head` applies to a bundle too.
  /// In place of `chip`: names such as "iphone-15-pro". The report then says whether the model fits each.
  std::vector<std::string> devices;
  std::vector<Weights> encodings;  ///< In place of `convert.weights`: several, to compare them in one table.
  /// Also predicts the speed with speculation, if each pass gives this many tokens: from 1 to 8.
  std::optional<double> tokens_per_pass;
};

/// One prediction, for programs and for people.
struct InspectReport {
  std::string json;        ///< docs/predictions.md lists its fields.
  std::string text;        ///< It fits a screen.
  std::string html;        ///< A page that needs no other file. It is empty unless it was asked for.
  bool has_error = false;  ///< True if the model is predicted to fail on a chip, or not to fit a device.
};

/// `model` is an .mlpackage, an .mlmodelc, a bundle, a checkpoint folder or a Hugging Face id. The last two
/// are predicted from their configs, without converting them, unless there is a budget.
InspectReport inspect(const std::string& model, const InspectOptions& options = {});

}  // namespace hexane
