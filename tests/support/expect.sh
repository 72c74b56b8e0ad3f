# shellcheck shell=bash
# For tests that are shell scripts. Gives them a folder, $scratch, that goes when they end.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# run STATUS COMMAND... keeps what the command prints in $output, and ends the test unless it exits
# with STATUS, which may be `failure`.
run() {
  local expected=$1 status=0
  shift
  last_command=$*
  output=$("$@" 2>&1) || status=$?
  [[ $status == "$expected" || ($expected == failure && $status != 0) ]] ||
    give_up "exit status $status, not $expected"
}

# expect PATTERN... ends the test unless each extended regular expression matches a line of $output.
expect() {
  local pattern
  for pattern; do
    grep -qE -e "$pattern" <<<"$output" || give_up "no line matches: $pattern"
  done
}

# expect_lines COUNT PATTERN ends the test unless exactly COUNT lines of $output match.
expect_lines() {
  local found
  found=$(grep -cE -e "$2" <<<"$output") || true
  ((found == $1)) || give_up "$found lines, not $1, match: $2"
}

give_up() {
  printf '%s\n\nFAILED: %s\n%s\n' "$output" "$last_command" "$1" >&2
  exit 1
}
