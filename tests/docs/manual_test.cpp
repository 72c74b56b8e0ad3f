#include <farside/settings.hpp>

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace farside {
namespace {

const std::filesystem::path root = SOURCE_ROOT;

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream{file}.rdbuf();
  return contents.str();
}

TEST(Manual, HasTheTableOfSettings) {
  std::string table = "| Variable | Takes | Default | Agreed | Meaning |\n"
                      "| --- | --- | --- | --- | --- |\n";
  for (const SettingInfo& row : describe({})) {
    table += "| `" + row.variable + "` | " + row.choices + " | " + row.default_value + " | " +
             (row.must_agree ? "yes" : "") + " | " + row.help + " |\n";
  }
  EXPECT_NE(contents_of(root / "docs/settings.md").find(table + "\n"), std::string::npos)
      << "docs/settings.md must have this table:\n"
      << table;
}

TEST(Manual, HasEveryCallOfTheCApi) {
  const std::string reference = contents_of(root / "docs/reference.md");
  int calls = 0;
  for (const auto& header : std::filesystem::directory_iterator{root / "include/farside/c"}) {
    std::istringstream words{contents_of(header.path())};
    for (std::string word; words >> word;) {
      if (const std::size_t end = word.find('(');
          word.starts_with("farside_") && end != std::string::npos) {
        ++calls;
        EXPECT_NE(reference.find('`' + word.substr(0, end) + '`'), std::string::npos) << word;
      }
    }
  }
  EXPECT_GT(calls, 100);
}

} // namespace
} // namespace farside
