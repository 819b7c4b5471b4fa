#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/fabric_drawing.hpp"
#include "tools/render/fabric_labels.hpp"

namespace fabricast {
namespace {

std::string dot_string(std::string_view text) {
  std::string spelled = "\"";
  for (const char c : text) {
    spelled.append(c == '"' || c == '\\' || c == '\n' ? "\\" : "").push_back(c == '\n' ? 'n' : c);
  }
  return spelled + '"';
}

}  // namespace

std::string fabric_dot(const Fabric& fabric) {
  const std::vector<Node>& nodes = fabric.nodes();
  std::string text = fmt::format(
      "graph fabric {{\n  label={};\n  labelloc=t;\n  fontname=Helvetica;\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
      "  edge [fontname=Helvetica, fontsize=9];\n",
      dot_string(trim(fabric.spec().name + "\n" + cluster_note(fabric.spec().cluster))));
  for (const Node& node : nodes) {
    text += fmt::format("  {} [label={}, fillcolor=\"{}\"];\n", dot_string(node.name),
                        dot_string(trim(node.name + "\n" + part_name(fabric, node))),
                        fill_of(node.kind));
  }
  for (const Link& link : fabric.links()) {
    // Graphviz puts an edge's first node above its second.
    const bool uplink = nodes[link.a].parent == link.b;
    const bool sideways = !uplink && nodes[link.a].kind == nodes[link.b].kind;
    text += fmt::format("  {} -- {} [label={}, color=\"{}\"{}];\n",
                        dot_string(nodes[uplink ? link.b : link.a].name),
                        dot_string(nodes[uplink ? link.a : link.b].name),
                        dot_string(link_label(link, fabric)), colour_of(link),
                        sideways ? ", constraint=false" : "");
  }
  return text + "}\n";
}

}  // namespace fabricast
