#include "base/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/half.h"
#include "base/json.h"

namespace hexane {
namespace {

static_assert(std::endian::native == std::endian::little, "every format that Hexane reads is little-endian");

// The limit of the format's own library.
constexpr uint64_t kLargestHeader = 100'000'000;
// Dense models have under 3000.
constexpr size_t kMostTensors = 100'000;

// 0 for a type that `read` cannot convert.
int element_size(std::string_view dtype) {
  if (dtype == "F32") return 4;
  if (dtype == "BF16" || dtype == "F16") return 2;
  if (dtype == "I8" || dtype == "U8") return 1;
  return 0;
}

// 0 for a type that Hexane does not read in any way.
int stored_size(std::string_view dtype) {
  if (dtype == "I32") return 4;
  if (dtype == "I64") return 8;
  return element_size(dtype);
}

std::string read_header(const InputFile& file) {
  const std::string name = file.path().string();
  uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  // In a file of another format, these eight bytes are its signature.
  const std::string_view start(reinterpret_cast<const char*>(&length), sizeof length);
  if (start == "version ") {
    fail("{} is a Git LFS pointer, not the weights; run `git lfs install --local && git lfs pull`", name);
  }
  if (length > kLargestHeader) {
    if (start.starts_with("GGUF")) fail("{} is a GGUF file under another name; use the original model", name);
    if (start.starts_with("PK\3\4") || start.starts_with("\x80\x02"))
      fail("{} is a PyTorch pickle under another name; load it in transformers, and use save_pretrained",
           name);
    fail("{} is not a safetensors file: it claims a header of {} bytes, and the limit is {}", name, length,
         kLargestHeader);
  }
  if (sizeof length + length > file.size()) fail("{} is cut off inside its header; fetch it again", name);
  std::string header(length, '\0');
  file.read(sizeof length, std::as_writable_bytes(std::span(header)));
  return header;
}

void read_stored(const StoredTensor& tensor, int64_t first, std::span<float> into) {
  const auto& [name, dtype, shape, file, offset, edit, packed] = tensor;
  const int size = element_size(dtype);
  HEXANE_CHECK(size != 0 && first >= 0 && first + std::ssize(into) <= element_count(shape));
  if (size == sizeof(float)) {
    file->read(offset + first * size, std::as_writable_bytes(into));
    return;
  }

  // Narrower types go through a buffer, a piece at a time.
  constexpr size_t kPiece = 32768;
  std::array<Half, kPiece> stored;
  for (size_t at = 0; at < into.size(); at += kPiece) {
    const size_t count = std::min(kPiece, into.size() - at);
    file->read(offset + (first + at) * size, std::as_writable_bytes(std::span(stored)).first(count * size));
    float* values = into.data() + at;
    if (dtype == "F16") {
      to_float(stored.data(), values, count);
    } else if (dtype == "BF16") {
      for (size_t i = 0; i < count; ++i) values[i] = bfloat16_to_float(static_cast<uint16_t>(stored[i]));
    } else if (dtype == "U8") {
      std::copy_n(reinterpret_cast<const uint8_t*>(stored.data()), count, values);
    } else {
      std::copy_n(reinterpret_cast<const int8_t*>(stored.data()), count, values);
    }
  }
}

// `entry` is the tensor's object in the header, whose offsets count from `data_start`.
StoredTensor read_tensor_entry(const std::string& name, const Json& entry,
                               const std::shared_ptr<const InputFile>& file, uint64_t data_start) {
  StoredTensor tensor{name, field<std::string>(entry, "dtype"), field<Shape>(entry, "shape"), file};
  const auto range = field<std::vector<int64_t>>(entry, "data_offsets");
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0]) fail("bad offsets {}", to_string(range));
  const uint64_t end = data_start + range[1];
  if (end > file->size())
    fail("the file is cut off: it has {} bytes and needs {}; fetch it again", file->size(), end);
  const uint64_t size = range[1] - range[0];
  if (stored_size(tensor.dtype) != 0 && tensor.byte_size() != size)
    fail("shape {} of {} does not take {} bytes", to_string(tensor.shape), tensor.dtype, size);
  tensor.offset = data_start + range[0];
  return tensor;
}

}  // namespace

bool StoredTensor::is_readable() const { return element_size(dtype) != 0; }

bool StoredTensor::holds_floats() const { return element_size(dtype) > 1; }

uint64_t StoredTensor::byte_size() const { return element_count(shape) * stored_size(dtype); }

void StoredTensor::read(int64_t first, std::span<float> into) const {
  if (file) read_stored(*this, first, into);
  if (edit) edit(first, into);
}

std::vector<int32_t> StoredTensor::integers() const {
  if (dtype != "I32" && dtype != "I64") fail("the tensor {} holds {}, and not I32 or I64", name, dtype);
  std::vector<int32_t> values(element_count(shape));
  if (dtype == "I32") {
    file->read(offset, std::as_writable_bytes(std::span(values)));
    return values;
  }
  std::vector<int64_t> wide(values.size());
  file->read(offset, std::as_writable_bytes(std::span(wide)));
  for (size_t i = 0; i < wide.size(); ++i) {
    if (!std::in_range<int32_t>(wide[i])) fail("the tensor {} holds {}, which is too large", name, wide[i]);
    values[i] = static_cast<int32_t>(wide[i]);
  }
  return values;
}

StoredTensors open_safetensors(const fs::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  const std::string text = read_header(*file);
  const Json header = parse_json(text, "the header of " + path.string());
  if (!header.is_object()) fail("{} is not a safetensors file: its header is no object", path.string());
  if (header.size() - header.count("__metadata__") > kMostTensors)
    fail("{} has more than {} tensors, the limit", path.string(), kMostTensors);
  const uint64_t data_start = sizeof(uint64_t) + text.size();

  StoredTensors tensors;
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    with_context(fmt::format("{}: tensor {}", path.string(), item.key()), [&] {
      tensors.emplace(item.key(), read_tensor_entry(item.key(), item.value(), file, data_start));
    });
  }
  return tensors;
}

std::string safetensors_header(std::span<StoredTensor> tensors) {
  Json header = Json::object();
  uint64_t end = 0;
  for (StoredTensor& tensor : tensors) {
    tensor.offset = end;
    end += tensor.byte_size();
    header[tensor.name] = {
        {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {tensor.offset, end}}};
  }
  std::string text = header.dump();
  // Padding keeps the tensors aligned.
  text.resize(round_up(std::ssize(text), 8), ' ');
  const uint64_t length = text.size();
  text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  for (StoredTensor& tensor : tensors) tensor.offset += text.size();
  return text;
}

}  // namespace hexane
