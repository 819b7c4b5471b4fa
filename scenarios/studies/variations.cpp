#include "scenarios/studies/variations.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scenarios/studies/study_file.hpp"
#include "scenarios/workloads/placement.hpp"
#include "scenarios/workloads/serving/setup.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/spec/document.hpp"

namespace fabricast {
namespace {

const std::vector<int> usual_budgets{1024, 4096, 16384};
const std::vector<int> usual_drafts{1, 3};

bool flag_at(const Value& table, std::string_view key) {
  const Value* given = table.find(key);
  return given != nullptr && given->as_bool();
}

/// A list of counts, or true for the usual ones.
std::vector<int> counts_at(const Value& table, std::string_view key, const std::vector<int>& usual,
                           int highest) {
  const Value* given = table.find(key);
  if (given == nullptr || given->is(Value::Kind::boolean)) {
    return flag_at(table, key) ? usual : std::vector<int>();
  }
  std::vector<int> counts;
  for (const Value& item : one_or_more(*given)) {
    // Zero is the stock setting, which is always tried.
    if (const int count = item.as_count(0, highest);
        count > 0 && std::ranges::count(counts, count) == 0) {
      counts.push_back(count);
    }
  }
  return counts;
}

void set_serving(Variant& variant, const std::string& key, int value) {
  variant.deployment.serving.set(key, value);
  variant.tuned.push_back(fmt::format("serving.{}={}", key, value));
}

std::vector<int> powers_of_two(int lowest, int highest) {
  std::vector<int> all;
  for (int power = lowest; power <= highest; power *= 2) {
    all.push_back(power);
  }
  return all;
}

class VariantList {
 public:
  VariantList(const ServedModel& model, const Fabric& fabric)
      : model_(model), fabric_(fabric), by_wiring_(gpus_by_wiring(fabric)) {
    for (Deployment& deployment : deployments_to_try(model, fabric)) {
      all_.push_back({std::move(deployment)});
    }
  }

  /// Adds a copy of each variant so far for each of the values that it can take.
  void vary(const std::string& key, const std::vector<int>& values) {
    const std::size_t known = is_open(key) ? all_.size() : 0;
    for (const int value : values) {
      for (std::size_t index = 0; index < known; ++index) {
        Variant variant = all_[index];
        set_serving(variant, key, value);
        add_if_valid(std::move(variant));
      }
    }
  }

  /// A quarter, half or three quarters of the GPUs only prefill, in groups of any width.
  void split_off_prefill() {
    if (!model_.search_layouts || !is_open("prefill_tp") || !is_open("prefill_replicas")) {
      return;
    }
    int last = 0;
    for (const int quarters : {1, 2, 3}) {
      const int gpus = fabric_.gpu_count() * quarters / 4;
      for (const int tp : powers_of_two(1, std::min(gpus, fabric_.spec().gpu_count))) {
        if (gpus > last && gpus % tp == 0) {
          add_split(tp, gpus / tp);
        }
      }
      last = gpus;
    }
  }

  void vary_p2p_level() {
    const std::size_t known = with_p2p_through_cpus(fabric_) ? all_.size() : 0;
    for (std::size_t index = 0; index < known; ++index) {
      if (talks_through_cpu(fabric_, all_[index].deployment, by_wiring_)) {
        Variant variant = all_[index];
        variant.p2p_through_cpus = true;
        variant.tuned.push_back(p2p_through_cpus_setting);
        all_.push_back(std::move(variant));
      }
    }
  }

  std::vector<Variant> take() { return std::move(all_); }

 private:
  [[nodiscard]] bool is_open(std::string_view key) const {
    return model_.deployment.serving.find(key) == nullptr &&
           fabric_.spec().serving.find(key) == nullptr;
  }

  void add_split(int tp, int replicas) {
    Variant split{model_.deployment};
    set_serving(split, "prefill_tp", tp);
    set_serving(split, "prefill_replicas", replicas);
    for (Deployment& deployment :
         deployments_to_try({.deployment = split.deployment, .search_layouts = true}, fabric_)) {
      if (deployment.layout.pp == 1) {
        add_if_valid({std::move(deployment), false, split.tuned});
      }
    }
  }

  void add_if_valid(Variant variant) {
    try {
      set_up(fabric_, variant.deployment, fabric_.parameters(), by_wiring_);
    } catch (const InputError&) {
      return;
    }
    all_.push_back(std::move(variant));
  }

