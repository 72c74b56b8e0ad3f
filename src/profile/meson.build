# farside-profile has these too, and needs no MPI.
profile_sources = files(
  'advice.cpp',
  'format.cpp',
  'profile.cpp',
  'summary.cpp',
  'wording.cpp',
)
library_sources += profile_sources + files(
  'recorder.cpp',
  'timeline.cpp',
)
