// Ops that multiply matrices: conv, linear and matmul.
#include <algorithm>
#include <cstring>

#include "backend/cpu/planner.h"
#include "mil/type_rules.h"

namespace hexane::cpu {
namespace {

// The kernels take this many rows of the weights together.
constexpr int64_t kRowGroup = 16;

// Calls work(first, end) over the rows of a weight matrix. The ranges shrink towards the end: long ones keep
// each thread's reads sequential, and short ones let the threads finish together.
class RowRanges {
 public:
  RowRanges(int64_t rows, int64_t work_per_row, int threads) {
    const int64_t shortest = round_up(divide_up(4 * kElementsPerTask, work_per_row), kRowGroup);
    while (ends_.back() < rows) {
      const int64_t share = round_up((rows - ends_.back()) / (2 * threads), kRowGroup);
      ends_.push_back(std::min(rows, ends_.back() + std::max(share, shortest)));
    }
  }

  template <typename Work>
  void run(ThreadPool& pool, const Work& work) const {
    pool.for_each(std::ssize(ends_) - 1, [&](int64_t task, int) { work(ends_[task], ends_[task + 1]); });
  }

 private:
  std::vector<int64_t> ends_ = {0};
};

// The engine pads a step by repeating its last item. This counts the tokens without those repeats, so that a
// wide call with few items costs little more than a narrow one.
int64_t count_without_repeats(const float* x, int64_t tokens, int64_t columns) {
  const auto repeats_previous = [&](int64_t token) {
    return std::memcmp(x + token * columns, x + (token - 1) * columns, columns * sizeof(float)) == 0;
  };
  int64_t count = tokens;
  while (count > 1 && repeats_previous(count - 1)) --count;
  return count;
}

// Gives the tokens from `count` on the results of the one before them, in the rows from `first` to `end`.
void repeat_last_result(float* out, int64_t count, int64_t tokens, int64_t rows, int64_t first, int64_t end) {
  const float* last = out + (count - 1) * rows;
  for (int64_t token = count; token < tokens; ++token)
    std::copy(last + first, last + end, out + token * rows + first);
}

// The storage of quantised tokens starts with their QuantizedTokens, and their data follows it.
const QuantizedTokens& quantized_tokens(const Frame& frame, const View& storage) {
  return *frame.data<QuantizedTokens>(storage);
}

// Rounds each token's `columns` activations to the 8-bit form that the integer kernels take.
View plan_quantize(Planner& planner, const View& x, int64_t columns, bool in_pairs) {
  const int64_t tokens = x.count() / columns;
  const int64_t bytes = kAlignment + tokens * planner.plan().kernels().quantized_bytes(columns, in_pairs);
  // The plan has no element type for these bytes, so they are declared as floats.
  View out = planner.plan().temporary({bytes / 4}, {0});
  planner.plan().add_step({x}, out, [=](const Frame& frame) {
    const int64_t count = count_without_repeats(frame.data(x), tokens, columns);
    const QuantizedTokens quantized{frame.data<std::byte>(out) + kAlignment, count};
    *frame.data<QuantizedTokens>(out) = quantized;
    for_each_range(frame.pool, count, columns, [&](int64_t first, int64_t end) {
      for (int64_t t = first; t < end; ++t)
        frame.kernels.quantize(frame.data(x) + t * columns, columns, in_pairs, t, quantized);
    });
  });
  return out;
}

// Multiplies fp32 activations by the weights' rows from `first` to `end`. `product` has the activations, and
// says where the results of row 0 go. Compressed weights are expanded a few rows at a time.
void project_exactly(const Kernels& kernels, const Matrix& matrix, const Product<float>& product,
                     int64_t first, int64_t end) {
  const int64_t columns = matrix.columns;
  if (matrix.halves != nullptr) {
    kernels.dot_halves({.a = product.a,
                        .a_stride = columns,
                        .b = matrix.halves + first * columns,
                        .b_stride = columns,
                        .c = product.c + first,
                        .c_stride = product.c_stride,
                        .m = product.m,
                        .n = end - first,
                        .k = columns});
    return;
  }
  thread_local std::vector<float> expanded;
  for (int64_t row = first; row < end; row += kRowGroup) {
    Product<float> part = product;
    part.c += row;
    part.n = std::min(kRowGroup, end - row);
    expanded.resize(std::max<size_t>(expanded.size(), kRowGroup * columns));
    for (int64_t i = 0; i < part.n; ++i) matrix.expand(row + i, &expanded[i * columns]);
    part.b = expanded.data();
    kernels.dot_floats(part);
  }
}

// Drops the last two axes, which leaves a view of each matrix's first element, and broadcasts it to `batch`.
View matrix_starts(View view, const Shape& batch) {
  const int64_t batch_rank = view.rank() - 2;
  view.shape.resize(batch_rank);
  view.strides.resize(batch_rank);
  return view.broadcast(batch);
}

// Plans a times the transpose of b over the last two axes, with the axes before them broadcast.
View plan_dot(Planner& planner, const View& given_a, const View& given_b, const Shape& shape) {
  const View a = planner.dense(given_a, row_major(given_a.rank()));
  const View b = planner.dense(given_b, row_major(given_b.rank()));
  View out = planner.plan().temporary(shape, row_major(std::ssize(shape)));
  const int64_t m = shape.end()[-2];
  const int64_t n = shape.back();
  const int64_t k = a.shape.back();
  const Shape batch(shape.begin(), shape.end() - 2);
  const int64_t matrices = element_count(batch);
  const StridedLoop loop({matrix_starts(out, batch), matrix_starts(a, batch), matrix_starts(b, batch)});
  const RowRanges ranges(n, m * k, planner.plan().threads());
  planner.plan().add_step({a, b}, out, [=](const Frame& frame) {
    ranges.run(frame.pool, [&](int64_t first, int64_t end) {
      for (int64_t i = 0; i < matrices; ++i) {
        const auto [out_start, a_start, b_start] = loop.offsets_of(i);
        frame.kernels.dot_floats({.a = frame.data(a) + a_start,
                                  .a_stride = k,
                                  .b = frame.data(b) + b_start + first * k,
                                  .b_stride = k,
                                  .c = frame.data(out) + out_start + first,
                                  .c_stride = n,
                                  .m = m,
                                  .n = end - first,
                                  .k = k});
      }
    });
  });
  return out;
}

// Plans a linear layer or a 1x1 convolution. `axis` of x holds the features.
View plan_projection(Planner& planner, const mil::Operands& op, int64_t axis) {
  const Shape& shape = op.operation().outputs[0].type.shape;
  const Order order = with_innermost(row_major(std::ssize(shape)), {axis});
  const mil::Argument& input = op.argument("x");
  const View x = planner.derived(input, fmt::format("features on {}", axis),
                                 [&] { return planner.dense(planner.floats(input), order); });
  const int64_t columns = x.shape[axis];
  const int64_t rows = shape[axis];
  const int64_t tokens = x.count() / columns;

  const std::shared_ptr<const Matrix> matrix = planner.matrices().find(op.argument("weight"), op.scope());
  if (!matrix) {
    // Weights that cannot be read in place are expanded to fp32.
    const View weight =
        planner.dense(planner.floats(op.argument("weight")), row_major(op.type("weight").rank()));
    const View out = plan_dot(planner, *x.transposed(order).reshaped({tokens, columns}),
                              *weight.reshaped({rows, columns}), {tokens, rows});
    return {out.storage, out.element, shape, dense_strides(shape, order)};
  }
  const RowRanges ranges(rows, columns * tokens, planner.plan().threads());
  if (matrix->integers && planner.precision() == Precision::kFast) {
    // Projections of the same input, such as queries, keys and values, quantise it only once.
    const bool in_pairs = matrix->integers->bits <= kWidestPairedIndex;
    const std::string kind = fmt::format("quantised on {}, in pairs: {}", axis, in_pairs);
    const View quantized =
        planner.derived(input, kind, [&] { return plan_quantize(planner, x, columns, in_pairs); });
    View out = planner.plan().temporary(shape, order);
    planner.plan().add_step({quantized}, out, [=](const Frame& frame) {
      const QuantizedTokens& distinct = quantized_tokens(frame, quantized);
      ranges.run(frame.pool, [&](int64_t first, int64_t end) {
        frame.kernels.project(*matrix->integers, first, end, distinct, frame.data(out));
        repeat_last_result(frame.data(out), distinct.count, tokens, rows, first, end);
      });
      matrix->release_pages();
    });
    return out;
  }
  View out = planner.plan().temporary(shape, order);
  planner.plan().add_step({x}, out, [=](const Frame& frame) {
    const Product<float> product{.a = frame.data(x),
                                 .a_stride = columns,
                                 .b = nullptr,
                                 .b_stride = columns,
                                 .c = frame.data(out),
                                 .c_stride = rows,
                                 .m = count_without_repeats(frame.data(x), tokens, columns),
                                 .n = rows,
                                 .k = columns};
    ranges.run(frame.pool, [&](int64_t first, int64_t end) {
      project_exactly(frame.kernels, *matrix, product, first, end);
      repeat_last_result(frame.data(out), product.m, tokens, rows, first, end);
    });
    matrix->release_pages();
  });
  return out;
}

// Returns the row-major index of the input position under one tap of the kernel, or -1 in the padding.
int64_t position_under(const std::vector<mil::ConvAxis>& axes, int64_t output, int64_t tap) {
  int64_t position = 0;
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t at =
        output % axis->output * axis->stride + tap % axis->kernel * axis->dilation - axis->pad_before;
    if (at < 0 || at >= axis->input) return -1;
    position += at * stride;
    stride *= axis->input;
    output /= axis->output;
    tap /= axis->kernel;
  }
  return position;
}

// Plans any convolution by im2col: the inputs of each output position are gathered into a row, which leaves a
// batched matrix product.
View plan_general_conv(Planner& planner, const mil::Operands& op, const std::vector<mil::ConvAxis>& axes) {
  const Shape& shape = op.operation().outputs[0].type.shape;
  const Order order = row_major(std::ssize(shape));
  const View x = planner.dense(planner.floats(op.argument("x")), order);
  const View weight = planner.dense(planner.floats(op.argument("weight")), order);
  const int64_t groups = op.integer("groups");
  const int64_t channels = weight.shape[1];
  const int64_t taps = weight.count() / weight.shape[0] / channels;
  const int64_t inputs = x.count() / x.shape[0] / x.shape[1];
  const int64_t outputs = element_count(shape) / shape[0] / shape[1];

  const View patches = planner.plan().temporary({shape[0], groups, outputs, channels * taps}, row_major(4));
  const int64_t patch_count = shape[0] * groups * outputs;
  planner.plan().add_step({x}, patches, [=](const Frame& frame) {
    for_each_range(frame.pool, patch_count, channels * taps, [&](int64_t first, int64_t end) {
      for (int64_t patch = first; patch < end; ++patch) {
        const float* image = frame.data(x) + patch / outputs * channels * inputs;
        float* row = frame.data(patches) + patch * channels * taps;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t at = position_under(axes, patch % outputs, tap);
          for (int64_t c = 0; c < channels; ++c) row[c * taps + tap] = at < 0 ? 0 : image[c * inputs + at];
        }
      }
    });
  });
  const View filters = *weight.reshaped({groups, shape[1] / groups, channels * taps});
  return *plan_dot(planner, filters, patches, {shape[0], groups, shape[1] / groups, outputs}).reshaped(shape);
}

