library_sources += files('sorted_list.cpp')
