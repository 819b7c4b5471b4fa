#pragma once

#include "api/command.hpp"

namespace fabricast {

/// For the front ends that programs call, where the format is JSON unless `keywords` names another.
Arguments keyword_arguments(const std::vector<Command>& commands, const std::string& name,
                            Value keywords, Progress progress = {});

/// Writes nothing. It refuses, before the work, an output that is unwritable, is named twice, or is
/// an input. With `only_files` it does not look at the disk.
std::unique_ptr<Result> run_command(const Arguments& arguments);

/// Writes all of the result's files, or none if one of them is an input or is named twice.
void write_files(const Arguments& arguments, const Result& result);

/// The command's JSON, from its `fields` and `warnings`.
Value document_of(Value fields, const Warnings& warnings);

}  // namespace fabricast
