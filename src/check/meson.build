library_sources += files('checker.cpp', 'findings.cpp', 'held.cpp', 'history.cpp', 'host.cpp',
                         'pairing.cpp', 'referee.cpp', 'reporter.cpp', 'tripwires.cpp',
                         'variables.cpp', 'window_check.cpp', 'window_sync.cpp', )
