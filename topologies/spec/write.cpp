#include "topologies/spec/write.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

constexpr std::size_t line_width = 100;

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

std::string toml_string(std::string_view text) {
  std::string spelled = "\"";
  for (const char c : text) {
    if (is_control(c)) {
      spelled += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      spelled.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    }
  }
  return spelled + '"';
}

std::string toml_key(const std::string& key) {
  const bool bare = lower_case(key).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") ==
                    std::string::npos;
  return bare && !key.empty() ? key : toml_string(key);
}

std::string toml_value(const Value& value) {
  std::vector<std::string> pieces;
  if (value.is(Value::Kind::list)) {
    for (const Value& item : value.items()) {
      pieces.push_back(toml_value(item));
    }
    const std::string line = join(pieces, ", ");
    return line.size() < line_width - 12 ? fmt::format("[{}]", line)
                                         : fmt::format("[\n  {},\n]", join(pieces, ",\n  "));
  }
  if (value.is(Value::Kind::table)) {
    for (const auto& [key, item] : value.entries()) {
      pieces.push_back(fmt::format("{} = {}", toml_key(key), toml_value(item)));
    }
    return fmt::format("{{ {} }}", join(pieces, ", "));
  }
  return value.is(Value::Kind::text) ? toml_string(value.as_text()) : value.as_text();
}

/// Leaves out the keys that hold nothing, and the header if they all do.
std::string section(std::string_view header, const Value& table) {
  std::string lines;
  for (const auto& [key, value] : table.entries()) {
    if (!value.is(Value::Kind::null)) {
      lines += fmt::format("{} = {}\n", toml_key(key), toml_value(value));
    }
  }
  return lines.empty() || header.empty() ? lines : fmt::format("\n{}\n{}", header, lines);
}

std::string comment_lines(std::string_view comment) {
  std::string text;
  for (const std::string_view paragraph : split(comment, '\n')) {
    std::string line = "#";
    for (const std::string_view word : words(paragraph)) {
      if (line.size() + word.size() >= line_width && line.size() > 3) {
        text.append(line).push_back('\n');
        line = "#  ";
      }
      line.append(" ").append(word);
    }
    std::ranges::replace_if(line, is_control, ' ');
    text.append(line).push_back('\n');
  }
  return text;
}

Value when(bool wanted, const Value& value) { return wanted ? value : Value(); }

template <class Field>
Value unless(const Field& usual, const Field& field) {
  if constexpr (requires { field.si(); }) {
    return when(field != usual, exact_text(field));
  } else {
    return when(field != usual, field);
  }
}

template <class Quantity>
Value exact_if_any(const std::optional<Quantity>& quantity) {
  return quantity ? Value(exact_text(*quantity)) : Value();
}

Value link_keys(const LinkSpec& link, Value table = Value::table()) {
  const Value all = Value::table({{"generation", link.generation},
                                  {"lanes", unless(16, link.lanes)},
                                  {"count", unless(1, link.count)},
                                  {"bandwidth", exact_if_any(link.bandwidth)},
                                  {"latency", exact_if_any(link.latency)}});
  for (const auto& [key, value] : all.entries()) {
    if (!value.is(Value::Kind::null)) {
      table.append(key, value);
    }
  }
  return when(!table.entries().empty(), table);
}

std::string wiring_sections(const FabricSpec& spec) {
  std::string text;
  for (const CpuSpec& cpu : spec.cpus) {
    text += section("[[cpu]]", Value::table({{"name", cpu.name},
                                             {"model", write_part(cpu.part)},
                                             {"numa_nodes", unless(1, cpu.numa_nodes)},
                                             {"gpus", when(!cpu.gpus.empty(), to_text(cpu.gpus))},
                                             {"port", link_keys(cpu.port)}}));
  }
  for (const SwitchSpec& chip : spec.switches) {
    text += section(
        "[[switch]]",
        Value::table({{"name", chip.name},
                      {"model", chip.part ? write_part(*chip.part) : Value()},
                      {"parent", when(!chip.parent.empty(), chip.parent)},
                      {"gpus", when(!chip.gpus.empty(), to_text(chip.gpus))},
                      {"uplink", link_keys(chip.uplink)},
                      {"port", link_keys(chip.port)},
                      {"same_chip_as", when(!chip.same_chip_as.empty(), chip.same_chip_as)}}));
  }
  for (const CrossLinkSpec& cross : spec.links) {
    const Value ends = Value::table({{"between", std::vector{cross.a, cross.b}}});
    Value keys = link_keys(cross.link, ends);
    keys.set("declared", unless(true, cross.declared));
    text += section("[[link]]", keys);
  }
  return text;
}

