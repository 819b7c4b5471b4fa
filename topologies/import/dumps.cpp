#include "topologies/import/dumps.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace fabricast {
namespace {

bool is_nccl_topology(std::string_view text) {
  return contains(text, "<system") && contains(text, "<cpu");
}

bool is_hwloc(std::string_view text) {
  return contains(text, "<topology") && contains(text, "<object");
}

/// A terminal's codes are ESC [, some numbers and a letter.
std::string without_colours(std::string_view text) {
  std::string plain;
  for (auto at = text.find("\x1b["); at != std::string_view::npos; at = text.find("\x1b[")) {
    plain += text.substr(0, at);
    const auto letter = text.find_first_not_of("0123456789;", at + 2);
    text.remove_prefix(std::min(letter, text.size() - 1) + 1);
  }
  return plain += text;
}

struct Reader {
  bool (*recognises)(std::string_view);
  DetectedMachine (*read)(std::string_view, const std::string&);
};

/// In the order of DumpKind, which decides where one paste holds several.
constexpr std::array readers{Reader{is_nccl_topology, read_nccl_topology},
                             Reader{is_smi_topology, read_smi_topology},
                             Reader{is_hwloc, read_hwloc},
                             Reader{is_amd_topology, read_amd_topology},
                             Reader{is_lspci_tree, read_lspci},
                             Reader{is_lspci_list, read_lspci}};

}  // namespace

std::optional<DumpKind> detect_dump(std::string_view text) {
  constexpr std::size_t looked_at = 1 << 18;
  const std::string start = without_colours(text.substr(0, looked_at));
  // Probe output is JSON that quotes a dump.
  if (trim(start).starts_with('{')) {
    return std::nullopt;
  }
  for (std::size_t kind = 0; kind < readers.size(); ++kind) {
    if (readers[kind].recognises(start)) {
      return static_cast<DumpKind>(kind);
    }
  }
  return std::nullopt;
}

DetectedMachine read_dump(DumpKind kind, std::string_view text, const std::string& file) {
  return readers.at(static_cast<std::size_t>(kind)).read(without_colours(text), file);
}

}  // namespace fabricast
