#pragma once

#include <string>
#include <vector>

namespace farside::info {

/// What this build and this machine offer. Starts no MPI. False if a setting is bad.
bool print_report();

/// Collective over MPI_COMM_WORLD. False on every rank if any pair of ranks failed.
bool check_pairs(int& argc, char**& argv);

/// Prints indented columns, each as wide as its widest cell.
void print_table(const std::vector<std::vector<std::string>>& rows);

} // namespace farside::info
