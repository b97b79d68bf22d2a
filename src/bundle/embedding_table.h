// Reads the rows of an embedding table, which the host looks up since the Neural Engine cannot gather.
#pragma once

#include "base/packed_matrix.h"
#include "bundle/manifest.h"

namespace hexane::bundle {

/// In each shard: the rows, as fp16 or as integers; and for integers, their scales. See base/packed_matrix.h.
constexpr const char* kRowsTensor = "rows";
constexpr const char* kScalesTensor = "scales";

/// Reads rows from disk as they are needed. It maps the shards only if asked, because iOS refuses large
/// mappings.
class EmbeddingTable {
 public:
  EmbeddingTable(const fs::path& folder, const Table& table, int64_t rows);

  /// The bits of each stored value: 16 for floats, and fewer for integers.
  int bits() const;

  /// Fills `into` from `first_column` on, with every scale applied.
  void read(int64_t row, int64_t first_column, std::span<float> into) const;

  /// Maps the shards into memory. `dot` needs that, since it is called for too many rows to read each from
  /// disk.
  void map();
  /// The dot product of a whole row and `x`, without the table's own scale.
  float dot(int64_t row, std::span<const float> x) const;

  /// Rows that lie one after the other, each with one scale.
  struct Int8Rows {
    const uint8_t* values;
    const float* scales;
  };
  /// The mapped rows, if they are int8 and in one shard.
  std::optional<Int8Rows> int8_rows() const;

 private:
  struct Shard {
    int64_t first_row;
    StoredTensor rows;
    std::optional<PackedMatrix> integers;  ///< Its codes are `rows`.
    std::shared_ptr<const MappedFile> mapped;
  };

  const Shard& shard_of(int64_t row) const;

  std::vector<Shard> shards_;
  float scale_;
};

}  // namespace hexane::bundle
