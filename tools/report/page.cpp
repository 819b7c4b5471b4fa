#include "tools/report/page.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/text.hpp"
#include "scenarios/studies/time_shares.hpp"
#include "tools/render/fabric_drawing.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/markup.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

std::string element(std::string_view tag, std::string_view text) {
  return text.empty() ? "" : fmt::format("<{0}>{1}</{0}>\n", tag, escaped(text));
}

std::string_view cell_class(const Rows& rows, std::size_t row, std::size_t column,
                            std::string_view text) {
  if (const auto holds = rows.verdicts.find(row);
      holds != rows.verdicts.end() && column + 1 == rows.header.size()) {
    return !holds->second ? "untold" : *holds->second ? "holds" : "fails";
  }
  const bool is_figure = text.find_first_of("0123456789+-") == 0 &&
                         text.find_first_not_of("0123456789+-.,%() to") == std::string_view::npos;
  // A short id is not broken at its hyphens.
  return is_figure || (text.size() <= 24 && !contains(text, " ")) ? "figure" : "";
}

}  // namespace

Page::Page(Heading heading, Warnings warnings, const std::vector<std::string>& answer)
    : heading_(std::move(heading)),
      warnings_(std::move(warnings)),
      body_(element("h1", heading_.name)) {
  if (!answer.empty()) {
    body_ += "<div class=\"answer\">\n";
    paragraph(answer.front());
    list({answer.begin() + 1, answer.end()});
    body_ += "</div>\n";
  }
  paragraph(heading_.about);
  body_ += "<div class=\"aside\">\n";
  paragraph(join(
      concatenated({{"These figures are simulated, not measured."}, heading_.assumptions}), " "));
  if (const std::vector<std::string>& all = warnings_.messages(); !all.empty()) {
    paragraph(fmt::format("Warning: {}.{}", all.front(),
                          all.size() > 1 ? " More are in the details." : ""));
  }
  paragraph(
      "An 80% interval is the range in which the real figure should fall four times out of five. A "
      "token is about three quarters of a word, and concurrency is the number of users served at "
      "once.");
  body_ += "</div>\n";
}

void Page::section(std::string_view title, std::string_view introduction) {
  body_ += fmt::format("<header>{}{}</header>\n", element("h2", title), element("p", introduction));
}

void Page::paragraph(std::string_view text) { body_ += element("p", text); }

void Page::list(const std::vector<std::string>& items) {
  if (items.empty()) {
    return;
  }
  body_ += "<ul>\n";
  for (const std::string& item : items) {
    body_ += element("li", item);
  }
  body_ += "</ul>\n";
}

void Page::code(std::string_view text) { body_ += element("pre", text); }

void Page::measurements(const std::vector<NextMeasurement>& next) {
  if (!next.empty()) {
    section("What to measure next", "Ask the vendor to run this, and calibrate on its output.");
    code(measurement_lines(next));
  }
}

void Page::start_details() {
  body_ += R"(<input type="checkbox" id="details"><label for="details">Print the details below )"
           "too</label>\n";
}

void Page::table(const Rows& rows) {
  body_ += "<div class=\"wide\"><table>\n<thead><tr>";
  for (const std::string& title : rows.header) {
    body_ += fmt::format("<th>{}</th>", escaped(title));
  }
  body_ += "</tr></thead>\n";
  for (std::size_t index = 0; index < rows.body.size(); ++index) {
    std::vector<std::string> row = rows.body[index];
    if (row.size() == 1) {
      body_ += fmt::format("<tr class=\"note\"><td colspan=\"{}\">{}</td></tr>\n",
                           rows.header.size(), escaped(row.front()));
      continue;
    }
    row.resize(rows.header.size());
    body_ += rows.stressed.contains(index) ? "<tr class=\"stressed\">" : "<tr>";
    for (const std::string& cell : row) {
      body_ += fmt::format(R"(<td class="{}">{}</td>)",
                           cell_class(rows, index, &cell - row.data(), cell), escaped(cell));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::figure(std::string_view svg, std::string_view caption, bool small) {
  body_ += fmt::format("<figure{}>\n{}{}</figure>\n", small ? R"( class="small")" : "", svg,
                       element("figcaption", caption));
}

void Page::fabric(const FabricSpec& spec, double communication_share,
                  const Bottleneck& bottleneck) {
  const std::string limit = fmt::format(
      " It spends {} of its time on the fabric{} <b>{}</b>.", percent(communication_share),
      communication_share > 0 ? ", where the limit is" : ", and is limited by",
      escaped(bottleneck_text(bottleneck)));
  body_ += fmt::format(
      "<figure class=\"fabric\">\n{}<figcaption><b>{}</b>: {}.{}</figcaption></figure>\n",
      fabric_svg(Fabric(spec), bottleneck), escaped(title_of(spec)), escaped(parts_text(spec)),
      bottleneck.kind == Bottleneck::Kind::none ? "" : limit);
}

void Page::assumptions(const std::vector<std::string>& more) {
  section("Assumptions");
  list(concatenated({heading_.assumptions, more}));
}

std::string Page::finish() {
  if (!warnings_.messages().empty()) {
    body_ += element("h3", "The simulator's warnings");
    list(warnings_.messages());
  }
  body_ += element("h3", "Method");
  paragraph(
      "fabricast replays each message between GPUs over the links of the fabric, and runs the "
      "serving engine's scheduler request by request, or the trainer's step layer by layer. Its "
      "parameters belong to parts and software, and are fitted to public measurements of other "
      "machines. Intervals "
      "come from its errors on those machines and from how well each part is known; errors that "
      "two systems share cancel when they are compared. Before a large order, measure a loaned "
      "system and calibrate on it.");
  // The policy keeps the page from loading or running anything, whatever text it holds.
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}<style>
{}</style>
</head>
<body>
{}</body>
</html>
)",
      element("title", heading_.name), embedded_text("tools/report/report.css"), body_);
}

StackedBar time_bar(const TimeShares& shares, double length, StackedBar labels) {
  for (const TimeSharePart& part : time_share_parts) {
    labels.lengths.push_back(shares.*part.share * length);
  }
  return labels;
}

std::string draw_time_bars(const std::vector<StackedBar>& bars) {
  std::vector<std::string> names(time_share_parts.size());
  std::ranges::transform(time_share_parts, names.begin(), &TimeSharePart::name);
  return draw_stacked_bars(names, bars);
}

}  // namespace fabricast
