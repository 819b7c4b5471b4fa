#pragma once

#include "calibrate/calibration/evidence.hpp"
#include "calibrate/measurements/table.hpp"
#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {

/// A row's figures are its throughput, and then its TPOT and TTFT if they were measured.
std::vector<MeasuredFigure> figures_of(const ServingTest& test);
/// One for each of those figures.
std::vector<double> predicted_figures(const ServingTest& test, const Prediction& prediction);

/// A few figures cannot single out a parameter, so this moves together all that they depend on.
/// Most of the move is one pace for every time and rate; the rest goes to the engine's parameters
/// by how uncertain each is. Links take part only where they matter and nothing has measured them.
/// Returns the estimates that changed.
Estimates fit_serving(const std::vector<ServingTest>& tests, const FabricSpec& spec,
                      const Parameters& known, bool links_measured, const Workers& workers);

}  // namespace fabricast
