#include "tools/render/fabric_drawing.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "tools/render/fabric_labels.hpp"
#include "tools/render/markup.hpp"

namespace fabricast {
namespace {

constexpr int most_leaves = 40;
constexpr double margin = 20;
constexpr double slot_width = 84;
constexpr double row_height = 104;
constexpr double box_height = 40;
constexpr double first_row = 96;
constexpr std::string_view marked_colour = "#d62728";
constexpr std::string_view note_colour = "#555";

/// The tree hangs from the top with its GPUs in one row, and NVLink runs below them.
class Drawing {
 public:
  Drawing(const Fabric& fabric, const Bottleneck& marked)
      : fabric_(fabric), nodes_(fabric.nodes()), tree_(fabric) {
    find_mark(marked);
    for (const int root : tree_.roots) {
      place(root, 0);
    }
    for (auto& [node, box] : boxes_) {
      box.centre.y = is_leaf_device(node) ? first_row + rows_ * row_height : box.centre.y;
    }
    bottom_ = first_row + rows_ * row_height + box_height / 2;
  }

  std::string finish(std::string_view marked_as) {
    for (const Link* link : tree_.cross_links) {
      draw_cross_link(*link);
    }
    for (const auto& [node, box] : boxes_) {
      if (const Link* uplink = tree_.uplinks[node]) {
        draw_uplink(*uplink);
      }
    }
    for (const auto& [node, box] : boxes_) {
      draw_node(node, box);
    }
    const std::string headline = fabric_headline(fabric_.spec());
    write_line(margin, fabric_.spec().name, {.size = 15, .bold = true});
    write_line(margin + 20, headline, {.colour = note_colour});
    draw_notes(marked_as);
    return svg_.finish(right_ + 2 * margin, bottom_ + margin, headline);
  }

 private:
  struct Box {
    Position centre;
    double width = 0;
  };

  [[nodiscard]] bool is_leaf_device(int node) const {
    return nodes_[node].kind == NodeKind::gpu || nodes_[node].kind == NodeKind::nic;
  }

  void find_mark(const Bottleneck& marked) {
    const auto link = std::ranges::find_if(fabric_.links(), [&](const Link& it) {
      return std::minmax(it.a, it.b) == std::minmax(marked.device.node, marked.towards.node);
    });
    marked_node_ = marked.device.node;
    if (link != fabric_.links().end()) {
      marked_link_ = &*link;
      marked_node_ = link->medium == Medium::network ? link->a : -1;
    }
    marked_name_ = marked.device.node >= 0 ? to_text(marked) : "";
  }

  [[nodiscard]] std::string subtitle(int node) const {
    if (nodes_[node].kind == NodeKind::nic) {
      return "network";
    }
    const int numa_nodes =
        nodes_[node].kind == NodeKind::cpu ? fabric_.spec().cpus[nodes_[node].index].numa_nodes : 1;
    return nodes_[node].kind == NodeKind::gpu
               ? ""
               : part_name(fabric_, nodes_[node]) +
                     (numa_nodes > 1 ? fmt::format(", {} NUMA nodes", numa_nodes) : "");
  }

  /// Takes the next free stretch for a node and all below it.
  void place(int node, int depth) {
    if (leaves_ >= most_leaves) {
      truncated_ = true;
      return;
    }
    const double label =
        std::max(text_width(nodes_[node].name, 13), text_width(subtitle(node), 10));
    const double width = std::max(slot_width - 20, label + 20);
    const double left = right_;
    const std::size_t first_below = order_.size();
    for (const int child : tree_.children[node]) {
      place(child, depth + 1);
    }
    leaves_ += tree_.children[node].empty() ? 1 : 0;
    const double extra = std::max(0.0, std::max(width + 12, slot_width) - (right_ - left));
    for (std::size_t below = first_below; below < order_.size(); ++below) {
      boxes_[order_[below]].centre.x += extra / 2;
    }
    right_ += extra;
    boxes_[node] = {{(left + right_) / 2, first_row + depth * row_height}, width};
    order_.push_back(node);
    rows_ = std::max(rows_, is_leaf_device(node) ? depth : depth + 1);
  }

  void stroke(const Link& link, const std::string& path) {
    const bool marked = &link == marked_link_;
    const double weight = std::min(4.0, 0.9 + 0.7 * std::sqrt(link.count));
    svg_.add(fmt::format(
        R"(<path d="{}" fill="none" stroke="{}" stroke-width="{:.1f}"><title>{}</title></path>)",
        path, marked ? marked_colour : colour_of(link), marked ? 5 : weight,
        escaped(fmt::format("{} - {}: {}", nodes_[link.a].name, nodes_[link.b].name,
                            link_label(link, fabric_)))));
  }

  void label(const Link& link, Position at, std::string_view text, Anchor anchor) {
    svg_.text(at, text,
              {.size = 10,
               .anchor = anchor,
               .colour = &link == marked_link_ ? marked_colour : colour_of(link)});
  }

  void draw_uplink(const Link& link) {
    const Position child = boxes_.at(link.a).centre;
    const Box& parent = boxes_.at(link.b);
    const double reach = parent.width / 2 - 6;
    const double from =
        parent.centre.x + std::clamp((child.x - parent.centre.x) / 8, -reach, reach);
    const double top = child.y - box_height / 2;
    stroke(link, fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}V{:.1f}", from,
                             parent.centre.y + box_height / 2, child.x,
                             parent.centre.y + row_height - box_height / 2 - 32, top));
    label(link, {child.x + 5, top - 20}, link_kind(link, fabric_), Anchor::start);
    label(link, {child.x + 5, top - 8}, rate_label(link.bandwidth), Anchor::start);
  }

