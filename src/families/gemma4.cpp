// Gemma 4's text model, alone or beside its vision and audio towers. Fallbacks are those of Gemma4TextConfig.
#include <cmath>
#include <map>

#include "families/gemma4_layers.h"
#include "families/rope.h"

namespace hexane::families {
namespace {

// These apply where a config has no `rope_parameters`.
constexpr const char* kGemma4RopeParameters = R"({
  "sliding_attention": {"rope_theta": 1e4},
  "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}
})";

// Gives the objects in `per_layer_config` that apply to a layer. Their keys are indices, padded with zeros.
std::vector<Config> layer_overrides(const Config& text, int64_t index) {
  const Config all = text.section("per_layer_config");
  std::vector<Config> result;
  for (const std::string& key : all.keys()) {
    const bool is_number = !key.empty() && key.find_first_not_of("0123456789") == std::string::npos;
    if (!is_number) {
      text.refuse("per_layer_config", fmt::format("has the key '{}', which is no layer's number", key));
    }
    const std::string padded_index = fmt::format("{:0{}}", index, key.size());
    if (key == padded_index) result.push_back(all.section(key));
  }
  return result;
}

// Older versions of transformers save `global_head_dim`, and newer ones save `per_layer_config` in its place.
Attention sized_gemma4_attention(const Config& text, int64_t index, bool is_global) {
  int64_t kv_heads = text.size("num_key_value_heads", 4);
  int64_t head_size = text.size("head_dim", 256);
  if (is_global && !text.has("per_layer_config")) head_size = text.size("global_head_dim", 512);
  for (const Config& overrides : layer_overrides(text, index)) {
    for (const std::string& key : overrides.keys()) {
      if (key != "head_dim" && key != "num_key_value_heads") {
        overrides.refuse(key, "cannot be set for a single layer");
      }
    }
    kv_heads = overrides.size("num_key_value_heads", kv_heads);
    head_size = overrides.size("head_dim", head_size);
  }
  return attention_of_size(text, text.size("num_attention_heads", 8), kv_heads, head_size);
}

std::vector<double> gemma4_rope(const Config& text, const std::string& type, int64_t head_size) {
  if (text.has("rope_scaling")) {
    text.refuse("rope_scaling", "is not a Gemma 4 setting; use `rope_parameters`");
  }
  const Config by_type =
      text.has("rope_parameters") ? text.section("rope_parameters") : Config::parse(kGemma4RopeParameters);
  const Config rope = by_type.section(type);
  return rope_frequencies(text, rope, head_size, rope.positive("rope_theta"));
}

void check_shared_cache(const Config& text, const Tower& decoder, int64_t index) {
  const Attention& reader = *decoder.layers[index].attention();
  const Attention& owner = *decoder.layers[reader.cache_layer].attention();
  if (owner.head_size != reader.head_size || owner.kv_heads != reader.kv_heads) {
    text.refuse("per_layer_config", fmt::format("gives layer {} other sizes than the cache it reads", index));
  }
}

int64_t gemma4_mlp_width(const Config& text, bool owns_cache) {
  const int64_t width = text.size("intermediate_size", 9216);
  const bool is_double = !owns_cache && text.flag("use_double_wide_mlp", false);
  return is_double ? 2 * width : width;
}

PerLayerBlock read_per_layer_block(const Module& module, Activation activation, int64_t hidden,
                                   int64_t size) {
  return {.activation = activation,
          .gate = module.linear("per_layer_input_gate", size, hidden),
          .projection = module.linear("per_layer_projection", hidden, size),
          .norm = module.norm("post_per_layer_input_norm", hidden)};
}

PerLayerEmbedding read_per_layer_embedding(const Config& text, const Module& model, const Tower& decoder,
                                           int64_t size) {
  const int64_t rows = text.size("vocab_size_per_layer_input", 262144);
  if (rows < decoder.vocabulary_size()) {
    text.refuse("vocab_size_per_layer_input", "is smaller than `vocab_size`");
  }
  const int64_t features = size * std::ssize(decoder.layers);
  const StoredTensor table = model.weight("embed_tokens_per_layer", {rows, features});
  const StoredTensor projection =
      model.weight("per_layer_model_projection", {features, decoder.hidden_size()});
  return {.size = size,
          .embedding = {.table = checkpoint::rows_of(table, 0, decoder.vocabulary_size()),
                        .scale = std::sqrt(static_cast<double>(size))},
          .projection = projection,
          .projection_clamps = model.clamps_of(projection),
          .projection_scale = 1 / decoder.tokens().embedding.scale,
          .norm = model.norm("per_layer_projection_norm", size),
          .scale = std::sqrt(0.5)};
}

}  // namespace

