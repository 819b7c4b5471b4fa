#pragma once

#include <string>
#include <string_view>

#include "calibrate/measurements/machines.hpp"
#include "calibrate/measurements/table.hpp"

// One reader for each table that a folder of measurements can hold; folder.cpp lists them. Each
// throws an InputError for a cell that it cannot read. What it can read but the simulator cannot
// run, such as a model that does not fit, is a refusal of that row.
namespace fabricast {

Table collectives_table(std::string_view text, const std::string& file, Machines& machines);
Table peer_copies_table(std::string_view text, const std::string& file, Machines& machines);
Table gemm_table(std::string_view text, const std::string& file, Machines& machines);
Table attention_table(std::string_view text, const std::string& file, Machines& machines);
Table experts_table(std::string_view text, const std::string& file, Machines& machines);
Table serving_table(std::string_view text, const std::string& file, Machines& machines);
Table training_table(std::string_view text, const std::string& file, Machines& machines);

}  // namespace fabricast