View plan_conv(Planner& planner, const mil::Operands& op) {
  const std::vector<mil::ConvAxis> axes = mil::conv_axes(op);
  const bool is_pointwise = std::ranges::all_of(axes, [](const mil::ConvAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.output == axis.input;
  });
  if (!is_pointwise) return plan_general_conv(planner, op, axes);
  if (const std::optional<View> rotated = plan_rotation(planner, op)) return *rotated;
  if (op.integer("groups") != 1) return plan_general_conv(planner, op, axes);
  return plan_projection(planner, op, 1);
}

View with_bias(Planner& planner, const mil::Operands& op, const View& x, int64_t axis) {
  if (!op.has("bias")) return x;
  Shape shape(x.rank(), 1);
  shape[axis] = x.shape[axis];
  return plan_binary(planner, "add", x, *planner.floats(op.argument("bias")).reshaped(shape), x.shape);
}

View plan_matmul(Planner& planner, const mil::Operands& op) {
  const Shape& result = op.operation().outputs[0].type.shape;
  Shape shape = result;
  View a = planner.floats(op.argument("x"));
  if (a.rank() == 1) {
    // A vector is one row, whose axis the result lacks.
    a = *a.reshaped({1, a.count()});
    shape.insert(shape.end() - 1, 1);
  } else if (op.flag("transpose_x")) {
    a = a.with_last_axes_swapped();
  }
  View b = planner.floats(op.argument("y"));
  // With an inner size of 1 there is nothing to sum, and the product is a broadcast multiplication.
  if (a.shape.back() == 1 && shape == result) {
    if (op.flag("transpose_y")) b = b.with_last_axes_swapped();
    return plan_binary(planner, "mul", a, b, shape);
  }
  // `plan_dot` takes its right side transposed.
  if (!op.flag("transpose_y")) b = b.with_last_axes_swapped();
  View product = plan_dot(planner, a, b, shape);
  if (shape == result) return product;
  return *product.reshaped(result);
}

}  // namespace

Results plan_product_op(Planner& planner, const mil::Operands& op) {
  const std::string& type = op.operation().type;
  if (type == "conv") return {with_bias(planner, op, plan_conv(planner, op), 1)};
  if (type == "matmul") return {plan_matmul(planner, op)};
  if (type != "linear") return {};
  const int64_t axis = op.type("x").rank() - 1;
  return {with_bias(planner, op, plan_projection(planner, op, axis), axis)};
}

}  // namespace hexane::cpu
