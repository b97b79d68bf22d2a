// What all the stages of a bundle share: its manifest, its embedding tables and the back end.
#pragma once

#include <optional>

#include "bundle/draft_table.h"
#include "bundle/embedding_table.h"
#include "engine/buffers.h"
#include "text/text_codec.h"

namespace hexane::engine {

/// Reads a bundle's manifest, and checks that each file is there and has its recorded size.
bundle::Manifest read_checked_manifest(const fs::path& folder);

backend::PackageFile package_file(const fs::path& folder, const bundle::Manifest& manifest,
                                  const bundle::Package& package);

/// The bundle's tokenizer and template, if it has them. A file that the manifest does not list is left out,
/// with a warning.
std::optional<text::TextCodec> read_codec(const fs::path& folder, const bundle::Manifest& manifest,
                                          const ModelOptions& options);

struct OpenBundle {
  /// If `given_runtime` is null, the options choose the back end. One that is given is used as it is, with no
  /// self-check. No function is loaded yet.
  OpenBundle(fs::path given_folder, ModelOptions given_options,
             std::unique_ptr<backend::Runtime> given_runtime);

  Memory memory() const { return {*runtime, !options.skip_memory_check}; }
  /// Throws if the folder now holds other weights, which the sessions' keys and values would not match.
  void require_unchanged() const;
  bool is_unchanged() const;

  fs::path folder;
  ModelOptions options;
  bundle::Manifest manifest;  ///< With the head that the options chose.
  std::unique_ptr<backend::Runtime> runtime;
  bool checks_itself;           ///< Whether what Core ML loads is checked against the bundle's recording.
  std::string manifest_sha256;  ///< Of the file as it was opened. It is set only with `checks_itself`.
  std::vector<bundle::EmbeddingTable> tables;
  bundle::DraftTable draft_table;  ///< It is empty if the bundle has none.
};

}  // namespace hexane::engine
