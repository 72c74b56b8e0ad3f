#pragma once

#include <farside/settings.hpp>

#include <chrono>
#include <string>
#include <vector>

namespace farside::info {

/// What this build and this machine offer. Starts no MPI. False if a setting is bad.
bool print_report();

/// Collective over MPI_COMM_WORLD. False on every rank if any pair of ranks failed.
bool check_pairs(int& argc, char**& argv);

/// Collective over MPI_COMM_WORLD, which has two ranks on two nodes. Times every path for `time` in
/// all. False on rank 0 if a result was wrong.
bool tune(int& argc, char**& argv, std::chrono::duration<double> time);

void print_versions();
/// The back ends, the topology, the settings' values and `variables`, for a bug report.
void print_surroundings(const Settings& settings, const std::vector<std::string>& variables);
/// Those of libfabric and UCX that are set, as NAME=VALUE.
std::vector<std::string> network_variables();
std::string host_name();

/// Flushes, since a job that is stuck ends abruptly.
void print_line(const std::string& line);
/// Prints indented columns, each as wide as its widest cell.
void print_table(const std::vector<std::vector<std::string>>& rows);

} // namespace farside::info
