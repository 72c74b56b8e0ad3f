# compatible.sh builds this against an earlier release. It is a target only so that clang-tidy finds
# its flags.
executable('release_structs', 'structs.c', dependencies: farside_dep, build_by_default: false)
