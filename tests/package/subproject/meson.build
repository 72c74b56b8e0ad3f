# A user's project. ../subproject.sh adds program.cpp and subprojects/farside.wrap.
project('user', 'cpp', default_options: ['cpp_std=c++20'])
executable('program', 'program.cpp', dependencies: dependency('farside'))