Value nvlink_keys(const NvlinkSpec& nvlink, const GpuPart& gpu) {
  if (nvlink.kind == NvlinkKind::none) {
    return Value::table();
  }
  Value pairs = Value::list();
  Value edges = Value::list();
  for (const NvlinkEdge& edge : nvlink.edges) {
    pairs.push(std::vector{edge.a, edge.b});
    edges.push(std::vector{edge.a, edge.b, edge.links});
  }
  return Value::table({{"kind", nvlink_kind_names(nvlink.kind)},
                       {"links", unless(gpu.nvlinks, nvlink.links)},
                       {"pairs", when(nvlink.kind == NvlinkKind::pairs, pairs)},
                       {"edges", when(nvlink.kind == NvlinkKind::custom, edges)}});
}

Value cluster_keys(const ClusterSpec& cluster) {
  const ClusterSpec usual;
  return Value::table(
      {{"nodes", unless(usual.nodes, cluster.nodes)},
       {"nvlink_nodes", unless(usual.nvlink_nodes, cluster.nvlink_nodes)},
       {"nics", unless(usual.nics, cluster.nics)},
       {"nic_bandwidth", unless(usual_nic_bandwidth(cluster.network), cluster.nic_bandwidth)},
       {"network", unless(network_names(usual.network), network_names(cluster.network))},
       {"latency", unless(usual_latency(cluster.network), cluster.latency)},
       {"leaf_nodes", unless(usual.leaf_nodes, cluster.leaf_nodes)},
       {"oversubscription", unless(usual.oversubscription, cluster.oversubscription)},
       {"gpudirect", unless(usual.gpudirect, cluster.gpudirect)}});
}

Value collectives_keys(const CollectiveSettings& settings) {
  const CollectiveSettings usual;
  return Value::table(
      {{"library", settings.library ? library_names(*settings.library) : Value()},
       {"version", settings.version ? to_text(*settings.version) : Value()},
       {"launch", settings.launch ? launch_names(*settings.launch) : Value()},
       {"algorithm", unless(algorithm_names(usual.algorithm), algorithm_names(settings.algorithm))},
       {"protocol", unless(protocol_names(usual.protocol), protocol_names(settings.protocol))},
       {"channels", settings.channels},
       {"nvls", unless(usual.nvls, settings.nvls)},
       {"one_shot_pushes", unless(usual.one_shot_pushes, settings.one_shot_pushes)},
       {"engine_version", settings.engine_version ? to_text(*settings.engine_version) : Value()},
       {"pcie_all_reduce", unless(usual.pcie_all_reduce, settings.pcie_all_reduce)},
       {"pxn", unless(usual.pxn, settings.pxn)},
       {"nics_in_server", unless(usual.nics_in_server, settings.nics_in_server)},
       {"symmetric_memory", unless(usual.symmetric_memory, settings.symmetric_memory)},
       {"gdr_level", unless(p2p_level_names(usual.gdr_level), p2p_level_names(settings.gdr_level))},
       {"p2p_level",
        unless(p2p_level_names(usual.p2p_level), p2p_level_names(settings.p2p_level))}});
}

std::string calibration_sections(const Calibration& calibration) {
  Value parameters = Value::table();
  for (const auto& [key, estimate] : calibration.parameters) {
    parameters.append(
        key, Value::table({{"value", estimate.value}, {"uncertainty", estimate.uncertainty}}));
  }
  const Value sources = when(!calibration.sources.empty(), calibration.sources);
  return section("[calibration]", Value::table({{"sources", sources}})) +
         section("[calibration.parameters]", parameters);
}

}  // namespace

std::string write_fabric_spec(const FabricSpec& spec, const std::vector<std::string>& comments) {
  std::string text;
  for (const std::string& comment : comments) {
    text += comment_lines(comment);
  }
  text += section("", Value::table({{"format", 1},
                                    {"name", spec.name},
                                    {"gpu", when(!spec.gpu_assumed, write_part(spec.gpu))}}));
  text += wiring_sections(spec);
  text += section("[pcie]", Value::table({{"p2p", unless(spec.gpu.pcie_p2p, spec.pcie.p2p)},
                                          {"acs", unless(false, spec.pcie.acs)},
                                          {"collapse", unless(false, spec.pcie.collapse)},
                                          {"generation", spec.pcie.generation}}));
  text += section("[nvlink]", nvlink_keys(spec.nvlink, spec.gpu));
  text += section("[cluster]", cluster_keys(spec.cluster));
  text += section("[collectives]", collectives_keys(spec.collectives));
  text += section("[serving]", spec.serving);
  text +=
      section("[cost]",
              Value::table({{"price", spec.cost.price}, {"power", exact_if_any(spec.cost.power)}}));
  return text + calibration_sections(spec.calibration);
}

}  // namespace fabricast
