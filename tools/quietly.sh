#!/usr/bin/env bash
# Run a command with its output in a log, and show the log's end only if it fails. Usage: tools/quietly.sh LOG COMMAND...
log=$1
shift
"$@" > "$log" 2>&1 && exit
status=$?
tail -n 40 "$log" >&2
echo "$1 failed. Its whole output is in $log" >&2
exit $status
