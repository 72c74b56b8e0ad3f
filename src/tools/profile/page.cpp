#include "tools/profile/pictures.hpp"

#include "core/text.hpp"
#include "page_parts.hpp"
#include "profile/advice.hpp"
#include "profile/summary.hpp"
#include "profile/wording.hpp"

namespace farside::profile {
namespace {

/// All text goes through this, since any may have a window's name in it. The script gets only
/// numbers and the names of the kinds.
std::string escaped(std::string_view words) {
  std::string safe;
  for (const char each : words) {
    safe += std::string_view{"<>&\"'"}.find(each) == std::string_view::npos
                ? std::string{each}
                : text("&#", int{each}, ";");
  }
  return safe;
}

void write_table(std::ostream& out, const Table& table) {
  out << "<table>\n";
  for (const char* tag = "th"; const auto& row : table) {
    out << "<tr>";
    for (const std::string& cell : row) {
      out << '<' << tag << '>' << escaped(cell) << "</" << tag << '>';
    }
    out << "</tr>\n";
    tag = "td";
  }
  out << "</table>\n";
}

void write_data(std::ostream& out, const Profile& profile) {
  out << "const profile = {ranks: " << profile.ranks << ", ranksPerRow: " << profile.ranks_per_row()
      << ", ranksPerCell: " << profile.ranks_per_cell() << ",\nkinds: [";
  for (std::size_t index = 0; index < kinds; ++index) {
    out << '"' << label(static_cast<CallKind>(index)) << "\",";
  }
  out << "],\n// row, time, and the time of each kind\nrows: [\n";
  for (const auto& [index, row] : profile.rows) {
    out << '[' << index << ',' << row.time;
    for (const Nanoseconds time : row.waited) {
      out << ',' << time;
    }
    out << "],\n";
  }
  out << "],\n// origin, target, operations, bytes\ncells: [\n";
  for (const auto& [cell, volume] : profile.cells) {
    out << '[' << cell.first << ',' << cell.second << ',' << volume.operations << ','
        << volume.bytes << "],\n";
  }
  out << "]};\n";
}

} // namespace

void write_page(std::ostream& out, const Profile& profile) {
  constexpr std::size_t most_windows = 20;
  out << R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>farside profile</title>
<style>
)" << page_style
      << "</style>\n<h1>" << escaped(headline(profile)) << "</h1>\n<p class=\"advice\">"
      << escaped(advice_on(profile)) << R"(</p>
<noscript><p>The two pictures need JavaScript.</p></noscript>
<section>
<h2>Waits of each rank</h2>
<p class="note"><span id="waits-note"></span> <button id="all-ranks" hidden>Show all ranks</button></p>
<canvas id="waits" role="img" aria-label="The share of each rank's time in each kind of wait"></canvas>
<p id="legend"></p>
</section>
<div class="columns">
<section>
<h2>Traffic from rank to rank</h2>
<p class="note">
<label><input type="radio" name="measure" value="bytes" checked> bytes</label>
<label><input type="radio" name="measure" value="operations"> operations</label>
<span id="map-note"></span></p>
<canvas id="map" role="img" aria-label="The traffic from each rank to each other"></canvas>
</section>
<section>
<h2>Where the time went</h2>
<p class="note">Times and counts are sums over the ranks.</p>
)";
  write_table(out, costs_by_kind(profile, kinds));
  write_table(out, costs_by_window(profile, most_windows));
  out << "<dl>\n";
  for (const auto& [heading, fact] : facts(profile)) {
    out << "<dt>" << escaped(heading) << "</dt><dd>" << escaped(fact) << "</dd>\n";
  }
  out << "</dl>\n</section>\n</div>\n<div id=\"tip\" hidden></div>\n<script>\n\"use strict\";\n";
  write_data(out, profile);
  out << page_script << "</script>\n</html>\n";
}

} // namespace farside::profile
