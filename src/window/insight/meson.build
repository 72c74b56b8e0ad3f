library_sources += files('tallies.cpp')
