library_sources += files(
  'atomics.cpp',
  'destination.cpp',
  'directory.cpp',
  'directory_reader.cpp',
  'known_regions.cpp',
  'staged.cpp',
  'transfers.cpp',
  'words.cpp',
)
