#include "report.hpp"

#include <iomanip>
#include <iostream>
#include <sstream>

namespace bench {
namespace {

constexpr int first_width = 12;
constexpr int width = 20;

std::string_view verdict(const Reading& reading) { return reading.valid ? "Pass" : "Fail"; }

} // namespace

void Report::begin_csv() {
  std::cout << "label,pattern,api,ranks,window,sync,size,figure,value,unit,validation" << std::endl;
}

void Report::add(std::size_t size, const Reading& reading) {
  if (!line_.csv) {
    add_to_table(size, reading);
    return;
  }
  std::ostringstream out;
  for (const Figure& figure : reading.figures) {
    out << std::quoted(options_.label, '"', '"') << ',' << pattern_.name << ','
        << name_of(line_.api) << ',' << ranks_ << ',' << name_of(options_.memory) << ','
        << name_of(options_.sync) << ',' << size << ',' << figure.name << ',' << figure.value << ','
        << figure.unit << ',' << (line_.validate ? verdict(reading) : "") << '\n';
  }
  csv_ += out.str();
}

void Report::add_to_table(std::size_t size, const Reading& reading) {
  if (!has_heading_) {
    has_heading_ = true;
    std::cout << "# farside-bench " << pattern_.name << ": " << pattern_.help << '\n'
              << "# API: " << name_of(line_.api) << ", ranks: " << ranks_
              << ", window: " << name_of(options_.memory)
              << ", synchronisation: " << name_of(options_.sync) << '\n'
              << "# " << std::left << std::setw(first_width - 2) << pattern_.axis.name
              << std::right;
    for (const Figure& figure : reading.figures) {
      std::cout << std::setw(width)
                << std::string{figure.name} + " (" + std::string{figure.unit} + ")";
    }
    if (line_.validate) {
      std::cout << std::setw(width) << "Validation";
    }
    std::cout << '\n';
  }
  std::cout << std::left << std::setw(first_width) << size << std::right << std::fixed;
  for (const Figure& figure : reading.figures) {
    // The direct path takes a few thousandths of a microsecond.
    std::cout << std::setw(width) << std::setprecision(figure.unit == "us" ? 4 : 2) << figure.value;
  }
  if (line_.validate) {
    std::cout << std::setw(width) << verdict(reading);
  }
  std::cout << std::endl;
}

void Report::finish() { std::cout << (line_.csv ? csv_ : "\n") << std::flush; }

} // namespace bench