  void draw_nvswitch_link(const Link& link) {
    const Position gpu = boxes_.at(link.a).centre;
    const double bar = gpu.y + box_height + 34;
    boxes_[link.b] = {{(margin + right_) / 2, bar}, right_ - margin - 20};
    stroke(link, fmt::format("M{:.1f} {:.1f}V{:.1f}", gpu.x, gpu.y, bar));
    label(link, {gpu.x + 6, gpu.y + box_height / 2 + 17}, rate_label(link.bandwidth),
          Anchor::start);
    bottom_ = std::max(bottom_, bar + box_height / 2);
  }

  [[nodiscard]] bool neighbours(Position a, Position b) const {
    return a.y == b.y && std::ranges::none_of(boxes_, [&](const auto& other) {
             const Position at = other.second.centre;
             return at.y == a.y && at.x > a.x && at.x < b.x;
           });
  }

  void draw_cross_link(const Link& link) {
    if (link.medium == Medium::nvlink) {
      nvlink_labels_[link.count] = link_label(link, fabric_);
    }
    if (nodes_[link.b].kind == NodeKind::nvswitch && boxes_.contains(link.a)) {
      draw_nvswitch_link(link);
      return;
    }
    if (!boxes_.contains(link.a) || !boxes_.contains(link.b)) {
      return;
    }
    const auto [left, right] = std::ranges::minmax({boxes_.at(link.a), boxes_.at(link.b)}, {},
                                                   [](const Box& box) { return box.centre.x; });
    const Position a = left.centre;
    const Position b = right.centre;
    const double middle = (a.x + left.width / 2 + b.x - right.width / 2) / 2;
    const double gap = b.x - a.x - (left.width + right.width) / 2;
    if (a.y != b.y || (neighbours(a, b) && !is_leaf_device(link.a))) {
      stroke(link, fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", a.x, a.y, b.x, b.y));
      // Where the boxes are close, the label stands above them.
      const double lift =
          gap > text_width(link_label(link, fabric_), 10) + 16 || a.y != b.y ? 9 : 28;
      label(link, {middle, (a.y + b.y) / 2 - lift}, link_label(link, fabric_), Anchor::middle);
      return;
    }
    // An arc, below the GPUs or above anything else, that is deeper the further it reaches.
    const double span = std::sqrt((b.x - a.x) / slot_width);
    const bool below = is_leaf_device(link.a);
    const double edge = a.y + (below ? box_height : -box_height) / 2;
    const double depth = below ? 44 * span - 22 : -std::min(22.0, 8 * span);
    const double inset = std::max(0.0, 36 - 14 * span);
    stroke(link, fmt::format("M{0:.1f} {2:.1f}C{0:.1f} {3:.1f} {1:.1f} {3:.1f} {1:.1f} {2:.1f}",
                             a.x + inset, b.x - inset, edge, edge + depth / 0.75));
    if (link.medium != Medium::nvlink) {
      label(link, {middle, edge + depth + (below ? 8 : -7)}, rate_label(link.bandwidth),
            Anchor::middle);
    }
    bottom_ = std::max(bottom_, edge + depth + 8);
  }

  void draw_node(int node, const Box& box) {
    const bool marked = node == marked_node_;
    svg_.add(fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}" rx="5" )"
                         R"(fill="{}" stroke="{}" stroke-width="{}"/>)",
                         box.centre.x - box.width / 2, box.centre.y - box_height / 2, box.width,
                         box_height, fill_of(nodes_[node].kind), marked ? marked_colour : "#667",
                         marked ? 4 : 1));
    const std::string detail = subtitle(node);
    svg_.text({box.centre.x, box.centre.y - (detail.empty() ? 0 : 7)}, nodes_[node].name,
              {.size = 13, .anchor = Anchor::middle, .bold = true});
    svg_.text({box.centre.x, box.centre.y + 9}, detail,
              {.size = 10, .anchor = Anchor::middle, .colour = note_colour});
  }

  void write_line(double y, std::string_view text, const TextStyle& style) {
    svg_.text({margin, y}, text, style);
    right_ = std::max(right_, margin + text_width(text, style.size));
  }

  void draw_notes(std::string_view marked_as) {
    const auto note = [&](const std::string& text, std::string_view colour) {
      if (!text.empty()) {
        bottom_ += 16;
        write_line(bottom_, text, {.size = 11, .colour = colour});
      }
    };
    bottom_ += 6;
    for (const auto& [count, text] : nvlink_labels_) {
      note((count > nvlink_labels_.begin()->first ? "Thicker: " : "") + text,
           colour_of({.medium = Medium::nvlink}));
    }
    note(cluster_note(fabric_.spec().cluster), note_colour);
    note(truncated_ ? fmt::format("Only the first {} devices are drawn.", most_leaves) : "",
         note_colour);
    note("Rates are payload, in each direction.", note_colour);
    note(marked_name_.empty() ? "" : fmt::format("{}: {}", marked_as, marked_name_), marked_colour);
  }

  const Fabric& fabric_;
  const std::vector<Node>& nodes_;
  DeviceTree tree_;
  std::string marked_name_;
  const Link* marked_link_ = nullptr;
  int marked_node_ = -1;
  std::map<int, Box> boxes_;
  /// Each node after those below it.
  std::vector<int> order_;
  int leaves_ = 0;
  int rows_ = 0;
  bool truncated_ = false;
  double right_ = margin;
  double bottom_ = 0;
  /// By the count of parallel links.
  std::map<int, std::string> nvlink_labels_;
  Svg svg_;
};

}  // namespace

std::string fabric_svg(const Fabric& fabric, const Bottleneck& marked, std::string_view marked_as) {
  return Drawing(fabric, marked).finish(marked_as);
}

}  // namespace fabricast
