// `hexane inspect`: prints the prediction for a model, and may write it as a page too.
#include "base/replace_file.h"
#include "cli/console.h"
#include "hexane/inspect.h"

namespace hexane::cli {
namespace {

InspectReport inspect_with_progress(const Arguments& arguments) {
  ProgressDisplay display;
  InspectOptions options{.chip = arguments.chip,
                         .function = arguments.function,
                         .widths = arguments.load.widths,
                         .with_ops = arguments.with_ops,
                         .with_html = arguments.html.has_value(),
                         .convert = arguments.convert,
                         .devices = arguments.devices,
                         .encodings = arguments.encodings,
                         .tokens_per_pass = arguments.tokens_per_pass};
  options.convert.progress = display.callback();
  return hexane::inspect(arguments.model, options);
}

// True unless the path holds something of the user's. An empty file and an earlier report may be replaced.
bool may_write_page(const fs::path& path) {
  constexpr size_t kLargestPage = 100'000'000;
  if (!is_file(path) || fs::file_size(path) == 0) return true;
  if (fs::file_size(path) > kLargestPage) return false;
  return read_file(path).find("<meta name=generator content=Hexane>") != std::string::npos;
}

}  // namespace

void inspect(const Arguments& arguments) {
  std::optional<FileReplacement> page;
  if (arguments.html) {
    page.emplace(*arguments.html);
    if (!arguments.convert.force && !may_write_page(*arguments.html)) {
      fail("{} already exists and is no report of Hexane's; choose another name, or pass --force",
           *arguments.html);
    }
  }
  const InspectReport report = inspect_with_progress(arguments);
  if (page) {
    page->append(bytes_of(with_flags(report.html)));
    page->commit();
  }
  if (arguments.json) {
    print(report.json + "\n");
  } else {
    print(with_flags(report.text));
  }
  if (arguments.strict && report.has_error) throw CheckFailed();
}

}  // namespace hexane::cli
