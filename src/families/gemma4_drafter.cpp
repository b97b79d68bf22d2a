// Gemma 4's assistant model. Fallbacks are those of Gemma4AssistantConfig and Gemma4TextConfig.
#include "families/gemma4_layers.h"

namespace hexane::families {
namespace {

constexpr const char* kUseItsOwnDrafter = "give the drafter that was made for this model";

void require_fit(const Config& config, std::string_view key, int64_t own, int64_t targets,
                 std::string_view what) {
  if (own == targets) return;
  config.refuse(key,
                fmt::format("is {}, and the model's {} is {}; {}", own, what, targets, kUseItsOwnDrafter));
}

void refuse_unsupported_drafter(const Config& config, const Config& target_config) {
  const std::string type = config.text("model_type");
  if (type != kDrafterType) {
    config.refuse("model_type", fmt::format("is '{}', and a drafter's must be '{}', as in "
                                            "google/gemma-4-E2B-it-assistant",
                                            type, kDrafterType));
  }
  const std::string target_type = target_config.text("model_type");
  if (family_of(target_config).describe != describe_gemma4) {
    target_config.refuse(
        "model_type", fmt::format("is '{}', and only Gemma 4 takes a drafter; leave out the option `drafter`",
                                  target_type));
  }
  const Config text = text_config(config);
  refuse_unsupported_gemma4(text);
  if (text.size("hidden_size_per_layer_input", 0, /*lowest=*/0) != 0)
    text.refuse("hidden_size_per_layer_input", "must be 0 in a drafter");
  if (text.flag("use_double_wide_mlp", false))
    text.refuse("use_double_wide_mlp", "cannot be set in a drafter");
}

// A layer reads the target's last cache of its own type.
int64_t borrowed_layer(const Config& text, const Attention& reader, const Tower& target) {
  for (auto layer = target.layers.rbegin(); layer != target.layers.rend(); ++layer) {
    const Attention& owner = *layer->attention();
    if ((owner.window == 0) != (reader.window == 0)) continue;
    require_fit(text, "sliding_window", reader.window, owner.window, "window");
    require_fit(text, reader.window == 0 ? "global_head_dim" : "head_dim", reader.head_size, owner.head_size,
                "head size");
    require_fit(text, "num_key_value_heads", reader.kv_heads, owner.kv_heads, "number of such heads");
    if (reader.rope != owner.rope)
      text.refuse("rope_parameters", fmt::format("differs from the model's; {}", kUseItsOwnDrafter));
    return owner.cache_layer;
  }
  text.refuse("layer_types",
              fmt::format("has a sliding layer, and the model has none; {}", kUseItsOwnDrafter));
}

void read_clusters(const Config& config, const WeightFiles& weights, const Module& root,
                   DrafterSpec& drafter) {
  constexpr const char* kOrderName = "masked_embedding.token_ordering";
  const int64_t vocabulary = drafter.head.shape[0];
  drafter.clusters = config.size("num_centroids", 2048);
  drafter.kept_clusters = config.size("centroid_intermediate_top_k", 32);
  if (vocabulary % drafter.clusters != 0) config.refuse("num_centroids", "does not divide `vocab_size`");
  if (drafter.kept_clusters > drafter.clusters)
    config.refuse("centroid_intermediate_top_k", "is larger than `num_centroids`");
  const Linear centroids =
      root.linear("masked_embedding.centroids", drafter.clusters, drafter.tower.hidden_size());
  std::get<DraftOutput>(drafter.tower.output).projections.push_back(centroids);

  if (weights.is_assumed()) return;
  const auto order = weights.tensors().find(kOrderName);
  if (order == weights.tensors().end() || element_count(order->second.shape) != vocabulary)
    fail("{} has no tensor {} of {} ids", weights.folder().string(), kOrderName, vocabulary);
  drafter.token_order = order->second;
}

}  // namespace

DrafterSpec describe_drafter(const Config& config, const WeightFiles& weights, const Config& target_config,
                             const Tower& target) {
  refuse_unsupported_drafter(config, target_config);
  const Config text = text_config(config);
  const int64_t backbone = config.size("backbone_hidden_size", 1536);
  const int64_t vocabulary = text.size("vocab_size", 262144);
  require_fit(config, "backbone_hidden_size", backbone, target.hidden_size(), "hidden size");
  require_fit(text, "vocab_size", vocabulary, target.vocabulary_size(), "vocabulary");

  const int64_t hidden = text.size("hidden_size", 2304);
  const int64_t layers = text.size("num_hidden_layers", 30);
  const Activation activation = read_activation(text, "hidden_activation", "gelu_pytorch_tanh");
  const double epsilon = text.positive("rms_norm_eps", 1e-6);
  const Module root(weights, "", epsilon);
  const Module model = root / "model";

  DrafterSpec drafter{.tower = {.name = "drafter",
                                .input = FeatureInput{root.linear("pre_projection", hidden, 2 * backbone)},
                                .final_norm = model.norm("norm", hidden),
                                .output = DraftOutput{{root.linear("post_projection", backbone, hidden)}}}};
  for (int64_t index = 0; index < layers; ++index) {
    const Module module = model.layer(index);
    const std::string type = gemma4_layer_type(text, index, layers);
    Attention attention =
        gemma4_attention(text, module / "self_attn", type, index, /*owns_cache=*/false, hidden);
    attention.cache_layer = borrowed_layer(text, attention, target);
    Layer& layer = drafter.tower.layers.emplace_back();
    layer.mixer = std::move(attention);
    layer.feed_forward = (module / "mlp").gated_mlp(hidden, text.size("intermediate_size", 9216), activation);
    read_gemma_norms(module, hidden, layer);
    layer.scale = module.scalar("layer_scalar");
  }

  Tower with_head;
  read_embedding_and_head(weights, model, {vocabulary, hidden}, config.flag("tie_word_embeddings", true),
                          with_head);
  drafter.head = with_head.head().weight;
  if (config.flag("use_ordered_embeddings", false)) read_clusters(config, weights, root, drafter);
  if (drafter.tower.output_size() > bundle::kLongestAxis) config.refuse("num_centroids", "is too large");
  return drafter;
}

}  // namespace hexane::families
