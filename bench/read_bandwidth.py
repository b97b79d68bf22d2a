"""Prints the GB/s at which some threads read a buffer far larger than the processor's caches.

Example: python bench/read_bandwidth.py 2
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

# A loop that prefetches reads up to half as fast again as NumPy does, so this needs a compiler.
SOURCE = r"""
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

using Line = int __attribute__((vector_size(64)));
constexpr size_t kLines = (size_t{1} << 30) / sizeof(Line);
constexpr size_t kLinesAhead = 32;

void read_lines(const Line* lines, size_t count) {
  Line sum{};
  for (size_t i = 0; i < count; ++i) {
    __builtin_prefetch(lines + i + kLinesAhead);
    sum += lines[i];
  }
  [[maybe_unused]] volatile Line kept = sum;
}

int main(int, char** arguments) {
  const size_t threads = std::atoi(arguments[1]);
  const std::vector<Line> lines(kLines + kLinesAhead, Line{1});
  double fastest = 1e9;
  for (int pass = 0; pass < 6; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> readers;
    for (size_t i = 0; i < threads; ++i)
      readers.emplace_back(read_lines, &lines[i * (kLines / threads)], kLines / threads);
    for (std::thread& reader : readers) reader.join();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, taken.count());
  }
  std::printf("%f\n", kLines * sizeof(Line) / fastest / 1e9);
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("threads", type=int)
    threads = parser.parse_args().threads
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder) / "read")
        compiler = ["c++", "-std=c++20", "-O3", "-march=native", "-pthread", "-x", "c++", "-", "-o", program]
        subprocess.run(compiler, input=SOURCE, text=True, check=True)
        subprocess.run([program, str(threads)], check=True)


if __name__ == "__main__":
    main()