void refuse_unsupported_gemma4(const Config& text) {
  for (const char* key : {"enable_moe_block", "attention_k_eq_v"}) {
    if (text.flag(key, false)) {
      text.refuse(key, "is set, as in the larger Gemma 4 models; Hexane supports E2B and E4B");
    }
  }
  if (text.text("use_bidirectional_attention", "") == "all") {
    text.refuse("use_bidirectional_attention", "is 'all', so this is no causal language model");
  }
}

// Without `layer_types`, every sixth layer is global.
std::string gemma4_layer_type(const Config& text, int64_t index, int64_t layers) {
  const char* fallback = (index + 1) % 6 == 0 ? kGlobal : kSliding;
  std::string type = layer_type(text, index, layers, {kSliding, kGlobal}, fallback);
  // transformers makes the last layer global, whatever the config says.
  if (index + 1 == layers) return kGlobal;
  return type;
}

// Gemma 4 does not scale its scores, and gives its values a norm with no gain.
Attention gemma4_attention(const Config& text, const Module& self_attn, const std::string& type,
                           int64_t index, bool owns_cache, int64_t hidden) {
  Attention attention = sized_gemma4_attention(text, index, type == kGlobal);
  self_attn.projections(attention, hidden, owns_cache, attention_biases(text));
  attention.window = type == kGlobal ? 0 : text.size("sliding_window", 512);
  attention.rope = gemma4_rope(text, type, attention.head_size);
  self_attn.head_norms(attention);
  if (owns_cache) {
    attention.own->value_norm = self_attn.norm_without_gain();
  } else {
    // Google's checkpoints have these for every layer.
    for (const char* name : {"k_proj", "v_proj", "k_norm"}) (self_attn / name).skip();
  }
  return attention;
}

ModelSpec describe_gemma4(const Config& config, const WeightFiles& weights) {
  const Config text = text_config(config);
  refuse_unsupported_gemma4(text);
  const int64_t hidden = text.size("hidden_size", 2304);
  const int64_t layers = text.size("num_hidden_layers", 30);
  const int64_t cache_owners = layers - text.size("num_kv_shared_layers", 0, /*lowest=*/0);
  const int64_t per_layer_size = text.size("hidden_size_per_layer_input", 256, /*lowest=*/0);
  const Activation activation = read_activation(text, "hidden_activation", "gelu_pytorch_tanh");
  const Module model = Module::text_model(weights, text.positive("rms_norm_eps", 1e-6));

  Tower decoder{.tolerates_4_bits = true};
  decoder.tokens().required_bos = text.size("bos_token_id", 2, /*lowest=*/0);
  const bool is_tied = ties_embeddings(config, /*fallback=*/true);
  read_embedding_and_head(weights, model, {text.size("vocab_size", 262144), hidden}, is_tied, decoder);
  decoder.tokens().embedding.scale = std::sqrt(static_cast<double>(hidden));

  // Only the first layers own a cache. Each later one reads that of the last owner of its own type.
  std::map<std::string, int64_t> last_owner_of_type;
  for (int64_t index = 0; index < layers; ++index) {
    const std::string type = gemma4_layer_type(text, index, layers);
    const bool owns_cache = index < cache_owners;
    if (owns_cache) last_owner_of_type[type] = index;
    if (!last_owner_of_type.contains(type)) {
      text.refuse("num_kv_shared_layers", fmt::format("leaves no {} layer that owns a cache", type));
    }

    const Module module = model.layer(index);
    Layer& layer = decoder.layers.emplace_back();
    Attention attention = gemma4_attention(text, module / "self_attn", type, index, owns_cache, hidden);
    attention.cache_layer = last_owner_of_type[type];
    layer.mixer = std::move(attention);
    check_shared_cache(text, decoder, index);
    layer.feed_forward = (module / "mlp").gated_mlp(hidden, gemma4_mlp_width(text, owns_cache), activation);
    read_gemma_norms(module, hidden, layer);
    if (per_layer_size > 0)
      layer.per_layer = read_per_layer_block(module, activation, hidden, per_layer_size);
    layer.scale = module.scalar("layer_scalar");
  }
  if (per_layer_size > 0)
    decoder.tokens().per_layer = read_per_layer_embedding(text, model, decoder, per_layer_size);
  read_gemma_output(text, model, decoder);
  return text_only(std::move(decoder));
}

}  // namespace hexane::families
