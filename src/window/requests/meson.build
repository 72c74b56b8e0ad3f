library_sources += files('request.cpp')
