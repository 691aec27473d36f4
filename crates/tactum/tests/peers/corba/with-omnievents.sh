#!/bin/sh
# Runs a command beside omniEvents, whose channel is corbaloc::127.0.0.1:11169/Events.
# omniEvents listens on every interface, so both get a network namespace of their own.
#
#   with-omnievents.sh CYCLE_NS 'PREFIX OF THE DAEMON' COMMAND...
set -eu

if [ "$1" != --inside ]; then
    exec unshare --net sh "$0" --inside "$@"
fi
cycle=$2 prefix=$3
shift 3

ip link set lo up
folder=$(mktemp -d)
# shellcheck disable=SC2086 # the prefix is a list of words
timeout -s KILL 100 $prefix omniEvents -f -p 11169 -l "$folder" -t "$folder/trace" >/dev/null 2>&1 &
daemon=$!
trap 'kill "$daemon"; wait; rm -rf "$folder"' EXIT

until eventc -i Events -c "$cycle" corbaloc::127.0.0.1:11169/omniEvents >/dev/null 2>&1; do
    kill -0 "$daemon"
    sleep 0.05
done
"$@"
