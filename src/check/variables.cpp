#include "check/variables.hpp"

#include <link.h>

#include <cstdint>
#include <fstream>
#include <map>
#include <utility>
#include <vector>

namespace farside::check {
namespace {

struct Symbol {
  std::string name;
  std::size_t bytes;
};

/// Empty unless the file has them all.
template <class T>
std::vector<T> read_array(std::ifstream& file, std::size_t offset, std::size_t bytes) {
  if (std::cmp_less(std::streamoff{file.seekg(0, std::ios::end).tellg()}, bytes)) {
    return {};
  }
  std::vector<T> all(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(all.data()),
            static_cast<std::streamsize>(all.size() * sizeof(T)));
  return file ? all : std::vector<T>{};
}

/// By address. The loader knows only the symbols that are exported, so this reads the file.
std::map<std::uintptr_t, Symbol> read_symbols() {
  std::uintptr_t bias = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* executable, std::size_t /*size*/, void* result) {
        *static_cast<std::uintptr_t*>(result) = executable->dlpi_addr;
        return 1;
      },
      &bias);
  std::ifstream file{"/proc/self/exe", std::ios::binary};
  std::vector<ElfW(Shdr)> sections;
  for (const ElfW(Ehdr) & head : read_array<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)))) {
    sections = read_array<ElfW(Shdr)>(file, head.e_shoff, head.e_shnum * sizeof(ElfW(Shdr)));
  }
  std::map<std::uintptr_t, Symbol> symbols;
  for (const ElfW(Shdr) & table : sections) {
    if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) {
      continue;
    }
    std::vector<char> names =
        read_array<char>(file, sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    names.push_back('\0');
    for (const ElfW(Sym) & each : read_array<ElfW(Sym)>(file, table.sh_offset, table.sh_size)) {
      if (ELF64_ST_TYPE(each.st_info) == STT_OBJECT && each.st_size != 0 &&
          each.st_name < names.size()) {
        symbols[bias + each.st_value] = {&names[each.st_name], each.st_size};
      }
    }
  }
  return symbols;
}

} // namespace

std::optional<Variable> variable_at(const void* address) {
  // Never destroyed, since a PE may finish in an exit handler.
  static const auto& symbols = *new std::map{read_symbols()};
  const auto place = reinterpret_cast<std::uintptr_t>(address);
  const auto after = symbols.upper_bound(place);
  if (after == symbols.begin()) {
    return std::nullopt;
  }
  const auto& [first, symbol] = *std::prev(after);
  return place - first < symbol.bytes ? std::optional{Variable{symbol.name, place - first}}
                                      : std::nullopt;
}

} // namespace farside::check
