library_sources += files('stopwatch.cpp')
