#pragma once

#include <iosfwd>
#include <string>

#include "api/command.hpp"

namespace fabricast {

/// Adds the page of --report and the pictures of --plots to the result's files.
void add_drawn_files(const Arguments& arguments, Result& result);
/// In the format that the arguments ask for.
void print(const Arguments& arguments, const Result& result, std::ostream& out);

// Each result as text for people.
std::string text_of(const struct CalibrateResult& result);
std::string text_of(const struct CollectiveSweep& result);
std::string text_of(const struct FitResult& result);
std::string text_of(const struct ImportResult& result);
std::string text_of(const struct InspectResult& result);
std::string text_of(const struct ListResult& result);
std::string text_of(const struct PredictResult& result);
std::string text_of(const struct TrainResult& result);
std::string text_of(const struct ValidateResult& result);

/// The fabric, with the link marked that is busiest at the largest size.
std::string busiest_link_svg(const struct CollectiveSweep& result);

/// In any format, piece by piece, since there can be millions of rows.
void print_replay(const struct ReplayResult& result, const std::string& format, std::ostream& out);

}  // namespace fabricast