  const ServedModel& model_;
  const Fabric& fabric_;
  GpuList by_wiring_;
  std::vector<Variant> all_;
};

/// Neither NVSwitch nor a calibration leaves much to suppose about the host.
bool host_matters(const FabricSpec& spec) {
  return !spec.cpus.empty() && spec.nvlink.kind != NvlinkKind::nvswitch &&
         spec.calibration.parameters.empty();
}

/// A preset's host is our choice; that of the user's own file is theirs.
bool replace_hosts(FabricSpec& spec, std::string_view id) {
  const auto& other = catalog_part<CpuPart>(id);
  if (!host_matters(spec) || !describes_a_preset(spec.name) || spec.cpus.size() != 2 ||
      spec.cpus.front().part.vendor == other.vendor ||
      spec.cpus.front().part.vendor == CpuVendor::arm ||
      spec.cpus.front().part.pcie_generation != other.pcie_generation) {
    return false;
  }
  for (CpuSpec& cpu : spec.cpus) {
    cpu.part = other;
  }
  return true;
}

bool suppose_old_nccl(FabricSpec& spec) {
  const bool open = !spec.collectives.version && spec.gpu.vendor == GpuVendor::nvidia &&
                    spec.calibration.parameters.empty();
  if (open) {
    spec.collectives.version = Version{2, 21};
  }
  return open;
}

bool suppose_acs(FabricSpec& spec) {
  const bool open = host_matters(spec) && !spec.switches.empty() && spec.pcie.p2p && !spec.pcie.acs;
  spec.pcie.acs |= open;
  return open;
}

}  // namespace

Tuning read_tuning(const Value& document) {
  const Value* table = document.find("tune");
  if (table == nullptr || !table->is(Value::Kind::table)) {
    return flag_at(document, "tune")
               ? Tuning{.p2p_level = true, .dcp = true, .max_batch_tokens = usual_budgets}
               : Tuning();
  }
  table->allow_keys({"p2p_level", "max_batch_tokens", "dcp", "draft_tokens", "prefill"});
  return {.p2p_level = flag_at(*table, "p2p_level"),
          .dcp = flag_at(*table, "dcp"),
          .prefill = flag_at(*table, "prefill"),
          .max_batch_tokens = counts_at(*table, "max_batch_tokens", usual_budgets, most_tokens),
          .draft_tokens = counts_at(*table, "draft_tokens", usual_drafts, 32)};
}

std::vector<Variant> variants_to_try(const ServedModel& model, const Tuning& tuning,
                                     const Fabric& fabric) {
  VariantList list(model, fabric);
  // The budget trades prompts against decoding in one step, so separate prefill does without it.
  list.vary("max_batch_tokens", tuning.max_batch_tokens);
  if (tuning.prefill) {
    list.split_off_prefill();
  }
  list.vary("dcp", powers_of_two(2, tuning.dcp ? fabric.spec().gpu_count : 0));
  list.vary("draft_tokens", tuning.draft_tokens);
  if (tuning.p2p_level) {
    list.vary_p2p_level();
  }
  return list.take();
}

std::optional<FabricSpec> with_p2p_through_cpus(const Fabric& fabric) {
  FabricSpec spec = fabric.spec();
  if (spec.collectives.p2p_level != P2pLevel::standard || !spec.pcie.p2p ||
      !crosses_cpu(fabric, first_gpus(spec.gpu_count))) {
    return std::nullopt;
  }
  spec.collectives.p2p_level = P2pLevel::sys;
  return spec;
}

std::string Supposition::name_for(FabricSpec a, FabricSpec b) const {
  const bool changes_a = apply(a);
  if (changes_a != apply(b)) {
    return fmt::format("{} for {}", name, changes_a ? a.id : b.id);
  }
  return changes_a ? name : "";
}

std::vector<Supposition> suppositions() {
  return {{"Xeon hosts", [](FabricSpec& it) { return replace_hosts(it, "xeon-emerald-rapids"); }},
          {"EPYC hosts", [](FabricSpec& it) { return replace_hosts(it, "epyc-turin"); }},
          {"NCCL 2.21", suppose_old_nccl},
          {"ACS left on in the BIOS", suppose_acs}};
}

}  // namespace fabricast
