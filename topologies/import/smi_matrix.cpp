#include "topologies/import/smi_matrix.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/import/dumps.hpp"

namespace fabricast {
namespace {

/// In lower case, without the terminal's underlining, whose escape character a paste may lose.
std::vector<std::string> tokens_of(std::string_view line) {
  std::string plain = lower_case(line);
  for (std::size_t at = plain.find('['); at != std::string::npos; at = plain.find('[', at + 1)) {
    const auto end = plain.find_first_not_of("0123456789;", at + 1);
    if (end != std::string::npos && plain[end] == 'm') {
      plain.replace(at, end - at + 1, end - at + 1, ' ');
    }
  }
  const auto pieces = words(plain, " \t\r|*`\";^[\x1b");
  return {pieces.begin(), pieces.end()};
}

/// 3 for "gpu3" with the prefix "gpu".
std::optional<int> numbered(std::string_view token, std::string_view prefix) {
  if (!token.starts_with(prefix) || token.size() == prefix.size() ||
      token.size() > prefix.size() + 3 ||
      token.find_first_not_of("0123456789", prefix.size()) != std::string_view::npos) {
    return std::nullopt;
  }
  return std::stoi(std::string(token.substr(prefix.size())));
}

std::optional<SmiCell> cell_of(std::string_view token) {
  constexpr std::array<std::pair<std::string_view, SmiRelation>, 7> labels{
      {{"x", SmiRelation::self},
       {"pix", SmiRelation::pix},
       {"pxb", SmiRelation::pxb},
       {"phb", SmiRelation::phb},
       {"node", SmiRelation::node},
       {"sys", SmiRelation::sys},
       {"soc", SmiRelation::sys}}};
  for (const auto& [label, relation] : labels) {
    if (token == label) {
      return SmiCell{relation};
    }
  }
  const auto links = numbered(token, "nv");
  return links > 0 ? std::optional(SmiCell{SmiRelation::nvlink, *links}) : std::nullopt;
}

using Tokens = std::vector<std::string>;

/// Where a row's GPU is named. Anything before it is a prompt or a log's prefix.
Tokens::const_iterator row_start(const Tokens& tokens) {
  return std::ranges::adjacent_find(tokens, [](const std::string& name, const std::string& next) {
    return numbered(name, "gpu") && cell_of(next);
  });
}

std::vector<SmiCell> cells_of(const Tokens& tokens) {
  std::vector<SmiCell> cells;
  for (auto token = row_start(tokens) + 1; token != tokens.end() && cell_of(*token); ++token) {
    cells.push_back(*cell_of(*token));
  }
  return cells;
}

SmiRow read_row(const Tokens& tokens, const std::string& place) {
  SmiRow row{.cells = cells_of(tokens)};
  auto token = row_start(tokens) + 1 + std::ssize(row.cells);
  for (std::string* column : {&row.cpu_affinity, &row.numa_affinity, &row.gpu_numa_id}) {
    if (token == tokens.end()) {
      break;
    }
    if (*token != "n/a" && token->find_first_not_of("0123456789,-") != std::string::npos) {
      throw InputError(place,
                       fmt::format("cannot read the cell {}; expected X, NV#, PIX, PXB, PHB, "
                                   "NODE or SYS, and then the affinities",
                                   in_quotes(*token)));
    }
    *column = *token == "n/a" ? "" : *token;
    ++token;
  }
  return row;
}

/// `topo -p2p` prints a table whose first row also starts with "GPU0 X".
bool is_of_peer_table(const Tokens& tokens) {
  const auto start = row_start(tokens);
  return tokens.end() - start > 2 && (start[2] == "ok" || start[2].ends_with("ns"));
}

void check_matrix(const std::vector<SmiRow>& rows, std::size_t columns, const std::string& file) {
  if (rows.empty()) {
    throw InputError(file, "expected the rows of 'nvidia-smi topo -m', like 'GPU0 X PIX SYS'");
  }
  const auto fail = [&](const SmiRow& row, const std::string& cause) {
    throw InputError(fmt::format("{}:{}", file, row.line),
                     cause + "; paste the whole output of 'nvidia-smi topo -m', unfolded");
  };
  if (rows.size() < columns) {
    fail(rows.back(), fmt::format("the table has {} GPUs but only {} rows", columns, rows.size()));
  }
  for (std::size_t a = 0; a < rows.size(); ++a) {
    if (rows[a].cells.size() < rows.size() || rows[a].cells.size() != rows[0].cells.size()) {
      fail(rows[a], fmt::format("the row of GPU{} has {} cells, not {}", a, rows[a].cells.size(),
                                std::max(rows.size(), rows[0].cells.size())));
    }
    for (std::size_t b = 0; b <= a; ++b) {
      if (rows[a].cells[b] != rows[b].cells[a] ||
          (rows[a].cells[b].relation == SmiRelation::self) != (a == b)) {
        fail(rows[a], fmt::format("the cell of GPU{} and GPU{} contradicts the others", a, b));
      }
    }
  }
}

}  // namespace

std::vector<SmiRow> read_smi_matrix(std::string_view text, const std::string& file,
                                    Warnings& warnings) {
  std::vector<SmiRow> rows;
  std::size_t columns = 0;
  int line = 0;
  bool past_first_table = false;
  for (const std::string_view written : split(text, '\n')) {
    const std::string place = fmt::format("{}:{}", file, ++line);
    const Tokens tokens = tokens_of(written);
    const auto start = row_start(tokens);
    if (start == tokens.end()) {
      const auto gpus = std::ranges::count_if(
          tokens, [](const std::string& token) { return numbered(token, "gpu").has_value(); });
      columns = rows.empty() && gpus > 1 ? gpus : columns;
      continue;
    }
    const int gpu = *numbered(*start, "gpu");
    if (gpu == 0 && is_of_peer_table(tokens)) {
      continue;
    }
    past_first_table = past_first_table || (gpu == 0 && !rows.empty());
    if (past_first_table && (gpu >= std::ssize(rows) || cells_of(tokens) != rows[gpu].cells)) {
      warnings.add(place +
                   ": a second table differs from the first, which alone is read; give each server "
                   "a file of its own");
      break;
    }
    if (past_first_table) {
      continue;
    }
    if (gpu != std::ssize(rows)) {
      throw InputError(place, fmt::format("the row of GPU{} is missing; paste the whole output of "
                                          "'nvidia-smi topo -m'",
                                          rows.size()));
    }
    rows.push_back(read_row(tokens, place));
    rows.back().line = line;
  }
  check_matrix(rows, columns, file);
  return rows;
}

bool is_smi_topology(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const Tokens tokens = tokens_of(line);
    return row_start(tokens) != tokens.end();
  });
}

}  // namespace fabricast
