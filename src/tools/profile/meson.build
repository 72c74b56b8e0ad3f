page_parts = configure_file(input: 'page_parts.hpp.in', output: 'page_parts.hpp',
  configuration: {'STYLE': fs.read('page.css'), 'SCRIPT': fs.read('page.js')})

farside_profile = executable('farside-profile',
  'main.cpp', 'page.cpp', 'trace.cpp', page_parts, profile_sources,
  include_directories: [public_include, private_include],
  install: true)
