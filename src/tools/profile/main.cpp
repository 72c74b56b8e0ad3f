// farside-profile: prints a profile's summary, and draws its pictures.

#include "core/text.hpp"
#include "profile/format.hpp"
#include "profile/summary.hpp"
#include "tools/profile/pictures.hpp"

#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <span>

namespace farside::profile {
namespace {

constexpr const char* usage = R"(usage: farside-profile [--html PAGE] [--trace TIMELINE] FILE...

Prints the summary of a profile that farside-run --profile or FARSIDE_PROFILE has written.
Several files are parts of one job, and are merged.

  --html PAGE       also write one page with a map of the traffic and each rank's waits
  --trace TIMELINE  also write a timeline in the Chrome trace format, which Perfetto opens
  --help            print this text
)";

Profile read_file(const std::string& path) try {
  std::ifstream in{path, std::ios::binary};
  std::string whole;
  std::vector<char> piece(std::size_t{1} << 16);
  while (in && whole.size() <= longest_file) {
    in.read(piece.data(), std::ssize(piece));
    whole.append(piece.data(), static_cast<std::size_t>(in.gcount()));
  }
  if (!in.eof()) {
    fail(ErrorCode::system, in ? "it is too large to be a profile" : errno_text(errno));
  }
  return from_text(whole);
} catch (const Error& error) {
  fail(error.code(), "cannot read ", path, ": ", error.what());
}

Profile read_all(const std::vector<std::string>& paths) {
  Profile whole = read_file(paths.front());
  for (const std::string& path : std::span{paths}.subspan(1)) {
    const Profile part = read_file(path);
    whole.merge(part);
    const auto is_overfull = [&](const auto& row) {
      return row.second.ranks > whole.ranks_per_row();
    };
    if (part.ranks != whole.ranks || std::ranges::any_of(whole.rows, is_overfull)) {
      fail(ErrorCode::invalid_argument, path, " is no further part of the job of ", paths.front(),
           ": it has ", part.ranks != whole.ranks ? "another number of ranks" : "the same ranks");
    }
  }
  return whole;
}

struct Picture {
  std::string path;
  void (*draw)(std::ostream&, const Profile&);
};

/// Refuses to overwrite a profile, as `--html app.profile.*` without the page's name would.
void check_places(const std::vector<Picture>& pictures) {
  std::set<std::filesystem::path> files;
  for (const Picture& picture : pictures) {
    std::string start(magic.size(), ' ');
    if (std::filesystem::is_regular_file(picture.path) &&
        std::ifstream{picture.path}.read(start.data(), std::ssize(start)) && start == magic) {
      fail(ErrorCode::invalid_argument, "a picture would overwrite the profile ", picture.path);
    }
    if (!files.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(picture.path)))
             .second) {
      fail(ErrorCode::invalid_argument, "two pictures would be written to ", picture.path);
    }
  }
}

void write_picture(const Picture& picture, const Profile& profile) {
  std::ofstream out{picture.path, std::ios::binary};
  if (out) {
    picture.draw(out, profile);
    out.close();
  }
  if (!out) {
    fail(ErrorCode::system, "cannot write ", picture.path, ": ", errno_text(errno));
  }
}

int run(char** arguments) {
  std::vector<std::string> paths;
  std::vector<Picture> pictures;
  for (; *arguments != nullptr; ++arguments) {
    const std::string argument = *arguments;
    const std::string option = argument.substr(0, argument.find('='));
    if (option == "--help" || option == "-h") {
      return std::cout << usage << std::flush ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (option == "--html" || option == "--trace") {
      const std::string path = option != argument        ? argument.substr(option.size() + 1)
                               : arguments[1] != nullptr ? *++arguments
                                                         : "";
      if (path.empty()) {
        fail(ErrorCode::invalid_argument, option, " takes the name of a file");
      }
      pictures.push_back({path, option == "--html" ? write_page : write_trace});
    } else if (option.starts_with('-')) {
      fail(ErrorCode::invalid_argument, "there is no option ", option, "; see --help");
    } else {
      paths.push_back(argument);
    }
  }
  if (paths.empty()) {
    std::cerr << usage;
    return 2;
  }
  check_places(pictures);
  const Profile profile = read_all(paths);
  for (const Picture& picture : pictures) {
    write_picture(picture, profile);
  }
  return std::cout << summary_of(profile) << std::flush ? EXIT_SUCCESS : EXIT_FAILURE;
}

} // namespace
} // namespace farside::profile

int main(int /*argc*/, char** argv) {
  try {
    return farside::profile::run(argv + 1);
  } catch (const std::exception& error) {
    farside::print_line({"farside-profile: ", error.what()});
    return 2;
  }
}
