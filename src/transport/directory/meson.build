library_sources += files(
  'directory.cpp',
  'directory_news.cpp',
  'directory_search.cpp',
  'overlay.cpp',
)
