#!/usr/bin/env bash
# Tries the clients against a stack of their own. The arguments are the command that runs `loyalty`.
# `make check-clients` calls this, with the tools on PATH.
set -euo pipefail

readonly READY_TIMEOUT_S=180
clients=$(dirname "$0")
scratch=$(mktemp -d)
unset LOYALTY_ADDRESS LOYALTY_API_KEY

touch "$scratch/up.log"
"$@" up --port 0 --data-dir "$scratch/data" >>"$scratch/up.log" 2>&1 &
stack=$!

stop() {
    local status=$?
    kill "$stack" 2>/dev/null || true
    wait "$stack" || true
    if ((status == 0)); then
        rm -rf "$scratch"
    else
        cat "$scratch/up.log" >&2
        echo "the clients' check failed. The stack's logs are in $scratch" >&2
    fi
}
trap stop EXIT
trap 'exit 1' HUP INT TERM

until address=$(sed -n 's/^ready on \([^ ]*\) .*/\1/p' "$scratch/up.log") && [[ $address ]]; do
    if ! kill -0 "$stack" 2>/dev/null || ((SECONDS > READY_TIMEOUT_S)); then
        echo "the stack did not come up" >&2
        exit 1
    fi
    sleep 0.1
done
export LOYALTY_ADDRESS=$address

example() {
    "$@" | diff -u "$clients/expected.txt" -
    echo "ok: $*"
}

# Twice, since an example must work on a stack that has seen it before.
for _ in 1 2; do
    example python "$clients/python/example.py"
    example tsx "$clients/typescript/example.ts"
done
python "$clients/openapi/check.py"
