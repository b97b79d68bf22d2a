#include "analysis/chip.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <string_view>
#include <utility>

#include "analysis/rules.h"
#include "base/json.h"

namespace hexane::analysis {
namespace {

constexpr std::string_view kChipsJson =
#include "chips.json.inc"
    ;
constexpr int64_t kProfileVersion = 1;

/// A number in a profile, and the member that it sets.
struct ChipConstant {
  std::string_view key;
  double Chip::* member;
  double minimum = 1e-6;
  double maximum = 1e9;
  /// Profiles were saved before this constant existed, so one with no base may leave it out.
  bool has_default = false;
};

constexpr std::array<ChipConstant, 20> kChipConstants = {{
    {"bandwidth_gb_s", &Chip::bandwidth_gb_s},
    {"weights_g_s", &Chip::weights_g_s},
    {"tflops", &Chip::tflops},
    {"spill_gb_s", &Chip::spill_gb_s},
    {"on_chip_gb_s", &Chip::on_chip_gb_s},
    {"on_chip_mb", &Chip::on_chip_mb},
    {"op_us", &Chip::op_us},
    {"call_ms", &Chip::call_ms},
    {"longest_axis", &Chip::longest_axis},
    {"most_channels", &Chip::most_channels},
    {.key = "spread", .member = &Chip::spread, .minimum = 1},
    {"widest_kernel", &Chip::widest_kernel},
    {"deepest_chunk", &Chip::deepest_chunk},
    {"failing_depth", &Chip::failing_depth},
    {"least_gain_ms", &Chip::least_gain_ms},
    {.key = "granule_bytes", .member = &Chip::granule_bytes, .minimum = 1, .has_default = true},
    {.key = "mebibyte_slowdown", .member = &Chip::mebibyte_slowdown, .minimum = 1, .has_default = true},
    {.key = "host_ms", .member = &Chip::host_ms, .minimum = 0, .has_default = true},
    {.key = "host_ns", .member = &Chip::host_ns, .minimum = 0, .has_default = true},
    {.key = "host_gb_s", .member = &Chip::host_gb_s, .has_default = true},
}};
constexpr std::array<std::string_view, 7> kOtherProfileKeys = {
    "format_version", "base", "title", "mobile", "notes", "supported_ops", "unsupported_ops"};

// The keys are the chips' names. An entry with no title is no chip, but a base that several share.
const Json& built_in_profiles() {
  static const Json profiles = parse_json(kChipsJson, "chips.json");
  return profiles;
}

// Returns a chip that has only the limits of rules.json, to which a profile is then applied.
Chip chip_with_rule_limits(std::string name) {
  return {.name = std::move(name),
          .widest_kernel = rule_value("kernel_width"),
          .deepest_chunk = rule_value("deep_chunk"),
          .failing_depth = rule_value("deep_chunk", "fails_from"),
          .least_gain_ms = rule_value("small_model", "least_gain_ms")};
}

void apply_op_list(const Json& profile, std::string_view key, bool is_supported, Chip& chip) {
  const auto types = optional_field<std::vector<std::string>>(profile, key);
  if (!types) return;
  for (const std::string& type : *types) {
    if (type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      fail("`{}` holds '{}', which is no op's type, such as 'reduce_mean'", key, type);
    }
    chip.op_support[type] = is_supported;
  }
}

// A constant is given as a number, or as an object that has its value beside its source.
void apply_constant(const Json& profile, const ChipConstant& constant, Chip& chip) {
  const Json* entry = find_field(profile, constant.key);
  if (entry == nullptr) return;
  const Json& number = entry->is_object() ? required_field(*entry, "value") : *entry;
  const auto value = json_as<double>(number, constant.key);
  if (value < constant.minimum || value > constant.maximum) fail("`{}` cannot be {}", constant.key, value);
  chip.*constant.member = value;
}

// Sets what the profile's base gives, and then what the profile gives itself.
void apply_profile(const Json& profile, Chip& chip) {
  if (const std::optional<std::string> base = optional_field<std::string>(profile, "base")) {
    if (!built_in_profiles().contains(*base)) {
      fail("`base` is '{}', not one of {}", *base, fmt::join(chip_names(), ", "));
    }
    apply_profile(built_in_profiles()[*base], chip);
  }
  chip.title = optional_field<std::string>(profile, "title").value_or(chip.title);
  chip.is_mobile = optional_field<bool>(profile, "mobile").value_or(chip.is_mobile);
  apply_op_list(profile, "supported_ops", /*is_supported=*/true, chip);
  apply_op_list(profile, "unsupported_ops", /*is_supported=*/false, chip);
  for (const ChipConstant& constant : kChipConstants) apply_constant(profile, constant, chip);
}

bool is_profile_key(std::string_view key) {
  return std::ranges::count(kChipConstants, key, &ChipConstant::key) > 0 ||
         std::ranges::count(kOtherProfileKeys, key) > 0;
}

Chip chip_from_saved_profile(const Json& profile, std::string name) {
  const auto version = field<int64_t>(profile, "format_version");
  if (version != kProfileVersion) {
    fail("the format version is {}, and this Hexane reads {}", version, kProfileVersion);
  }
  for (const auto& item : profile.items()) {
    if (!is_profile_key(item.key())) fail("`{}` is no field of a chip profile", item.key());
  }

  Chip chip = chip_with_rule_limits(std::move(name));
  for (const ChipConstant& constant : kChipConstants) {
    if (constant.has_default) apply_constant(built_in_profiles()["any"], constant, chip);
  }
  apply_profile(profile, chip);
  // A profile with no title of its own must not pass for its base.
  if (optional_field<std::string>(profile, "title").value_or("").empty()) chip.title = chip.name;
  for (const ChipConstant& constant : kChipConstants) {
    if (constant.has_default) continue;
    if (chip.*constant.member == 0) fail("`{}` is missing; give it, or a `base` chip", constant.key);
  }
  return chip;
}

// Turns "M4 Pro" and "m4_pro" into "m4-pro".
std::string normalised_chip_name(std::string name) {
  for (char& c : name) {
    if (c == ' ' || c == '_') c = '-';
    c = static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
  }
  return name;
}

}  // namespace

std::vector<std::string> chip_names() {
  std::vector<std::string> names;
  for (const auto& item : built_in_profiles().items()) {
    if (item.value().contains("title")) names.push_back(item.key());
  }
  return names;
}

Chip find_chip(const std::string& chip) {
  const std::string name = chip.empty() ? kDefaultChip : normalised_chip_name(chip);
  const std::vector<std::string> names = chip_names();
  if (std::ranges::count(names, name) > 0) {
    Chip built_in = chip_with_rule_limits(name);
    apply_profile(built_in_profiles()[name], built_in);
    return built_in;
  }

  const fs::path path = chip;
  if (!is_file(path)) {
    fail("'{}' is neither a saved profile nor a chip; the chips are {}", chip, fmt::join(names, ", "));
  }
  const Json profile = read_json_object(path);
  return with_context(chip, [&] { return chip_from_saved_profile(profile, path.stem().string()); });
}

Json profile_of(const Chip& chip) {
  Json profile = {{"format_version", kProfileVersion}, {"title", chip.title}, {"mobile", chip.is_mobile}};
  for (const ChipConstant& constant : kChipConstants)
    profile[std::string(constant.key)] = chip.*constant.member;
  return profile;
}

}  // namespace hexane::analysis
