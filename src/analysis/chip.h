// What the predictions know of a chip. chips.json has the values, each with its source and how sure it is.
// The members are named as in a chip profile.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace hexane::analysis {

constexpr const char* kDefaultChip = "a19-pro";

struct Chip {
  std::string name;   ///< Such as "m4-pro".
  std::string title;  ///< Such as "M4 Pro".
  bool is_mobile = false;

  // The constants of the cost model.
  double bandwidth_gb_s = 0;  ///< The rate at which weights stream from main memory.
  double weights_g_s = 0;     ///< The billions of weights that it decodes a second, however few their bytes.
  double tflops = 0;
  double spill_gb_s = 0;         ///< The rate for inputs, outputs and intermediates in main memory.
  double on_chip_gb_s = 0;       ///< The rate for intermediates that stay on the chip.
  double on_chip_mb = 0;         ///< The size of the largest intermediate that stays on the chip.
  double op_us = 0;              ///< The fixed time of each op.
  double call_ms = 0;            ///< The fixed time of each segment on the Neural Engine.
  double granule_bytes = 0;      ///< The last axis of an intermediate is padded to a multiple of this.
  double mebibyte_slowdown = 0;  ///< How many times slower a multiple of 1 MiB streams to a core.
  double host_ms = 0;            ///< The host's fixed time for each step of a bundle.
  double host_ns = 0;    ///< The host's time for each value that it writes to a step, or takes from it.
  double host_gb_s = 0;  ///< The rate at which one core of the host reads what drafting needs.
  double spread = 0;     ///< A real time may be this many times longer or shorter than the prediction.

  // The largest tensors that it takes.
  double longest_axis = 0;  ///< For the height and the width.
  double most_channels = 0;

  // These come from rules.json, unless a probe of the chip has seen otherwise.
  std::map<std::string, bool, std::less<>> op_support;  ///< Holds only the op types that a probe has seen.
  double widest_kernel = 0;
  double deepest_chunk = 0;  ///< The most layers that are known to load.
  double failing_depth = 0;  ///< The fewest layers that are known not to.
  double least_gain_ms = 0;  ///< The small-model cliff: a function that gains less stays on the CPU.
};

/// Returns the names of the built-in chips.
std::vector<std::string> chip_names();

/// `chip` is a name such as "m4-pro", or the path of a saved profile. If it is empty, the default is
/// returned.
Chip find_chip(const std::string& chip);

/// Returns the chip's constants as a profile that needs no `base`.
nlohmann::ordered_json profile_of(const Chip& chip);

}  // namespace hexane::analysis
