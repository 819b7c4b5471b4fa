#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scenarios/studies/study_file.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "tools/render/chart.hpp"
#include "tools/report/wording.hpp"

namespace fabricast {

/// One self-contained HTML page, written from top to bottom. All text is escaped.
class Page {
 public:
  /// Starts with the heading's name, the `answer` in a box, and the chief caveats.
  Page(Heading heading, Warnings warnings, const std::vector<std::string>& answer);

  void section(std::string_view title, std::string_view introduction = {});
  void paragraph(std::string_view text);
  void list(const std::vector<std::string>& items);
  /// Lines for a shell.
  void code(std::string_view text);
  /// A row of one cell is a note that spans the table, and belongs to the row above.
  void table(const Rows& rows);
  /// `svg` comes from the drawing code, which escapes its text.
  void figure(std::string_view svg, std::string_view caption = {}, bool small = false);
  /// A fabric with its parts, and the `bottleneck` of a run on it marked.
  void fabric(const FabricSpec& spec, double communication_share, const Bottleneck& bottleneck);
  /// The commands that would narrow the answer, if there are any.
  void measurements(const std::vector<NextMeasurement>& next);
  /// What follows is printed only on request, so that the rest fits two pages.
  void start_details();
  /// Starts the last section with the heading's assumptions and the caller's.
  void assumptions(const std::vector<std::string>& more);

  /// Closes with the warnings and with how the figures were made.
  [[nodiscard]] std::string finish();

 private:
  Heading heading_;
  Warnings warnings_;
  std::string body_;
};

/// One bar of a chart of where the time goes, `length` long in all.
StackedBar time_bar(const TimeShares& shares, double length, StackedBar labels);
std::string draw_time_bars(const std::vector<StackedBar>& bars);

}  // namespace fabricast
