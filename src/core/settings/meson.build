library_sources += files(
  'setting_text.cpp',
  'settings.cpp',
)
