// How a bundle is loaded and run. docs/options.md lists every option with its range.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "hexane/progress.h"

namespace hexane {

enum class Backend {
  /// Core ML on Apple devices, and the CPU elsewhere. A package that Core ML refuses, or computes wrongly,
  /// runs on the CPU, with a warning.
  kAuto,
  kCpu,
  kCoreMl,  ///< Never falls back to Hexane's CPU back end.
};

/// What Core ML may use besides the CPU.
enum class ComputeUnits { kNeuralEngine, kGpu, kCpu, kAll };

/// The arithmetic of the CPU back end.
enum class Precision {
  kFast,  ///< May round activations to 8 bits where they meet compressed weights.
  kFp32,
  kFp16,  ///< Imitates a device: rounds each op's result, and stops at the first overflow or NaN.
};

/// A bundle may have a short head beside its full one: a low-rank first pass, after which the host scores the
/// likeliest tokens exactly. It moves a quarter of the bytes, and is approximate.
enum class HeadChoice {
  kAuto,  ///< The short head if the bundle has one.
  kFull,
  kShort,
};

struct ModelOptions {
  Backend backend = Backend::kAuto;
  ComputeUnits compute_units = ComputeUnits::kNeuralEngine;
  Precision precision = Precision::kFast;  ///< Any other makes kAuto choose the CPU.
  int threads = 0;                         ///< 0 is one for each core.
  /// Tokens a call, out of 1, 8 and 64; any one suffices. On a device each may hold its own copy of the
  /// weights. So empty is 1 and 8, or 8 alone on iOS, and also 64 once a long prompt needs it and memory
  /// allows.
  std::vector<int> widths;
  std::filesystem::path cache_folder;  ///< For compiled packages. Empty is inside the system's Caches folder.
  bool skip_memory_check = false;      ///< Loads the model even if it seems too large for the memory.
  ProgressCallback progress;           ///< For the first load only.
  /// Hears of each fall-back to the CPU, and of other trouble that is no error. The model keeps it, and calls
  /// it on whichever thread is working. Empty prints to standard error.
  std::function<void(std::string_view message)> on_warning;
  HeadChoice head = HeadChoice::kAuto;
};

/// For bindings. Reads the options that a JSON object names, such as {"backend": "cpu", "widths": [8]}, and
/// ignores its other fields.
ModelOptions model_options_from_json(std::string_view json);

}  // namespace hexane
